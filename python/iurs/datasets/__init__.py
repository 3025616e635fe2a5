"""Synthetic data with known answers, so that every method can be tried without a download."""

from ._bones import bones
from ._hands import hand_shapes, hands
from ._textbook import LINE, MIXTURE_1D, MIXTURE_2D, line, mixture_1d, mixture_2d

__all__ = [
    "LINE",
    "MIXTURE_1D",
    "MIXTURE_2D",
    "bones",
    "hand_shapes",
    "hands",
    "line",
    "mixture_1d",
    "mixture_2d",
]
