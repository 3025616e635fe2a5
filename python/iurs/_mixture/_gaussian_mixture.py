"""The estimator: its arguments, and the ways to fit it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._arguments import choice, integer, jobs, number, seed
from .._core import mixture as core
from .._errors import ConvergenceWarning, DataWarning, warn
from .._progress import progress
from .._storage import Saveable
from . import _parameters, _state
from ._data import Data, read
from ._distribution import Distribution
from ._selection import MixtureSelection, tabulate
from ._stream import Reservoir, Stream, in_order_of

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from numpy.typing import ArrayLike, NDArray

    from .._arguments import Seed
    from .._core.mixture import _Fit, _Options, _Parameters, _Parts, _Source

_METHODS = ("auto", "kmeans", "k-means++", "random", "random_from_data")
_MAX_AUTO = 32
# The rows for each component that given parameters count as in a stream.
_ASSUMED_ROWS = 100
_MAX_COUNT = 10_000


class GaussianMixture(Distribution, Saveable):
    """A mixture of ``K`` Gaussians in ``d`` columns, in the place of scikit-learn's class.

    The defaults try varied starts, run to convergence, and do not depend on the data's units.

    Parameters
    ----------
    n_components
        ``K``; or ``"auto"``, a range or a list, to choose it by ``criterion``.
    covariance_type
        ``"full"``, ``"tied"``, ``"diag"`` or ``"spherical"``. Then ``covariances_`` has the shape
        ``(K, d, d)``, ``(d, d)``, ``(K, d)`` or ``(K,)``.
    tol
        The fit has converged when the mean log-likelihood has less than this to gain.
    reg_covar
        A number to add to every variance, or None for a floor relative to the data.
    max_iter
        The most EM iterations of one climb, on a sample or on all rows.
    n_init
        The number of starts, or ``"auto"`` for as many as are cheap.
    init_params
        ``"kmeans"``, ``"k-means++"``, ``"random"``, ``"random_from_data"``, or ``"auto"`` for
        k-means first and then a variety.
    weights_init, means_init, precisions_init
        Parts of the start: ``(K,)``, ``(K, d)``, and the shape of ``covariances_``.
    warm_start
        Whether ``fit`` starts from the last fit.
    verbose, verbose_interval
        1 shows a bar, and 2 a line for every ``verbose_interval`` iterations.
    accelerate
        Whether EM steps are extrapolated, where that loses no likelihood.
    criterion
        ``"bic"``, ``"aic"`` or ``"icl"``.
    fixed
        Those of ``"weights"``, ``"means"`` and ``"covariances"`` that stay at their start.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_
        The parameters, as in scikit-learn.
    converged_, n_iter_, lower_bound_, lower_bounds_
        Of the last climb, on all rows: whether it converged, its iterations, and the mean
        log-likelihood at its end and after each iteration.
    n_components_, selection_
        ``K``, and the ``MixtureSelection`` that chose it, or None.
    collapsed_
        ``(K,)``: the components that sit on too few distinct values to have a covariance.

    Examples
    --------
    >>> X = iurs.datasets.mixture_1d(random_state=0)
    >>> mixture = iurs.GaussianMixture(3, random_state=0).fit(X)
    >>> np.sort(mixture.means_[:, 0]).round(-1)
    array([10., 20., 30.])
    """

    _stream: Stream

    def __init__(
        self,
        n_components: int | str | Iterable[int] = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-8,
        reg_covar: float | None = None,
        max_iter: int = 1000,
        n_init: int | str = "auto",
        init_params: str = "auto",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 1,
        accelerate: bool = True,
        criterion: str = "bic",
        fixed: str | Sequence[str] = (),
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.accelerate = accelerate
        self.criterion = criterion
        self.fixed = fixed
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the rows of ``X`` ``(N, d)``: an array of any dtype, a memory map or a Dask array.

        NaN marks a missing value. ``sample_weight`` ``(N,)`` says how often each row counts.

        >>> levels, counts = [[0], [1], [2], [10], [11], [12]], [1, 2, 1, 3, 6, 3]
        >>> mixture = iurs.GaussianMixture(2, random_state=0).fit(levels, sample_weight=counts)
        >>> np.sort(mixture.weights_)
        array([0.25, 0.75])
        """
        data, fit = self._fit_afresh(
            X, sample_weight, self.warm_start and self.__sklearn_is_fitted__()
        )
        self._set_names(data.names)
        self._adopt(fit, Stream.of(fit))
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.int64]:
        """Fit ``X`` ``(N, d)``, and give the most probable component ``(N,)`` of each row.

        >>> iurs.GaussianMixture(2).fit_predict(iurs.datasets.mixture_2d(random_state=0)).shape
        (1000,)
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one more batch ``X`` ``(N, d)`` of a stream, in bounded memory.

        The mixture describes all rows so far, in whatever order they came. The first batch needs
        at least as many distinct rows as there are components.

        >>> mixture = iurs.GaussianMixture(3, random_state=0)
        >>> for batch in range(10):
        ...     mixture = mixture.partial_fit(iurs.datasets.mixture_1d(random_state=batch))
        >>> np.sort(mixture.weights_).round(1)
        array([0.2, 0.3, 0.5])
        """
        if not self.__sklearn_is_fitted__():
            return self._begin_stream(X, sample_weight)
        old, n_jobs = self._get_parameters(), jobs(self.n_jobs)
        source, dim, _ = self._read(X, sample_weight, old.means.shape[1])
        if not hasattr(self, "_stream"):
            self._assume_history(old)
        stream = self._stream
        batch_seed = (seed(self.random_state) + stream.batches) % 2**64
        earlier = stream.reservoir or Reservoir.imagined(old, stream.reviewed, batch_seed)
        reservoir = earlier.extended(source, batch_seed, n_jobs)
        if reservoir is earlier:
            return self
        fixed = self._fixed_parts()
        new, log_likelihood = core.absorb(source, old, earlier.weight, fixed, stream.floor, n_jobs)
        stream = stream.after(reservoir, reservoir.weight - earlier.weight, log_likelihood)
        has_woken = stream.wakes_a_column(self._variances(), old, new)
        if has_woken or stream.needs_review(reservoir.weight, dim):
            rows = reservoir.evidence()
            fit, held = self._search(rows, dim, fixed), core.score(rows, new, None, n_jobs)
            if has_woken or reservoir.prefers(fit, held):
                self._adopt(in_order_of(old, fit), stream.after_review(fit, fit["log_likelihood"]))
                return self
            stream = stream.after_review(fit, held)
        self._set_parameters(new)
        self._stream = stream
        return self

    def _begin_stream(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        data, fit = self._fit_afresh(X, sample_weight, is_warm=False)
        reservoir = Reservoir().extended(data.source, seed(self.random_state), jobs(self.n_jobs))
        self._set_names(data.names)
        self._adopt(fit, Stream.of(fit)._replace(batches=1, reservoir=reservoir))
        return self

    def _assume_history(self, parameters: _parameters.Parameters) -> None:
        """Let given parameters stand for some rows, so that a small batch cannot undo them."""
        weight, dim = float(_ASSUMED_ROWS * len(parameters.weights)), parameters.means.shape[1]
        rows = Reservoir.imagined(parameters, weight, 0).evidence()
        options: _Options = {**self._options(dim, (True, True, True)), "max_iterations": 0}
        fit = core.fit(rows, dim, options, jobs(self.n_jobs), None)
        self._adopt(fit, Stream.of(fit)._replace(reviewed=weight))

    def _fit_afresh(
        self, X: ArrayLike, sample_weight: ArrayLike | None, is_warm: bool
    ) -> tuple[Data, _Fit]:
        data = (
            self._read(X, sample_weight, self.means_.shape[1])
            if is_warm
            else read(X, sample_weight)
        )
        return data, self._search(data.source, data.dim, (is_warm, is_warm, is_warm))

    def _search(self, source: _Source, dim: int, carried: _Parts) -> _Fit:
        """A whole fit, whose start takes the ``carried`` parts from the current parameters."""
        options = self._options(dim, carried)
        interval = integer(self.verbose_interval, "verbose_interval", 1)
        with progress(integer(self.verbose, "verbose"), "EM", "log-likelihood") as show:

            def report(done: int, total: int, value: float) -> None:
                if show and (done % interval == 0 or done == total):
                    show(done, total, value)

            return core.fit(source, dim, options, jobs(self.n_jobs), report if show else None)

    def _options(self, dim: int, carried: _Parts) -> _Options:
        kind = choice(self.covariance_type, "covariance_type", _parameters.COVARIANCE_TYPES)
        counts = _counts(self.n_components)
        if any(carried) and not isinstance(self.n_components, int | np.integer):
            counts = [len(self.means_)]
        is_open = isinstance(self.n_init, str) and choice(self.n_init, "n_init", ["auto"])
        return {
            "counts": counts,
            "criterion": choice(self.criterion, "criterion", ("bic", "aic", "icl")),
            "covariance": kind,
            "tolerance": number(self.tol, "tol"),
            "max_iterations": integer(self.max_iter, "max_iter"),
            "accelerate": bool(self.accelerate),
            "added": None if self.reg_covar is None else number(self.reg_covar, "reg_covar"),
            "starts": None if is_open else integer(self.n_init, "n_init", 1, 10**6),
            "method": choice(self.init_params, "init_params", _METHODS),
            "given": self._given(kind, counts, dim, carried),
            "fixed": self._fixed_parts(),
            "seed": seed(self.random_state),
        }

    def _given(
        self, kind: str, counts: int | list[int], dim: int, carried: _Parts
    ) -> tuple[_Parameters, _Parts] | None:
        """A mixture that holds the given parts of the start, and which parts those are."""
        weights, means, precisions = self.weights_init, self.means_init, self.precisions_init
        if weights is None and means is None and precisions is None and not any(carried):
            return None
        if isinstance(counts, int) or len(counts) > 1:
            raise ValueError(
                f"n_components is {self.n_components!r}, but weights_init, means_init and "
                "precisions_init fix the number of components; give that number"
            )
        count = counts[0]
        core.check_size(kind, count, dim)
        parts: list[Any] = [
            weights
            if weights is None
            else _parameters.checked_weights(weights, "weights_init", count),
            means if means is None else _parameters.shaped(means, "means_init", (count, dim)),
            precisions
            if precisions is None
            else _parameters.whiteners(
                precisions, "precisions_init", kind, count, dim, invert=False
            ),
        ]
        if any(carried):
            if len(self.means_) != count:
                raise ValueError(
                    f"n_components is {count}, but the fit to go on from has {len(self.means_)}; "
                    "fit with warm_start=False"
                )
            current = self._get_parameters()[1:]
            parts = [now if keep else part for part, now, keep in zip(parts, current, carried)]
        return _parameters.partial(kind, count, dim, *parts)

    def _adopt(self, fit: _Fit, stream: Stream) -> None:
        """Take over a fit, and then warn of its flaws."""
        self._set_parameters(fit["parameters"])
        self._stream = stream
        self.converged_ = fit["converged"]
        self.n_iter_ = len(fit["history"])
        self.lower_bound_ = fit["log_likelihood"]
        self.lower_bounds_ = fit["history"]
        self.collapsed_ = np.zeros(self.n_components_, bool)
        self.collapsed_[fit["collapsed"]] = True
        self.selection_: MixtureSelection | None = None
        if not isinstance(self.n_components, int | np.integer):
            self.selection_ = tabulate(self.criterion, self.n_components_, fit["candidates"])

        for flaw in _flaws(fit):
            warn(flaw, DataWarning)
        if self.n_components_ == _MAX_AUTO and isinstance(self.n_components, str):
            warn(
                f"n_components='auto' stops at {_MAX_AUTO}, and more may be better; give a range",
                ConvergenceWarning,
            )
        if self.n_iter_ and not self.converged_:
            warn(
                f"the mixture has not converged to tol={self.tol} in max_iter={self.max_iter} "
                "iterations; raise either, or use fewer components",
                ConvergenceWarning,
            )

    def _state(self) -> dict[str, Any]:
        return _state.state_of(self)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        return _state.restore(cls(**state["options"]), state)


def _counts(n_components: Any) -> int | list[int]:
    """The numbers of components to try, or the largest of an open search."""
    if isinstance(n_components, str):
        choice(n_components, "n_components", ["auto"])
        return _MAX_AUTO
    many = n_components if isinstance(n_components, Iterable) else [n_components]
    if counts := sorted({integer(count, "n_components", 1, _MAX_COUNT) for count in many}):
        return counts
    raise ValueError(
        f"n_components is {n_components!r}, which is empty; give some counts or 'auto'"
    )


def _flaws(fit: _Fit) -> Iterator[str]:
    """What the user should know of a degenerate fit."""
    _, _, means, whiteners = fit["parameters"]
    if fit["redundant"] and 1 < fit["weight"] <= means.shape[1] < whiteners.shape[1]:
        yield "X has no more rows than columns; use covariance_type='diag', or raise reg_covar"
        return
    if fit["redundant"]:
        yield (
            f"columns {fit['redundant']} of X are constant, or follow from those before them. "
            "The density there rests on the variance floor; drop those columns"
        )
    if fit["collapsed"]:
        yield (
            f"components {fit['collapsed']} have collapsed onto repeated values or too few "
            "rows, and only the variance floor holds them; use fewer, or drop such rows"
        )
    if fit["empty"]:
        yield f"components {fit['empty']} are empty; use fewer, or another start"
    if len({mean.tobytes() for mean in means}) < len(means):
        parts = np.c_[means, np.broadcast_to(whiteners, (len(means), whiteners.shape[1]))]
        if len(np.unique(parts, axis=0)) < len(parts):
            yield "some components are equal, and EM cannot part them; give distinct means_init"
