"""Gaussian mixtures."""

from ._gaussian_mixture import GaussianMixture
from ._selection import Selection

__all__ = ["GaussianMixture", "Selection"]
