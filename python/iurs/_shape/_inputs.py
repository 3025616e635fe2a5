"""Coercion of shapes, weights and limits."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .. import _arguments
from .._arguments import Floats

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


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
