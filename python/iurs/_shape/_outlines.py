"""Automatic landmarks on outlines."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .. import _arguments
from .._arguments import Floats
from .._core import shape as core
from .._progress import progress
from ._inputs import mask_array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def place_landmarks(
    outlines: Iterable[ArrayLike], n_landmarks: int, *, n_jobs: int | None = None, verbose: int = 0
) -> Floats:
    """Corresponding landmarks ``(M, n_landmarks, 2)`` on closed outlines, in their own frames.

    The landmarks slide along the outlines to make a shape model of them compact, but stay spread
    all round. They run clockwise in an image, where y points down.

    Parameters
    ----------
    outlines
        Each is a contour ``(n, 2)`` of ``(x, y)``, with any start, direction and sampling, or a
        mask ``(H, W)`` that is 0 in the background. Of a mask, the outer border of the largest
        region is used. They are read one at a time, so a generator keeps no masks in memory.
    n_landmarks
        3 or more.

    >>> masks, _ = iurs.datasets.bones(10, random_state=0)
    >>> iurs.place_landmarks(masks, 40).shape
    (10, 40, 2)
    """
    count, jobs = _arguments.integer(n_landmarks, "n_landmarks", 3), _arguments.jobs(n_jobs)
    if not isinstance(outlines, Iterable):
        raise TypeError(f"outlines is {outlines!r}; give a list of contours or masks")
    contours = [_contour(outline, f"outlines[{index}]") for index, outline in enumerate(outlines)]
    with progress(verbose, "Placing landmarks") as report:
        return core.place_landmarks(contours, count, jobs, report)


def _contour(outline: ArrayLike, name: str) -> Floats:
    array = _arguments.real_array(outline, name)
    if array.shape[1:] in ((2,), (1, 2)) and array.dtype != bool:
        return _arguments.points(array, name)
    if array.ndim < 2 or array.shape[1:] == (3,) or (array.ndim == 2 and len(array) == 2):
        raise ValueError(
            f"{name} has shape {array.shape}; give a list of contours (n, 2) or of masks (H, W)"
        )
    pixels = mask_array(array, name)
    border = core.trace(pixels)
    if not len(border):
        flaw = "has no background" if pixels.any() else "is blank"
        raise ValueError(f"{name} {flaw}; give a mask that is 0 in the background and nowhere else")
    return border
