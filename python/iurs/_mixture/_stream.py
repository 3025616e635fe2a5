"""What a mixture remembers of earlier rows, so that ``partial_fit`` can go on from them.

Each batch costs one EM step, in which the mixture itself stands for the earlier rows. That alone
would keep the mistakes of the first batches for ever, and miss a cluster that comes late. So a
bounded sample of the whole stream is kept too, and now and then a new fit to it challenges the
mixture.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from .._core import mixture as core
from ._sampling import draw

if TYPE_CHECKING:
    from .._arguments import Floats
    from .._core.mixture import _Fit, _Floor, _Parameters, _Source
    from ._parameters import Parameters

# A change of this much mean log-likelihood over the whole stream calls for a new fit.
_DRIFT = 0.003


def _capacity(dim: int) -> int:
    """The rows of the sample after thinning. It grows to twice as many in between."""
    return max(2048, min(16384, 2**18 // dim))


class Reservoir(NamedTuple):
    """A weighted sample of all rows so far, in parts."""

    parts: tuple[tuple[Floats, Floats], ...] = ()
    size: int = 0
    weight: float = 0.0
    is_whole: bool = True

    @classmethod
    def imagined(cls, parameters: Parameters, weight: float, seed: int) -> Self:
        """Draws from a fitted mixture, in place of the rows that ``fit`` did not keep."""
        size = _capacity(parameters.means.shape[1])
        points, _ = draw(parameters, size, seed, 1)
        return cls(((points, np.full(size, weight / size)),), size, weight, is_whole=False)

    def prefers(self, challenger: _Fit, held: float) -> bool:
        """Whether a fit to these rows beats the score ``held`` by more than it has overfitted."""
        numbers = sum(map(np.count_nonzero, challenger["parameters"][1:]))
        return self.is_whole or bool(challenger["log_likelihood"] - held > numbers / self.size)

    def rows(self) -> tuple[Floats, Floats]:
        values, weights = zip(*self.parts)
        return np.concatenate(values), np.concatenate(weights)[:, None]

    def evidence(self) -> tuple[Floats, Floats]:
        """The rows, weighted so that a criterion takes them for no more than they are."""
        values, weights = self.rows()
        return values, weights if self.is_whole else weights / weights.mean()

    def extended(self, source: _Source, seed: int, n_jobs: int | None) -> Self:
        """This sample and its due share of a batch."""
        survey = core.survey(source, n_jobs)
        (count, weight, _), room = survey[0].tolist(), _capacity(len(survey) - 1)
        if weight == 0:
            return self
        is_whole = self.is_whole and self.size + count <= 2 * room
        size = math.ceil(count if is_whole else room * weight / (self.weight + weight))
        part = core.sample(source, survey, size, seed, n_jobs)
        grown = type(self)(
            (*self.parts, part), self.size + len(part[1]), self.weight + weight, is_whole
        )
        if grown.size <= 2 * room:
            return grown._replace(parts=grown._joined()) if len(grown.parts) > 256 else grown
        rows = grown.rows()
        part = core.sample(rows, core.survey(rows, n_jobs), room, seed, n_jobs)
        return grown._replace(parts=(part,), size=len(part[1]))

    def _joined(self) -> tuple[tuple[Floats, Floats]]:
        values, weights = self.rows()
        return ((values, weights[:, 0]),)


class Stream(NamedTuple):
    """The state of a mixture's learning since its last whole fit."""

    floor: _Floor
    # The weight of the rows at that fit, and their mean log-likelihood.
    reviewed: float
    expected: float
    # By how much the summed log-likelihood of the batches since then has strayed from that.
    drift: float = 0.0
    batches: int = 0
    reservoir: Reservoir | None = None

    @classmethod
    def of(cls, fit: _Fit) -> Self:
        return cls(fit["floor"], fit["weight"], fit["log_likelihood"])

    def after(self, reservoir: Reservoir, weight: float, log_likelihood: float) -> Self:
        """The state after a batch of this weight and mean log-likelihood."""
        drift = self.drift + weight * (log_likelihood - self.expected)
        return self._replace(drift=drift, batches=self.batches + 1, reservoir=reservoir)

    def after_review(self, fit: _Fit, expected: float) -> Self:
        seen = self.reservoir.weight if self.reservoir else self.reviewed
        return self._replace(floor=fit["floor"], reviewed=seen, expected=expected, drift=0.0)

    def wakes_a_column(self, variances: Floats, old: Parameters, new: _Parameters) -> bool:
        """Whether a constant column, whose floor knows nothing of its unit, has begun to vary."""
        least, added = self.floor
        was_constant = (variances <= 1.01 * (np.array(least) + added)) & (old.means == old.means[0])
        return bool((was_constant.all(axis=0) & (new[2] != old.means)).any())

    def needs_review(self, seen: float, dim: int) -> bool:
        """Whether the stream has doubled, or has changed by more than chance explains."""
        chance = 4 * math.sqrt(max(0, seen - self.reviewed) * dim)
        return seen >= 2 * self.reviewed or abs(self.drift) > _DRIFT * seen + chance


def in_order_of(old: Parameters, fit: _Fit) -> _Fit:
    """The fit, with each component as far as possible in the place of its like in ``old``."""
    kind, weights, means, whiteners = fit["parameters"]
    count = len(weights)
    if len(old.weights) != count:
        return fit
    overlap, order = np.empty((count, count)), [0] * count
    core.responsibilities((old.means, None), fit["parameters"], overlap, 1)
    overlap *= old.weights[:, None]
    for _ in range(count):
        place, component = divmod(int(overlap.argmax()), count)
        order[place] = component
        overlap[place], overlap[:, component] = -1, -1
    whiteners = whiteners if kind == "tied" else whiteners[order]
    return {
        **fit,
        "parameters": (kind, weights[order], means[order], whiteners),
        "collapsed": sorted(map(order.index, fit["collapsed"])),
        "empty": sorted(map(order.index, fit["empty"])),
    }
