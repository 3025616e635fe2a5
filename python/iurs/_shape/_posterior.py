"""How sure a model can be of the landmarks that it fills in."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._arguments import Floats
from .._core import shape as core
from ._inputs import gaps_of
from ._missing import held_out_noise
from ._parts import Parts

if TYPE_CHECKING:
    from numpy.typing import NDArray

Learner: TypeAlias = Callable[[Floats], tuple[Parts, Floats, float]]
"""From aligned shapes: a model, their scores in it, and the variance that it leaves over."""

# The uncertainty is checked on this many training shapes at most.
TRIAL_SHAPES = 40


class Posterior:
    """The completion of shapes by the model of a training set."""

    def __init__(self, aligned: Floats, learn: Learner) -> None:
        self.aligned, self.learn = aligned, learn
        self.parts, scores, unexplained = learn(aligned)
        self.noise = held_out_noise(self.parts, scores, unexplained)

    def fill(self, shapes: Floats, jobs: int | None) -> Floats:
        """The shapes with their gaps filled."""
        return core.complete(self.parts, shapes, self.noise, False, jobs)[0]

    def covariances(self, shapes: Floats, jobs: int | None) -> tuple[Floats, Floats]:
        """The filled shapes, and each landmark's covariance if the model is the whole truth."""
        filled, entries = core.complete(self.parts, shapes, self.noise, True, jobs)
        dim = shapes.shape[2]
        covariances = np.zeros((*shapes.shape, dim))
        covariances[gaps_of(shapes)] = entries.reshape(-1, dim, dim)
        return filled, covariances

    def checked_covariances(self, shapes: Floats, jobs: int | None) -> tuple[Floats, Floats]:
        """``covariances``, widened as far as the same gaps show them too narrow in left-out shapes.

        The modes are estimates, and that tells most where a whole part is missing.
        """
        filled, covariances = self.covariances(shapes, jobs)
        factors: dict[bytes, float] = {}
        for gaps, covariance in zip(gaps_of(shapes), covariances):
            if gaps.any():
                if (pattern := gaps.tobytes()) not in factors:
                    factors[pattern] = self._overconfidence(gaps, jobs)
                covariance *= factors[pattern]
        return filled, covariances

    def _overconfidence(self, gaps: NDArray[np.bool_], jobs: int | None) -> float:
        """The mean ratio of squared error to stated variance, or 1 if that is more."""
        ratios = []
        for others, shapes in self._trials:
            partial = np.where(gaps[:, None], np.nan, shapes)
            filled, covariances = others.covariances(partial, jobs)
            stated = np.einsum("mnii->mn", covariances)
            errors = ((filled - shapes) ** 2).sum(axis=2)
            ratios += (errors[stated > 0] / stated[stated > 0]).tolist()
        return max(float(np.mean(ratios)), 1.0) if ratios else 1.0

    @functools.cached_property
    def _trials(self) -> list[tuple[Posterior, Floats]]:
        """Groups of training shapes, from typical to unusual, each with the model of the others."""
        aligned, count = self.aligned, len(self.aligned)
        if count < 5:
            return []
        order = np.argsort(((aligned - aligned.mean(axis=0)) ** 2).sum(axis=(1, 2)))
        tried = min(count, TRIAL_SHAPES)
        chosen = order[(2 * np.arange(tried) + 1) * count // (2 * tried)]
        folds = min(-(-20 * tried // count), tried)  # each leaves out a twentieth
        groups = [chosen[fold::folds] for fold in range(folds)]
        return [
            (Posterior(np.delete(aligned, group, axis=0), self.learn), aligned[group])
            for group in groups
        ]
