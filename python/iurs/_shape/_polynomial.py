"""The shape model that bends."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _arguments
from .._arguments import Floats
from .._core import shape as core
from ._alignment import Weights
from ._fitted import MAX_DEGREE
from ._missing import POSTERIOR_MODES
from ._model import ShapeModel
from ._parts import Link, Parts, principal_parts

MAX_TERMS = 1000


class PolynomialPDM(ShapeModel):
    """A shape model whose minor modes are polynomials of its major ones (Sozou et al., 1994).

    A family that bends, and so takes several linear modes, needs one parameter here.

    Parameters
    ----------
    n_components
        The number of major modes, which are the parameters. A float keeps the fewest whose
        polynomials hold that share of the variance.
    degree
        From 1 to 10. The polynomials are damped as far as that predicts left-out shapes better.
        They take as many of the first parameters as give at most 1,000 terms.

    The rest is as in ``ShapeModel``. ``explained_variance_ratio_`` counts the major modes alone;
    ``evaluate().compactness`` includes the polynomials.

    >>> bends = np.linspace(0.1, 1.5, 30)[:, None] * np.linspace(-1, 1, 15)
    >>> arcs = np.stack([np.sin(bends), np.cos(bends)], axis=2)
    >>> bool(iurs.PolynomialPDM(1).fit(arcs).evaluate().compactness[0] > 0.9999)
    True
    """

    __module__ = "iurs"

    def __init__(
        self,
        n_components: float,
        degree: int = 2,
        *,
        weights: Weights = None,
        scale: bool = True,
        projection: str = "tangent",
        frame: str = "first",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_components,
            weights=weights,
            scale=scale,
            projection=projection,
            frame=frame,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.degree = degree

    def _learn(
        self, aligned: Floats, keep: float, links: tuple[Link, ...], unseen: float = 0.0
    ) -> tuple[Parts, float]:
        linear, total = super()._learn(aligned, keep, links, unseen)
        bent = functools.cache(lambda count: self._bend(linear.first(count), aligned))

        def is_enough(count: int) -> bool:
            left = (self._residuals(bent(count), aligned) ** 2).sum() / (len(aligned) - 1)
            return bool(left <= (1 - keep) * (total - unseen))

        count = len(linear.variances)
        if isinstance(keep, float) and count:
            count = bisect.bisect_left(range(count), True, lo=1, key=is_enough)
        return bent(count), total

    def _nested(self, aligned: Floats) -> list[Parts]:
        linear, _ = super()._learn(aligned, self.n_components_, ())
        return [self._bend(linear.first(count + 1), aligned) for count in range(self.n_components_)]

    def _all_modes(self, aligned: Floats) -> tuple[Parts, Floats, float]:
        jobs, (linear, _) = self._jobs(), super()._learn(aligned, self.n_components_, ())
        bent = self._bend(linear, aligned)
        rest = self._residuals(bent, aligned) + bent.mean
        minor, total = principal_parts(rest, POSTERIOR_MODES, bent.scale, jobs)
        parts = bent._replace(
            modes=np.concatenate([bent.modes, minor.modes]),
            variances=np.concatenate([bent.variances, minor.variances]),
        )
        scores = np.hstack([core.project(bent, aligned, jobs), core.project(minor, rest, jobs)])
        return parts, scores, max(total - minor.variances.sum(), 0.0)

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"degree": self.degree}

    def _residuals(self, parts: Parts, aligned: Floats) -> Floats:
        scores = core.project(parts, aligned, self._jobs())
        return aligned - core.generate(parts, scores, self._jobs())

    def _bend(self, linear: Parts, aligned: Floats) -> Parts:
        """``linear``, with polynomials of its parameters fitted to what it leaves over."""
        exponents = _exponents(
            len(linear.variances), _arguments.integer(self.degree, "degree", 1, MAX_DEGREE)
        )
        if not len(exponents):
            return linear
        scores = core.project(linear, aligned, self._jobs()) / np.sqrt(linear.variances)
        terms = np.stack([_monomial(scores, powers) for powers in exponents], axis=1)
        residuals = self._residuals(linear, aligned).reshape(len(aligned), -1)
        bends = _ridge(terms - terms.mean(axis=0), residuals).reshape(-1, *linear.mean.shape)
        mean = linear.mean - np.tensordot(terms.mean(axis=0), bends, 1)
        return linear._replace(mean=mean, exponents=exponents, bends=bends)


def _exponents(variables: int, degree: int) -> np.ndarray[tuple[int, ...], np.dtype[np.int64]]:
    """A row for each monomial of degree 1 to ``degree``, in as many variables as may bend."""
    while (count := math.comb(variables + degree, degree) - 1) > MAX_TERMS:
        variables = min(variables - 1, MAX_TERMS)
    rows = [
        np.bincount(factors, minlength=variables)
        for order in range(1, degree + 1)
        for factors in itertools.combinations_with_replacement(range(variables), order)
    ]
    return np.array(rows, np.int64).reshape(count, variables)


def _monomial(scores: Floats, powers: Iterable[int]) -> Floats:
    factors = (column for column, power in zip(scores.T, powers) for _ in range(power))
    product: Floats = functools.reduce(np.multiply, factors)
    return product


def _ridge(terms: Floats, targets: Floats) -> Floats:
    """Ridge regression of centred columns, with its penalty by generalised cross-validation."""
    units = np.maximum(np.linalg.norm(terms, axis=0), 1e-6)
    gram, moments = np.zeros((len(units),) * 2), np.zeros((len(units), targets.shape[1]))
    for first in range(0, len(terms), 2000):  # in blocks, between which Ctrl-C is seen
        block = terms[first : first + 2000] / units
        gram += block.T @ block
        moments += block.T @ targets[first : first + 2000]
    squares, directions = np.linalg.eigh(gram)
    along = directions.T @ moments
    penalties = np.logspace(-9, 3, 25)[:, None]
    gains = 1 / (squares + penalties)
    explained = (gains * (2 - squares * gains)) @ np.einsum("ij,ij->i", along, along)
    spare = len(terms) - 1 - gains @ squares
    errors = (np.vdot(targets, targets) - explained) / np.maximum(spare, 1) ** 2
    best = np.where(spare >= 1, errors, np.inf).argmin() if spare[-1] >= 1 else -1
    solved: Floats = (directions * gains[best]) @ along / units[:, None]
    return solved
