"""The search for one model."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from .._arguments import Floats, Seed, floats, integer, jobs, number, seed
from .._core import ransac as core
from .._errors import ConvergenceWarning, DataWarning, IursWarning, warn
from .._progress import Report, progress
from ._custom import MAX_SAMPLE_SIZE, Custom
from ._model import Data, Model, unfixable
from ._results import NoModelError, RansacResult
from ._session import Session

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

P = TypeVar("P")
Doubts = list[tuple[str, type[IursWarning]]]


def ransac(
    data: Data,
    model: Model[P] | Custom,
    threshold: float | None = None,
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
) -> RansacResult[P]:
    """Fit a model to data of which many rows are wrong.

    Parameters
    ----------
    data
        An ``(N, d)`` array, or a tuple of arrays with ``N`` rows each, as the model says.
    model
        One of `iurs.models`.
    threshold
        The largest residual of an inlier: about three times the noise. Only a model with an
        ``inliers`` callback needs none.
    confidence
        The search ends once a sample of inliers has been drawn with this probability.
    max_trials
        The cap on samples: by default 100,000, or 10,000 for callbacks. Reaching it warns.
    inlier_ratio
        A first guess, which speeds up the search until a model is found.
    min_inliers
        The least support to accept. For a built-in model the default is what evenly spread points
        reach less than once in 100 runs.
    quality
        ``(N,)`` numbers, higher for likelier inliers. The best rows are then tried first.
    is_valid
        A function of the parameters. The result satisfies it.

    Raises `iurs.NoModelError` if the data cannot fix a model or too few rows support it.

    >>> points = iurs.datasets.line(0.2, random_state=0)  # y = 10 + 0.3 x, and 80% outliers
    >>> result = iurs.ransac(tuple(points.T), iurs.models.Linear(), 3, random_state=0)
    >>> result.parameters.coef.round(1)
    array([0.3])
    """
    plan = settings(
        model, threshold, confidence, max_trials, inlier_ratio, min_inliers, random_state
    )
    if verbose:
        with progress(verbose, "RANSAC", "inliers") as report:
            result, doubts = search(data, model, plan, quality, is_valid, n_jobs, report)
    else:  # the context alone would add a twentieth to a small fit
        result, doubts = search(data, model, plan, quality, is_valid, n_jobs, None)
    for doubt in doubts:
        warn(*doubt)
    return result


def ransac_batch(
    problems: Iterable[Data],
    model: Model[P] | Custom,
    threshold: float | None = None,
    *,
    confidence: float = 0.999,
    max_trials: int | None = None,
    inlier_ratio: float | None = None,
    min_inliers: int | None = None,
    quality: Iterable[ArrayLike | None] | None = None,
    is_valid: Callable[[P], object] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> list[RansacResult[P] | None]:
    """Solve many problems on all cores: a result for each, or None where there is no model.

    Each result is what `ransac` gives for that problem and seed. ``quality`` holds an array, or
    None, for each problem. With Python callbacks, the problems are solved one after another.

    >>> problems = [iurs.datasets.line(ratio, random_state=0) for ratio in (0.5, 0)]
    >>> results = iurs.ransac_batch(problems, iurs.models.Line(), 3, random_state=0)
    >>> [result is not None for result in results]
    [True, False]
    """
    plan = settings(
        model, threshold, confidence, max_trials, inlier_ratio, min_inliers, random_state
    )
    problems, n_jobs = list(problems), jobs(n_jobs)
    qualities = [None] * len(problems) if quality is None else list(quality)
    if len(qualities) != len(problems):
        raise ValueError(
            f"quality has {len(qualities)} entries for {len(problems)} problems; give one for each"
        )
    found: list[tuple[RansacResult[P], Doubts] | None] = []
    with progress(verbose, "RANSAC") as report:
        if isinstance(model, Custom) or is_valid is not None:
            for index, (data, ranking) in enumerate(zip(problems, qualities)):
                if isinstance(model, Model):
                    _problem(index, model, data, ranking)
                found.append(or_none(search, data, model, plan, ranking, is_valid, n_jobs, None))
                if report:
                    report(len(found), len(problems), math.nan)
        else:
            inputs = [_problem(i, model, *pair) for i, pair in enumerate(zip(problems, qualities))]
            outcomes = core.search_many(model._spec(), inputs, plan, n_jobs, report)
            for (arrays, _), outcome in zip(inputs, outcomes):
                found.append(
                    or_none(_conclude, outcome, model._unpack, model, len(arrays[0]), plan)
                )
    for category in (ConvergenceWarning, DataWarning):
        doubts = [(i, text) for i, f in enumerate(found) if f for text, c in f[1] if c is category]
        if doubts:
            more = f" and {len(doubts) - 1} more" if doubts[1:] else ""
            warn(f"problems[{doubts[0][0]}]{more}: {doubts[0][1]}", category)
    return [pair[0] if pair else None for pair in found]


def ransac_trials(
    inlier_ratio: float,
    sample_size: int,
    confidence: float = 0.999,
    n_points: int | None = None,
    max_trials: int | None = None,
) -> int | float:
    """The trials after which a sample of inliers has been drawn with probability ``confidence``.

    With ``n_points`` the count is exact for samples of distinct rows; without, a sample is clean
    with probability ``inlier_ratio ** sample_size``. It is at least 1 and at most ``max_trials``,
    and infinite where no clean sample exists and there is no cap.

    >>> iurs.ransac_trials(0.1, 2), iurs.ransac_trials(0.1, 2, n_points=1000)
    (688, 694)
    """
    count = core.trials(
        number(inlier_ratio, "inlier_ratio"),
        integer(sample_size, "sample_size", 1, MAX_SAMPLE_SIZE),
        number(confidence, "confidence"),
        None if n_points is None else integer(n_points, "n_points", 1),
    )
    if max_trials is not None:
        count = min(count, integer(max_trials, "max_trials", 1))
    return count if math.isinf(count) else int(count)


class Settings(NamedTuple):
    """The options of a search, in the core's order."""

    threshold: float
    confidence: float
    max_trials: int
    inlier_ratio: float | None
    min_inliers: int | None
    seed: int


def settings(
    model: object,
    threshold: float | None,
    confidence: float,
    max_trials: int | None,
    inlier_ratio: float | None,
    min_inliers: int | None,
    random_state: Seed,
) -> Settings:
    if isinstance(model, Model):
        cap = 100_000
    elif isinstance(model, Custom):
        cap, threshold = 10_000, 1.0 if model.inliers else threshold
    else:
        raise TypeError(f"model is {model!r}; give an instance such as iurs.models.Line()")
    if threshold is None:
        raise ValueError(
            "threshold is missing; give the largest residual of an inlier, about 3 times the noise"
        )
    return Settings(
        number(threshold, "threshold"),
        number(confidence, "confidence"),
        cap if max_trials is None else integer(max_trials, "max_trials", 1),
        None if inlier_ratio is None else number(inlier_ratio, "inlier_ratio"),
        None if min_inliers is None else integer(min_inliers, "min_inliers"),
        seed(random_state),
    )


def search(
    data: Data,
    model: Model[P] | Custom,
    plan: Settings,
    quality: ArrayLike | None,
    is_valid: Callable[[P], object] | None,
    n_jobs: int | None,
    report: Report | None,
) -> tuple[RansacResult[P], Doubts]:
    """`ransac`, with its warnings returned."""
    if is_valid is not None and not callable(is_valid):
        raise TypeError(f"is_valid is {is_valid!r}; give a function of the parameters")
    if isinstance(model, Custom):
        session = Session(data, model, is_valid)
        found = core.search_custom(session, plan, ranks(quality), report)
        return _conclude(found, lambda best: session.member(*best), model, session.rows, plan)
    arrays, unpack = model._arrays(data), model._unpack
    check = None if is_valid is None else lambda values: is_valid(unpack(values))
    outcome = core.search(model._spec(), arrays, plan, ranks(quality), check, jobs(n_jobs), report)
    return _conclude(outcome, unpack, model, len(arrays[0]), plan)


def ranks(quality: ArrayLike | None) -> Floats | None:
    """``quality`` as the core takes it."""
    if quality is None:
        return None
    array = floats(quality, "quality")
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"quality has shape {array.shape}; give one number a row, as (N,)")
    return array.ravel()


def or_none(function: Callable[..., P], *arguments: Any) -> P | None:
    try:
        return function(*arguments)
    except NoModelError:
        return None


def _problem(index: int, model: Model[Any], data: Data, quality: ArrayLike | None) -> Any:
    try:
        return model._arrays(data), ranks(quality)
    except (TypeError, ValueError) as error:
        raise type(error)(f"problems[{index}]: {error}") from None


def _conclude(
    outcome: Any, unpack: Callable[[Any], P], model: object, rows: int, plan: Settings
) -> tuple[RansacResult[P], Doubts]:
    """The core's outcome as a result with its doubts, or as the error that explains it."""
    best, sample_size, required, trials, degenerate, confidence, caveat = outcome
    if best is None:
        if degenerate == trials:
            raise NoModelError(unfixable(model, rows, sample_size))
        raise NoModelError(
            f"none of {trials} samples gave a valid {type(model).__name__} model, so the best "
            "support is 0; check the data, the model's limits and is_valid"
        )
    parameters, inliers, count = best
    converged = confidence >= plan.confidence
    result = RansacResult(unpack(parameters), inliers, count, trials, confidence, converged)
    if count < required:
        within = "" if getattr(model, "inliers", None) else f" at threshold {plan.threshold:g}"
        if required == plan.min_inliers:
            reason = f"min_inliers is {required}"
        elif required == sample_size:
            reason = f"a sample alone has {required}"
        else:
            reason = f"it takes {required} to rule out chance"
        suspects = "the threshold and the model" if converged else "max_trials and the threshold"
        raise NoModelError(
            f"no consensus: the best support is {count} of {rows} rows{within}, and {reason}; "
            f"check {suspects}, or see the error's .best",
            result,
        )
    doubts: Doubts = [(caveat, DataWarning)] if caveat else []
    if rows == sample_size:
        doubts.append((f"{rows} rows are just one sample, so no row checks the model", DataWarning))
    if not converged:
        text = (
            f"RANSAC reached max_trials={trials} at confidence {confidence:.3g}, so a better model "
            "may exist; raise max_trials, or give quality"
        )
        doubts.append((text, ConvergenceWarning))
    return result, doubts
