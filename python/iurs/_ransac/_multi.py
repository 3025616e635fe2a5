"""The search for several structures."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from .._arguments import Floats, Seed, integer
from .._errors import ConvergenceWarning, warn
from .._progress import progress
from ._custom import Custom
from ._model import Data, Model
from ._results import NoModelError, RansacResult, Structures
from ._search import Settings, or_none, ranks, ransac_trials, search, settings
from ._session import Session, as_rows, count_rows, take

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

P = TypeVar("P")

FRINGE = 2.0
"""Rows within this many thresholds of a model are its noise, and seed no further model."""


LOCAL_FITS = 32
"""The most local models that compete with those found."""
SURVEY_ROWS = 600
"""The rows on which they compete."""


def ransac_multi(
    data: Data,
    model: Model[P] | Custom,
    threshold: float | None = None,
    max_models: int | None = None,
    *,
    confidence: float = 0.999,
    max_trials: int | None = None,
    inlier_ratio: float | None = None,
    min_inliers: int | None = None,
    quality: ArrayLike | None = None,
    is_valid: Callable[[P], object] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Structures[P]:
    """Find several structures of one kind, such as the planes of a point cloud.

    It takes the strongest structure out of the data again and again, until chance explains what
    is left, a structure falls under ``min_inliers``, or there are ``max_models``. A custom model
    has no test of chance, so it needs one of those two. Fits to compact groups of rows may then
    take the place of a model that runs across two structures. In the end each row goes to its
    nearest model within the threshold, and the models are refitted.

    The other options are those of `ransac`.

    >>> x = np.arange(50)
    >>> points = np.r_[np.c_[x, 2 * x], np.c_[x, 200 - x][:30]]
    >>> iurs.ransac_multi(points, iurs.models.Line(), 0.1)
    Structures(2 models with [50, 30] rows, 0 outliers)
    """
    plan = settings(
        model, threshold, confidence, max_trials, inlier_ratio, min_inliers, random_state
    )
    if isinstance(model, Custom) and max_models is None and min_inliers is None:
        raise ValueError("a Custom model has no test of chance; give max_models or min_inliers")
    limit = math.inf if max_models is None else integer(max_models, "max_models", 1)
    scene = _Scene(data, model, plan, ranks(quality), is_valid, n_jobs)

    found: list[RansacResult[P]] = []
    left = np.arange(scene.rows)
    with progress(verbose, "structures", "rows left") as report:
        while len(found) < limit:
            result, accepted = scene.strongest(left, len(found))
            if result is None or not accepted:
                break
            found.append(result)
            residuals = scene.residuals(result.parameters, take(scene.data, left))
            left = left[~(residuals <= FRINGE * plan.threshold)]
            if report:
                report(len(found), max_models or len(found), len(left))
    models = [result.parameters for result in found]
    if isinstance(model, Model) and models:
        models = scene.reconsider(models, limit)
    models, labels = scene.settle(models)
    converged = all(structure.converged for structure in found)
    if result and not accepted and not result.converged:
        # On noise the last search may well end at the cap. That matters if it could have missed a
        # structure like the others.
        share = min([0.5 * structure.n_inliers / len(left) for structure in found], default=0)
        converged &= (
            ransac_trials(min(share, 1), scene.sample_size, plan.confidence) <= plan.max_trials
        )
    if not converged:
        warn(
            f"RANSAC reached max_trials={plan.max_trials}, so a structure may be missed or poorly "
            "fitted; raise max_trials, or give quality",
            ConvergenceWarning,
        )
    return Structures(models, labels, converged)


class _Scene(Generic[P]):
    """The data and the options, for searches among some of the rows."""

    def __init__(
        self,
        data: Any,
        model: Model[P] | Custom,
        plan: Settings,
        quality: Floats | None,
        is_valid: Callable[[P], object] | None,
        n_jobs: int | None,
    ) -> None:
        if isinstance(model, Custom):
            self.data, self.sample_size = as_rows(data), model.sample_size
        else:
            arrays = model._arrays(data)
            self.data = arrays[0] if arrays[1] is None else arrays
            self.sample_size = model._sample_size(arrays)
        self.rows = count_rows(self.data)
        if quality is not None and len(quality) != self.rows:
            raise ValueError(
                f"quality has {len(quality)} values for {self.rows} rows; give one a row"
            )
        self.model, self.plan, self.quality = model, plan, quality
        self.is_valid, self.n_jobs = is_valid, n_jobs
        # Any few rows left over fit some model, so the usual exceptions for small data do not hold.
        self.least = 2 * self.sample_size + 1 if plan.min_inliers is None else plan.min_inliers

    def strongest(self, rows: NDArray[np.intp], index: int) -> tuple[RansacResult[P] | None, bool]:
        """The best model of these rows, and whether it is a structure."""
        try:
            result = self._search(rows, self.plan._replace(seed=self.plan.seed ^ index))
        except NoModelError as error:
            return error.best, False
        return result, result.n_inliers >= self.least

    def residuals(self, parameters: P, data: Any) -> Floats:
        if not isinstance(self.model, Custom):
            return self.model.residuals(data, parameters)
        return Session(data, self.model, None).distances(parameters)

    def settle(self, models: list[P]) -> tuple[list[P], NDArray[np.intp]]:
        """Trade rows between the models, since an early one has taken rows of later ones."""
        labels = self._label(models)
        refits = not isinstance(self.model, Custom) or self.model.refit is not None
        for _ in range(5 if refits and len(models) > 1 else 0):
            fits = (self._refit(np.flatnonzero(labels == k)) for k in range(len(models)))
            models = [fit for fit in fits if fit is not None]
            before, labels = labels, self._label(models)
            if np.count_nonzero(labels != before) <= self.rows // 1000:
                break
        sizes = np.bincount(labels + 1, minlength=len(models) + 1)[1:]
        models = [models[k] for k in np.argsort(-sizes, kind="stable") if sizes[k] >= self.least]
        return models, self._label(models)

    def reconsider(self, models: list[P], limit: float) -> list[P]:
        """The best choice among these models and others that are grown from compact groups of rows.

        The model with the most inliers often runs across two structures, and a local one does not.
        """
        rng, labels = np.random.default_rng(self.plan.seed), self._label(models)
        # As many rows of each structure stand for it, however small it is.
        share = max(SURVEY_ROWS // len(models), 10 * self.sample_size)
        groups = (rng.permutation(np.flatnonzero(labels == k)) for k in range(len(models)))
        rows = rng.permutation(np.concatenate([group[:share] for group in groups]))
        weights = np.maximum(np.bincount(labels + 1)[labels[rows] + 1] / share, 1)
        data = take(self.data, rows)
        table = np.asfortranarray(np.column_stack(data) if isinstance(data, tuple) else data)
        residuals = [self.residuals(parameters, data) for parameters in models]
        tries = np.zeros(len(rows), int)
        for _ in range(LOCAL_FITS):
            # Seed where the fewest local models have reached, until two have reached everywhere.
            seed = tries.argmin()
            if tries[seed] >= 2:
                break
            size = min(6 * self.sample_size, len(rows))
            near = np.argpartition(((table - table[seed]) ** 2).sum(axis=1), size - 1)[:size]
            tries[near] += 1
            if (local := self._refit(rows[near])) is not None:
                grown = self._refit(rows[self.residuals(local, data) <= self.plan.threshold])
                models = [*models, local if grown is None else grown]
                residuals.append(self.residuals(models[-1], data))
                tries += residuals[-1] <= self.plan.threshold
        distances = np.array(residuals) / self.plan.threshold
        price = min(3 * self.sample_size - 1, 0.75 * (self.plan.min_inliers or math.inf))
        return [models[k] for k in _worthwhile(distances, weights, price, limit)]

    def _refit(self, rows: NDArray[np.intp]) -> P | None:
        """The model of rows that are nearly all inliers."""
        least = min(self.least, 2 * self.sample_size)
        plan = self.plan._replace(min_inliers=least, inlier_ratio=None, max_trials=100)
        result = or_none(self._search, rows, plan)
        return result.parameters if result else None

    def _label(self, models: list[P]) -> NDArray[np.intp]:
        labels = np.full(self.rows, -1)
        nearest = np.full(self.rows, math.nextafter(self.plan.threshold, math.inf))
        for index, parameters in enumerate(models):
            residuals = self.residuals(parameters, self.data)
            labels[residuals < nearest] = index
            np.fmin(nearest, residuals, out=nearest)
        return labels

    def _search(self, rows: NDArray[np.intp], plan: Settings) -> RansacResult[P]:
        data, quality = take(self.data, rows), None if self.quality is None else self.quality[rows]
        return search(data, self.model, plan, quality, self.is_valid, self.n_jobs, None)[0]


def _worthwhile(distances: Floats, weights: Floats, price: float, limit: float) -> list[int]:
    """Drop the least useful model until each lowers the truncated squares by the price.

    ``distances`` is (models, rows), in thresholds. A model also goes if others explain most of its
    rows, or nearly, as it then only splits the noise of their structure.
    """
    kept = list(range(len(distances)))
    while len(kept) > 1:
        owners = distances[kept].argmin(axis=0)
        best, second = np.partition(distances[kept], 1, axis=0)[:2]
        gains = np.minimum(second, 1) ** 2 - np.minimum(best, 1) ** 2
        savings, own, shared = (
            np.bincount(owners, weights * (best <= 1) * amount, len(kept))
            for amount in (gains, 1, second < 1.2)
        )
        spare = (savings < price) | (shared > 0.7 * own) | (len(kept) > limit)
        if not spare.any():
            break
        del kept[np.where(spare, savings, np.inf).argmin()]
    return kept
