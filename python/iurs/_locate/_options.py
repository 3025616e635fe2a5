"""The options of every fitter: how the landmarks are chained, and where the shape may lie."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields

from .. import _arguments


@dataclass(frozen=True, init=False)
class Contour:
    """Landmarks in their order along one curve; ``closed`` joins the last to the first.

    >>> iurs.Contour(range(4), closed=True)
    Contour(indices=(0, 1, 2, 3), closed=True)
    """

    __module__ = "iurs"

    indices: tuple[int, ...]
    closed: bool

    def __init__(self, indices: Iterable[int], closed: bool = False) -> None:
        if not isinstance(indices, Iterable):
            raise TypeError(f"indices is {indices!r}; give a list of landmark numbers")
        chain = tuple(_arguments.integer(index, "an entry of indices") for index in indices)
        if len(chain) > 2 and chain[0] == chain[-1]:  # a ring, as polygons are often written
            chain, closed = chain[:-1], True
        if not chain or len(set(chain)) < len(chain):
            raise ValueError(f"indices is {chain}; give one or more landmarks, each once")
        object.__setattr__(self, "indices", chain)
        object.__setattr__(self, "closed", bool(closed))


@dataclass(frozen=True, kw_only=True)
class PoseBounds:
    """Ranges ``(low, high)`` that a fit keeps to. None leaves one free.

    ``x`` and ``y`` bound the shape's centre, in pixels. ``scale`` and ``angle`` bound ``fit.pose``,
    so they are relative to the model's mean shape. A range of angles may pass ±π.

    >>> iurs.PoseBounds(scale=(0.8, 1.25), angle=(-0.3, 0.3))
    PoseBounds(x=None, y=None, scale=(0.8, 1.25), angle=(-0.3, 0.3))
    """

    __module__ = "iurs"

    x: tuple[float, float] | None = None
    y: tuple[float, float] | None = None
    scale: tuple[float, float] | None = None
    angle: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is None:
                continue
            ends = _arguments.floats(value, field.name)
            if ends.shape != (2,) or not ends[0] <= ends[1]:
                raise ValueError(f"{field.name} is {value!r}; give (low, high) with low <= high")
            object.__setattr__(self, field.name, tuple(ends.tolist()))
