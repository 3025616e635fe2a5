"""The arrays that make up a shape model, as the core takes them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from .._arguments import Floats
from .._core import shape as core

if TYPE_CHECKING:
    from numpy.typing import NDArray

Link: TypeAlias = tuple[int, int, int]
"""A member of a joint, its pivot and its reference."""


class Parts(NamedTuple):
    """The shape of ``b`` is ``mean + Σ b_i modes_i + Σ_t bends_t Π_i (b_i / σ_i) ** exponents_ti``.

    If there are ``links``, that is a shape in polar coordinates about its joints. Each angle
    is taken within half a turn of its entry of ``middles``.
    """

    mean: Floats
    modes: Floats
    variances: Floats
    scale: bool
    exponents: NDArray[np.int64] = np.zeros((0, 0), np.int64)
    bends: Floats = np.zeros((0, 0, 0))
    links: tuple[Link, ...] = ()
    middles: tuple[float, ...] = ()

    def first(self, count: int) -> Parts:
        """The model of the first ``count`` modes. Not for one that bends."""
        return self._replace(modes=self.modes[:count], variances=self.variances[:count])

    def widened(self, variance: float) -> Parts:
        """The model with that much more variance, shared in proportion to the deviations."""
        deviations = np.sqrt(self.variances)
        return self._replace(variances=self.variances + variance * deviations / deviations.sum())

    def pose_freedom(self) -> int:
        """How many numbers a pose has."""
        return (3 if self.mean.shape[1] == 2 else 6) + self.scale


def principal_parts(
    aligned: Floats, keep: float, scale: bool, jobs: int | None, links: tuple[Link, ...] = ()
) -> tuple[Parts, float]:
    """The model of a share (a float) or at most a count of modes, and the total variance."""
    straight, middles = core.unroll(aligned, links, jobs) if links else (aligned, [])
    mean, modes, variances, total = core.learn(straight, keep, jobs)
    return Parts(mean, modes, variances, scale, links=links, middles=tuple(middles)), total
