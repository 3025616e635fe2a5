"""Taking many images lazily, a few at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._arguments import Floats
from ._inputs import Start, image_array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Job: TypeAlias = "tuple[NDArray[Any], Floats | None]"

# A batch has enough images to keep the threads busy, unless those would fill the memory.
_BATCH_IMAGES = 64
_BATCH_BYTES = 128 * 2**20
_END: Any = object()


def each_image(images: Iterable[ArrayLike]) -> Iterator[NDArray[Any]]:
    """The images as the core takes them."""
    if isinstance(images, str | os.PathLike) or not isinstance(images, Iterable):
        raise TypeError(f"images is {images!r}; give a list or a generator of pixel arrays")
    if isinstance(images, np.ndarray) and images.ndim in (2, 3) and _is_one_image(images):
        raise ValueError(f"images has the shape {images.shape} of one image; put it in a list")
    return (image_array(image, f"images[{index}]") for index, image in enumerate(images))


def _is_one_image(array: NDArray[Any]) -> bool:
    return array.ndim == 2 or array.shape[2] <= 4


def batches(
    images: Iterable[ArrayLike],
    starts: Iterable[Start | None] | None,
    to_shape: Callable[[Start | None], Floats | None],
) -> Iterator[list[Job]]:
    """Lists of images with their starts. What came before an error is handed out before it."""
    batch: list[Job] = []
    size = 0
    try:
        for job in _jobs(images, starts, to_shape):
            batch.append(job)
            size += job[0].nbytes
            if len(batch) == _BATCH_IMAGES or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    except Exception:
        yield batch
        raise
    yield batch


def _jobs(
    images: Iterable[ArrayLike],
    starts: Iterable[Start | None] | None,
    to_shape: Callable[[Start | None], Floats | None],
) -> Iterator[Job]:
    if not isinstance(starts, Iterable | None):
        raise TypeError(f"starts is {starts!r}; give a list with one start for each image")
    remaining = repeat(None) if starts is None else iter(starts)
    # A video reader may hand out the same buffer again and again.
    stored = isinstance(images, list | tuple | np.ndarray)
    for index, image in enumerate(each_image(images)):
        if (start := next(remaining, _END)) is _END:
            raise ValueError(f"starts ends after {index} entries; give one for each image")
        if np.isscalar(start) or (isinstance(start, Sized) and len(start) == 2):
            raise ValueError(
                f"starts[{index}] is {start!r}, a part of one start; give one start for each "
                "image, such as [start] * len(images)"
            )
        try:
            shape = to_shape(start)
        except ValueError as error:
            raise ValueError(f"starts[{index}]: {error}") from None
        yield image if stored else image.copy(), None if shape is None else shape.copy()
    if starts is not None and next(remaining, _END) is not _END:
        raise ValueError("starts has more entries than images; give one for each image")
