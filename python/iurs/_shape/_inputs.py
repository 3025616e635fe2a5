"""Coercion of shapes, weights and limits."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .. import _arguments
from .._arguments import Floats

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def shape_or_set(value: ArrayLike, name: str) -> tuple[Floats, bool]:
    """A set ``(M, N, dim)``, and whether it came as one shape."""
    array = _arguments.floats(value, name)
    sides = array.shape
    if len(sides) > 2 and sides[-2] == 1:  # OpenCV's (N, 1, 2)
        array = array[..., 0, :]
    if array.ndim not in (2, 3) or sides[-1] not in (2, 3):
        raise ValueError(
            f"{name} has shape {sides}; give one landmark a row, as (N, dim) for a shape or "
            "(M, N, dim) for a set, with dim 2 or 3"
        )
    return (array[None], True) if array.ndim == 2 else (array, False)


def shape_set(value: ArrayLike, name: str = "shapes") -> Floats:
    """A set ``(M, N, dim)``."""
    shapes, single = shape_or_set(value, name)
    if single:
        raise ValueError(f"{name} has shape {shapes.shape[1:]}; give a set, as (M, N, dim)")
    return shapes


def one_shape(value: ArrayLike, name: str) -> Floats:
    """A shape ``(N, dim)``."""
    shape = _arguments.points(value, name)
    if shape.shape[1] not in (2, 3):
        raise ValueError(f"{name} has shape {shape.shape}; give (N, 2) or (N, 3)")
    return shape


def gaps_of(shapes: Floats) -> NDArray[np.bool_]:
    """Which landmarks are missing, ``(M, N)``."""
    return np.asarray(np.isnan(shapes).any(axis=2))


def mask_array(value: ArrayLike, name: str) -> NDArray[np.uint8]:
    """A mask ``(H, W)`` as bytes that are 0 in the background. An alpha channel does not count."""
    pixels = _arguments.real_array(value, name)
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise ValueError(f"{name} has shape {pixels.shape}; give a mask, as (H, W)")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError(f"{name} holds NaN or infinity; give 0 for the background")
    if pixels.ndim == 3:
        colours = pixels.transpose(2, 0, 1)[: 1 if pixels.shape[2] < 3 else 3]
        pixels = np.logical_or.reduce([colour != 0 for colour in colours])
    return np.ascontiguousarray(pixels if pixels.itemsize == 1 else pixels != 0).view(np.uint8)


def weight_vector(value: ArrayLike) -> Floats:
    """One number a landmark."""
    weights = _arguments.floats(value, "weights")
    if weights.ndim != 1:
        raise ValueError(f"weights has shape {weights.shape}; give one number a landmark, as (N,)")
    return weights


def deviations(limit: float | None) -> float:
    """A limit in standard deviations. None is no limit."""
    bound = math.inf if limit is None else _arguments.number(limit, "limit")
    if not bound >= 0:
        raise ValueError(f"limit is {limit}; give 0 or more standard deviations, or None")
    return bound
