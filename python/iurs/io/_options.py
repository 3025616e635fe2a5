"""What the caller of ``read_landmarks`` knows and a file may not say."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from .._arguments import Floats
from ._names import listed
from ._source import Source

Group = TypeVar("Group")


@dataclass(frozen=True)
class Options:
    """The arguments of ``read_landmarks``, checked."""

    image_size: tuple[float, float] | Path | None
    dim: int | None
    group: str | None
    missing: Literal["auto"] | float | None
    layout: str | None
    decimal: str | None

    def choose(self, source: Source, groups: Mapping[str, Group]) -> Group:
        """The only group of a file, or the one that the caller named."""
        if self.group is not None and self.group in groups:
            return groups[self.group]
        if self.group is None and len(groups) == 1:
            return next(iter(groups.values()))
        if not groups:
            raise source.error("there are no landmarks in it; give a file with placed landmarks")
        raise source.error(
            f"its groups of landmarks are {listed(map(repr, groups), 30)}; "
            f"pick one, as in group={next(iter(groups))!r}"
        )

    def dimension(self, source: Source, count: int, line: int | None = None) -> int:
        """Whether ``count`` coordinates make 2-D or 3-D points."""
        possible = [dim for dim in ([self.dim] if self.dim else [2, 3]) if count % dim == 0]
        if len(possible) == 1:
            return possible[0]
        if possible:
            cause = "could be 2-D or 3-D points; say which with dim=2 or dim=3"
        else:
            points = f"{self.dim}-D" if self.dim else "2-D or 3-D"
            cause = f"do not make {points} points; give a file of landmark coordinates"
        raise source.error(f"{count} numbers a shape {cause}", line)

    def blank_out(self, points: Floats, code: float) -> None:
        """Make missing the points that hold the format's own code, unless the caller objects."""
        if self.missing == "auto":
            points[(points == code).all(axis=-1)] = np.nan
