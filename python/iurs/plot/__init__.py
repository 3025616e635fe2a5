"""Figures. Each function draws on a matplotlib ``ax``, or on a new one, and returns it."""

from ._locate import fit, fit_animation, image, search_step
from ._mixture import mixture_histogram, mixture_regions, mixture_selection
from ._ransac import ransac, structures
from ._shape import aligned_shapes, landmarks, mode, modes, scores, variance

__all__ = [
    "aligned_shapes",
    "fit",
    "fit_animation",
    "image",
    "landmarks",
    "mixture_histogram",
    "mixture_regions",
    "mixture_selection",
    "mode",
    "modes",
    "ransac",
    "scores",
    "search_step",
    "structures",
    "variance",
]
