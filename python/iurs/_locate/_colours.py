"""The choice of the mix of colours in which an object shows best."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Colours are compared between these places and their opposites, in radii from each landmark.
_OFFSETS = 0.06 * np.exp(1j * np.pi * np.arange(4) / 4)
# The first images decide: this many, or as many as fill these bytes.
_IMAGES = 10
_BYTES = 128 * 2**20
_BRIGHTNESS = np.array([0.25, 0.5, 0.25])


def choose_mix(
    images: Iterator[NDArray[Any]], shapes: Floats
) -> tuple[list[float] | None, Iterator[NDArray[Any]]]:
    """The best mix for the first few images, and all the images again. None is plain brightness."""
    first: list[NDArray[Any]] = []
    for image in images:
        if image.shape[2] < 3 or not 0 < image.nbytes < 8 * _BYTES:
            return None, chain(first, [image], images)
        first.append(image.copy(order="K"))  # a video reader may use its buffer again
        if len(first) == _IMAGES or (len(first) > 1 and sum(i.nbytes for i in first) > _BYTES):
            break
    return _best_mix(first, shapes @ [1, 1j]), chain(first, images)


def _best_mix(images: Sequence[NDArray[Any]], shapes: NDArray[Any]) -> list[float] | None:
    """The weights of the colours whose edges at the landmarks are most alike in all images.

    Plain brightness also serves grey images and either order of the colours. It is therefore kept
    unless it is less than half as consistent.
    """
    with np.errstate(all="ignore"):  # training names the image that is blank or not finite
        edges = np.array([_edges(image, shape, shapes[0]) for image, shape in zip(images, shapes)])
    if len(edges) < 2 or not np.isfinite(edges).all():
        return None
    each, summed = edges.reshape(-1, 3), edges.sum(axis=0)
    total = each.T @ each
    shared = (summed.T @ summed - total) / (len(edges) - 1)
    total += 1e-3 * np.trace(total) * np.eye(3)
    shares, mixes = np.linalg.eig(np.linalg.solve(total, shared))
    best = mixes.real[:, shares.real.argmax()]
    plain = (_BRIGHTNESS @ shared @ _BRIGHTNESS) / (_BRIGHTNESS @ total @ _BRIGHTNESS)
    if shares.real.max() < max(2 * plain, 0.1):
        return None
    mix: list[float] = (best / np.abs(best).sum() * np.sign(best[np.abs(best).argmax()])).tolist()
    return mix


def _edges(image: NDArray[Any], shape: NDArray[Any], upright: NDArray[Any]) -> Floats:
    """The ``(4 N, 3)`` differences of colour across a shape's landmarks, given as ``x + iy``."""
    turn = np.exp(1j * np.angle(np.vdot(upright - upright.mean(), shape - shape.mean())))
    offsets = _OFFSETS * turn * max(shape.std(), 20)
    places = shape[:, None] + np.multiply.outer([1, -1], offsets)[:, None]
    rows = places.imag.round().clip(0, image.shape[0] - 1).astype(int)
    columns = places.real.round().clip(0, image.shape[1] - 1).astype(int)
    ahead, behind = image[rows, columns, :3].astype(float).reshape(2, -1, 3)
    edges: Floats = (ahead - behind) / np.abs(ahead - behind).mean()
    return edges.clip(-10, 10)  # a hot pixel must not decide
