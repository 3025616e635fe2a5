"""The strength of an image's edges."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arguments
from .._core import locate as core
from ._inputs import image_array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def edge_map(
    image: ArrayLike, sigma: float = 1.0, threshold: float = 0.4, *, n_jobs: int | None = None
) -> NDArray[np.floating[Any]]:
    """The gradient magnitude of the smoothed image, with weak edges set to zero.

    Parameters
    ----------
    image : (H, W) or (H, W, C)
        Grey or colour, of any real dtype. The strongest colour counts; alpha is ignored.
    sigma
        The deviation of the Gaussian smoothing, from 0 to 100 pixels.
    threshold
        Edges not above this share of the strongest become zero.

    Returns
    -------
    (H, W) array
        In the image's levels per pixel: float32, or float64 for an image of float64 or of
        integers wider than 16 bits.

    >>> step = np.repeat([[0, 0, 0, 100, 100, 100]], 4, axis=0)
    >>> iurs.edge_map(step, sigma=0)[0].round().tolist()
    [0.0, 0.0, 50.0, 50.0, 0.0, 0.0]
    """
    pixels = image_array(image, "image")
    strength, unit = core.edge_map(
        pixels,
        _arguments.number(sigma, "sigma"),
        _arguments.number(threshold, "threshold"),
        _arguments.jobs(n_jobs),
    )
    return np.multiply(strength, unit, dtype=np.float64) if pixels.itemsize == 8 else strength
