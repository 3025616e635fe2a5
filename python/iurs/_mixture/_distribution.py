"""What a mixture can do once it has parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._arguments import choice, floats, integer, jobs, seed
from .._core import mixture as core
from . import _parameters, _sampling
from ._data import answer
from ._estimator import Estimator
from ._parameters import COVARIANCE_TYPES, Parameters, has_matrices, shaped, unflatten

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike, NDArray

    from .._arguments import Floats, Seed
    from .._core.mixture import _Parameters, _Parts

PARTS = ("weights", "means", "covariances")
_MAX_SAMPLED_VALUES = 2**31


class Distribution(Estimator):
    """The fitted half of ``GaussianMixture``."""

    covariance_type: str
    fixed: str | Sequence[str]
    random_state: Seed
    n_jobs: int | None

    def _set_parameters(self, parameters: _Parameters) -> None:
        kind, weights, means, whiteners = parameters
        matrices = (*core.matrices(parameters, jobs(self.n_jobs)), whiteners)
        covariances, precisions, lower = (unflatten(it, kind, *means.shape) for it in matrices)
        self.weights_: Floats = weights
        self.means_: Floats = means
        self.covariances_: Floats = covariances
        self.precisions_: Floats = precisions
        self.precisions_cholesky_ = lower.swapaxes(-1, -2) if has_matrices(kind) else lower
        self.n_components_, self.n_features_in_ = means.shape

    def _get_parameters(self) -> Parameters:
        self._check_fitted()
        return _parameters.from_attributes(
            self.covariance_type, self.weights_, self.means_, self.precisions_cholesky_
        )

    def _fixed_parts(self) -> _Parts:
        fixed = self.fixed or ()
        names = fixed if isinstance(fixed, tuple | list | set | frozenset) else [fixed]
        chosen = [choice(name, "fixed", PARTS) for name in names]
        return "weights" in chosen, "means" in chosen, "covariances" in chosen

    def _answer(self, name: str, X: Any) -> NDArray[Any]:
        parameters = self._get_parameters()
        data = self._read(X, None, parameters.means.shape[1])
        result: NDArray[Any] = answer(name, data.source, parameters, jobs(self.n_jobs))
        return result

    def _score(self, X: Any, sample_weight: Any, criterion: str | None) -> float:
        parameters = self._get_parameters()
        data = self._read(X, sample_weight, parameters.means.shape[1])
        counted = (criterion, self._fixed_parts()) if criterion else None
        return core.score(data.source, parameters, counted, jobs(self.n_jobs))

    def _n_parameters(self) -> int:
        """The free parameters. Private in scikit-learn too, but much code calls it."""
        return core.free_parameters(self._get_parameters(), self._fixed_parts())

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str | None = None,
        **options: Any,
    ) -> Self:
        """The mixture with ``weights`` ``(K,)``, ``means`` ``(K, d)`` and these ``covariances``.

        Their shape tells the covariance type, unless it is ``(K, d)`` with ``K == d``. In one
        dimension all three may be ``(K,)``. ``options`` go to the constructor.

        >>> mixture = iurs.GaussianMixture.from_parameters([0.2, 0.8], [10, 20], [4, 25])
        >>> mixture.predict([[9], [23]])
        array([0, 1])
        """
        means, covariances = floats(means, "means"), floats(covariances, "covariances")
        if means.ndim not in (1, 2) or means.size == 0:
            raise ValueError(f"means has shape {means.shape}; give (K, d)")
        count, dim = len(means), means.size // len(means)
        if covariance_type is None:
            covariance_type = _type_by_shape(covariances.shape, count, dim)
        kind = choice(covariance_type, "covariance_type", COVARIANCE_TYPES)
        core.check_size(kind, count, dim)
        parameters = Parameters(
            kind,
            _parameters.checked_weights(weights, "weights", count).copy(),
            shaped(means, "means", (count, dim)).copy(),
            _parameters.whiteners(covariances, "covariances", kind, count, dim, invert=True),
        )
        mixture = cls(**{"n_components": count, "covariance_type": kind, **options})
        mixture._set_parameters(parameters)
        mixture.covariances_ = covariances.reshape(mixture.covariances_.shape).copy()
        return mixture

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density ``(N,)`` at each row of ``X`` ``(N, d)``, or at its part that is not NaN.

        >>> iurs.GaussianMixture.from_parameters([1], [0], [1]).score_samples([[0], [2]]).round(3)
        array([-0.919, -2.919])
        """
        return self._answer("log_densities", X)

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """The most probable component ``(N,)`` of each row of ``X`` ``(N, d)``.

        >>> iurs.GaussianMixture.from_parameters([0.5, 0.5], [0, 4], [1, 1]).predict([[1], [3]])
        array([0, 1])
        """
        return self._answer("labels", X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability ``(N, K)`` of each component for each row of ``X`` ``(N, d)``.

        >>> iurs.GaussianMixture.from_parameters([0.5, 0.5], [0, 4], [1, 1]).predict_proba([[2]])
        array([[0.5, 0.5]])
        """
        return self._answer("responsibilities", X)

    def impute(self, X: ArrayLike) -> Floats:
        """A copy of ``X`` ``(N, d)`` with each NaN replaced by its mean given the rest of its row.

        >>> mixture = iurs.GaussianMixture.from_parameters([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]])
        >>> mixture.impute([[2, np.nan]])
        array([[2., 1.]])
        """
        return self._answer("impute", X)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log density of the rows of ``X`` ``(N, d)``.

        >>> round(iurs.GaussianMixture.from_parameters([1], [0], [1]).score([[0], [2]]), 3)
        -1.919
        """
        return self._score(X, sample_weight, None)

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion on ``X`` ``(N, d)``; lower is better.

        It is twice the description length, in nats.

        >>> round(iurs.GaussianMixture.from_parameters([1], [0], [1]).bic([[0], [2]]), 2)
        9.06
        """
        return self._score(X, sample_weight, "bic")

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion on ``X`` ``(N, d)``; lower is better.

        >>> round(iurs.GaussianMixture.from_parameters([1], [0], [1]).aic([[0], [2]]), 2)
        11.68
        """
        return self._score(X, sample_weight, "aic")

    def icl(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """``bic`` on ``X`` ``(N, d)`` plus a charge for rows whose component is in doubt.

        >>> mixture = iurs.GaussianMixture.from_parameters([0.5, 0.5], [0, 4], [1, 1])
        >>> round(mixture.icl([[2]]) - mixture.bic([[2]]), 3)  # 2 ln 2
        1.386
        """
        return self._score(X, sample_weight, "icl")

    def sample(
        self, n_samples: int = 1, random_state: Seed = None
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Random points ``(n_samples, d)``, grouped by component, and their components.

        Without a ``random_state`` the mixture's own is used.

        >>> X, labels = iurs.GaussianMixture.from_parameters([1], [0], [1]).sample(5)
        >>> X.shape
        (5, 1)
        """
        parameters = self._get_parameters()
        size = integer(n_samples, "n_samples", 1, _MAX_SAMPLED_VALUES // parameters.means.shape[1])
        chosen = self.random_state if random_state is None else random_state
        return _sampling.draw(parameters, size, seed(chosen), jobs(self.n_jobs))

    def density_level(self, mass: ArrayLike = 0.95, *, log: bool = False) -> Any:
        """The density above which the share ``mass`` of the mixture lies, or one for each share.

        The share is met to about 0.001. With ``log`` the level is on the scale of
        ``score_samples``, where many columns cannot make it underflow.

        >>> round(iurs.GaussianMixture.from_parameters([1], [0], [1]).density_level(0.95), 3)
        0.058
        """
        shares = floats(mass, "mass")
        if not ((shares > 0) & (shares < 1)).all():
            raise ValueError(f"mass is {mass!r}; give a share between 0 and 1, such as 0.95")
        level = _sampling.log_density_level(self._get_parameters(), shares, jobs(self.n_jobs))
        if not log and (abs(level) > 700).any():
            raise ValueError(f"the level is exp({level}), beyond float64; call with log=True")
        level = level if log else np.exp(level)
        return level if np.ndim(mass) else level.item()

    def marginal(self, columns: int | str | Sequence[int | str]) -> Self:
        """The mixture of some columns alone, given by index or by name.

        >>> mixture = iurs.GaussianMixture.from_parameters([1], [[3, 7]], [[[1, 0.5], [0.5, 2]]])
        >>> mixture.marginal([1]).covariances_
        array([[[2.]]])
        """
        kept = self._columns(columns)
        return self._over(kept, self.weights_, self.means_[:, kept], self._covariances_of(kept))

    def condition(self, columns: int | str | Sequence[int | str], values: ArrayLike) -> Self:
        """The mixture of the other columns, in their order, once ``columns`` have these ``values``.

        >>> mixture = iurs.GaussianMixture.from_parameters([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]])
        >>> given = mixture.condition([0], [2])
        >>> given.means_, given.covariances_
        (array([[1.]]), array([[[0.75]]]))
        """
        known = self._columns(columns)
        rest = [column for column in range(self.means_.shape[1]) if column not in known]
        if not rest:
            raise ValueError("columns names all columns, so none is left; name fewer")
        point = np.full((1, self.means_.shape[1]), np.nan)
        point[0, known] = shaped(values, "values", (len(known),))
        means, covariances = self.means_[:, rest], self._covariances_of(rest)
        if has_matrices(self.covariance_type):
            # With the known columns first, the Cholesky factor holds the regression on them.
            factor, split = np.linalg.cholesky(self._covariances_of(known + rest)), len(known)
            gaps = (point[:, known] - self.means_[:, known])[..., None]
            shifts = factor[..., split:, :split] @ np.linalg.solve(
                factor[..., :split, :split], gaps
            )
            means, left = means + shifts[..., 0], factor[..., split:, split:]
            covariances = left @ left.swapaxes(-1, -2)
        return self._over(rest, self.predict_proba(point)[0], means, covariances)

    def _columns(self, columns: Any) -> list[int]:
        self._check_fitted()
        dim, names = len(self.means_.T), list(getattr(self, "feature_names_in_", ()))

        def index(column: Any) -> int:
            if isinstance(column, str) and names:
                return names.index(choice(column, "columns", names))
            if isinstance(column, bool):
                raise TypeError("columns holds booleans; give indices, as np.flatnonzero does")
            return integer(column, "columns", -dim, dim - 1) % dim

        indices = [index(column) for column in (columns if np.ndim(columns) else [columns])]
        if not indices or len(set(indices)) < len(indices):
            raise ValueError(f"columns is {columns!r}; give at least one, and none twice")
        return indices

    def _variances(self) -> Floats:
        """An array that broadcasts to ``(K, d)``."""
        if has_matrices(self.covariance_type):
            return self.covariances_.diagonal(0, -2, -1)
        return self.covariances_.reshape(len(self.means_), -1)

    def _covariances_of(self, columns: list[int]) -> Floats:
        if self.covariance_type == "spherical":
            return self.covariances_
        kept = self.covariances_[..., columns]
        return kept[..., columns, :] if has_matrices(self.covariance_type) else kept

    def _over(
        self, columns: list[int], weights: Floats, means: Floats, covariances: Floats
    ) -> Self:
        """A mixture like this one, over some of its columns."""
        options = {"random_state": self.random_state, "n_jobs": self.n_jobs}
        mixture = self.from_parameters(weights, means, covariances, self.covariance_type, **options)
        if hasattr(self, "feature_names_in_"):
            mixture.feature_names_in_ = self.feature_names_in_[columns]
        return mixture


def _type_by_shape(shape: tuple[int, ...], count: int, dim: int) -> str:
    if dim == 1 and shape in ((count,), (count, 1)):
        return "full"
    types = [it for it in COVARIANCE_TYPES if _parameters.covariance_shape(it, count, dim) == shape]
    if len(types) > 1:
        raise ValueError(
            f"covariances of shape {shape} may be 'tied' or 'diag'; give covariance_type"
        )
    return types[0] if types else "full"
