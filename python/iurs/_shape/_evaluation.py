"""Compactness, generalisation and specificity (Davies, 2002)."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arguments import Floats
from .._core import shape as core
from ._parts import Parts

# Up to this many shapes are left out one at a time; more are left out in ten folds.
LEAVE_ONE_OUT = 100


class ModelQuality(NamedTuple):
    """What a shape model's ``evaluate`` returns: arrays ``(K,)``, by the number of modes.

    Distances are root mean squares over the landmarks, in the units of the model's ``mean_``.

    Attributes
    ----------
    n_modes
        1 to K.
    compactness
        The share of the training variance that the model holds.
    generalization
        The mean distance from a shape that was left out of training to its reconstruction.
    specificity
        The mean distance from a random shape of the model to the nearest training shape.

    >>> pdm = iurs.PointDistributionModel(3).fit(iurs.datasets.hand_shapes(20, random_state=0))
    >>> pdm.evaluate().n_modes
    array([1, 2, 3])
    """

    n_modes: np.ndarray[tuple[int], np.dtype[np.intp]]
    compactness: Floats
    generalization: Floats
    specificity: Floats


def quality(
    aligned: Floats, nested: Callable[[Floats], list[Parts]], normal: Floats, jobs: int | None
) -> ModelQuality:
    """``nested(shapes)`` gives the models of 1 to K modes; ``normal`` is ``(n, K)`` of noise."""
    models = nested(aligned)
    centre = aligned.mean(axis=0)
    training = (aligned - centre).reshape(len(aligned), -1)
    squares = np.einsum("ij,ij->i", training, training)

    def compactness(parts: Parts) -> float:
        if not (parts.links or len(parts.bends)):
            return float(parts.variances.sum() * (len(aligned) - 1) / squares.sum())
        rebuilt = core.generate(parts, core.project(parts, aligned, jobs), jobs)
        return float(1 - _squared_gaps(rebuilt, aligned).sum() / squares.sum())

    def specificity(parts: Parts) -> float:
        b = normal[:, : len(parts.variances)] * np.sqrt(parts.variances)
        if parts.links or len(parts.bends):
            samples = (core.generate(parts, b, jobs) - centre).reshape(len(b), -1)
            known = training
        else:
            samples, known = b, training @ parts.modes.reshape(b.shape[1], -1).T
        batches = np.array_split(samples, 1 + len(samples) * len(known) // 2**20)
        nearest = np.concatenate([(squares - 2 * rows @ known.T).min(axis=1) for rows in batches])
        nearest += np.einsum("ij,ij->i", samples, samples)
        return float(np.sqrt(np.maximum(nearest, 0) / len(centre)).mean())

    # Folds go by distance from the mean, which the order of the shapes does not change.
    order = np.argsort(squares)
    folds = len(order) if len(order) <= LEAVE_ONE_OUT else 10
    errors = np.zeros(len(models))
    for fold in range(folds if models else 0):
        held = aligned[order[fold::folds]]
        others = nested(np.delete(aligned, order[fold::folds], axis=0))
        gaps = [
            _squared_gaps(core.reconstruct(parts, held, np.inf, jobs), held) for parts in others
        ]
        errors += np.sqrt(gaps).sum(axis=1) / np.sqrt(len(centre))
    return ModelQuality(
        np.arange(1, len(models) + 1),
        np.array([compactness(parts) for parts in models]),
        errors / len(aligned),
        np.array([specificity(parts) for parts in models]),
    )


def _squared_gaps(scratch: Floats, shapes: Floats) -> Floats:
    """The summed squared differences of each shape. ``scratch`` is used up."""
    scratch -= shapes
    gaps: Floats = np.einsum("mnd,mnd->m", scratch, scratch)
    return gaps
