"""What the shape models share, and the linear one."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _arguments
from .._arguments import Floats, Seed
from .._core import shape as core
from .._errors import DataWarning, NotFittedError, warn
from .._storage import Saveable
from ._alignment import Weights, align, convention, resolve_weights, warn_of_mirrors
from ._evaluation import ModelQuality, quality
from ._fitted import Fitted
from ._inputs import deviations, gaps_of, shape_or_set, shape_set
from ._joints import without_members
from ._missing import POSTERIOR_MODES, fill_training_set, modes_above_noise, unseen_variance
from ._parts import Link, Parts, principal_parts
from ._posterior import Posterior

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MAX_SAMPLED_VALUES = 10**9
# A new shape that seems mirrored is compared with this many training shapes at most.
WITNESSES = 30


class ShapeModel(Saveable):
    """The base of ``PointDistributionModel``, ``PolynomialPDM`` and ``PolarPDM``.

    A shape is a pose of the model's shape for the parameters ``b``. The methods take one shape
    ``(N, dim)`` or a set ``(M, N, dim)``, in which NaN marks a missing landmark.

    Parameters
    ----------
    n_components
        An int keeps that many modes; a float, the fewest that hold that share of the variance;
        None, all.
    weights, scale, projection, frame
        How the shapes are aligned, as in ``generalized_procrustes``.

    The fitted arrays are read-only.

    Attributes
    ----------
    mean_ : (N, dim)
        The shape at ``b = 0``.
    components_ : (K, N, dim)
        The orthonormal modes, with the largest variance first.
    explained_variance_, explained_variance_ratio_ : (K,)
        The variance of each parameter (divisor ``M - 1``), and its share of ``total_variance_``.
    n_components_
        K. It is 0 if the shapes do not vary.
    aligned_ : (M, N, dim), scores_ : (M, K)
        The training shapes, with their gaps filled, and their parameters.
    weights_ : (N,) or None
        The weights of the alignment.
    converged_
        Whether the alignment, and the filling of gaps, came to rest.

    >>> isinstance(iurs.PolynomialPDM(1), iurs.ShapeModel)
    True
    """

    __module__ = "iurs"

    def __init__(
        self,
        n_components: float | None = 0.95,
        *,
        weights: Weights = None,
        scale: bool = True,
        projection: str = "tangent",
        frame: str = "first",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components, self.weights, self.scale = n_components, weights, scale
        self.projection, self.frame, self.n_jobs, self.verbose = projection, frame, n_jobs, verbose

    def fit(self, shapes: ArrayLike) -> Self:
        """Align the shapes ``(M, N, dim)`` and learn their modes.

        >>> iurs.PointDistributionModel(4).fit(iurs.datasets.hand_shapes(30)).components_.shape
        (4, 57, 2)
        """
        shapes, jobs = shape_set(shapes), self._jobs()
        keep, rule = self._keep(shapes), convention(self.scale, self.projection)
        links, settled = self._links(shapes), True
        weights = without_members(
            resolve_weights(self.weights, shapes, jobs), links, shapes.shape[1]
        )
        gaps = gaps_of(shapes) if np.isnan(shapes.min(initial=0)) else None
        if gaps is not None:
            shapes, settled = fill_training_set(shapes, bool(self.scale), jobs)
        found = align(shapes, weights, rule, self.frame, jobs, self.verbose)
        unseen = 0.0 if gaps is None else unseen_variance(found.aligned, gaps, self.scale, jobs)
        parts, total = self._learn(found.aligned, keep, links, unseen)
        if isinstance(keep, int) and len(parts.variances) < keep:
            warn(
                f"n_components is {keep}, but the shapes vary in only {len(parts.variances)} "
                "ways; the model has that many modes",
                DataWarning,
            )
        converged = found.converged and settled
        self._fitted = Fitted(parts, total, found.aligned, found.mean, weights, rule, converged)
        self._cache: dict[str, Any] = {}
        return self

    def transform(self, shapes: ArrayLike) -> Floats:
        """The parameters, ``(K,)`` or ``(M, K)``: each shape is aligned and then projected.

        >>> hands = iurs.datasets.hand_shapes(30)
        >>> pdm = iurs.PointDistributionModel(4).fit(hands)
        >>> np.allclose(pdm.transform(hands), pdm.scores_)
        True
        """
        (shapes, single), fitted = shape_or_set(shapes, "shapes"), self._trained()
        alignment = fitted.reference, fitted.weights, fitted.rule
        scores = core.transform(fitted.parts, self._whole(shapes), *alignment, self._jobs())
        return scores[0] if single else scores

    def fit_transform(self, shapes: ArrayLike) -> Floats:
        """``fit``, and then the parameters ``(M, K)`` of the training shapes.

        >>> iurs.PointDistributionModel(2).fit_transform(iurs.datasets.hand_shapes(30)).shape
        (30, 2)
        """
        return self.fit(shapes).scores_

    def inverse_transform(self, b: ArrayLike) -> Floats:
        """The shapes of parameters ``(K,)`` or ``(M, K)``, in the frame of ``mean_``.

        With fewer than K parameters, the last ones are 0.

        >>> pdm = iurs.PointDistributionModel(2).fit(iurs.datasets.hand_shapes(30))
        >>> np.array_equal(pdm.inverse_transform([0, 0]), pdm.mean_)
        True
        """
        rows = _arguments.floats(b, "b")
        if rows.ndim not in (1, 2):
            raise ValueError(f"b has shape {rows.shape}; give (K,) or (M, K) parameters")
        shapes = core.generate(
            self._trained().parts, rows if rows.ndim == 2 else rows[None], self._jobs()
        )
        return shapes[0] if rows.ndim == 1 else shapes

    def reconstruct(self, shapes: ArrayLike, limit: float | None = 3.0) -> Floats:
        """The nearest shapes with every ``|b_i| <= limit * σ_i``, each in its input's own frame.

        >>> hands = iurs.datasets.hand_shapes(30)
        >>> iurs.PointDistributionModel().fit(hands).reconstruct(hands[0]).shape
        (57, 2)
        """
        (shapes, single), parts = shape_or_set(shapes, "shapes"), self._trained().parts
        nearest = core.reconstruct(parts, self._whole(shapes), deviations(limit), self._jobs())
        return nearest[0] if single else nearest

    def sample(self, n: int = 1, *, limit: float | None = 3.0, random_state: Seed = None) -> Floats:
        """Random shapes ``(n, N, dim)``, from normal parameters clipped at ``limit`` deviations.

        >>> iurs.PointDistributionModel().fit(iurs.datasets.hand_shapes(30)).sample(5).shape
        (5, 57, 2)
        """
        normal, parts = self._normal(n, "n", limit, random_state), self._trained().parts
        return core.generate(parts, normal * np.sqrt(parts.variances), self._jobs())

    def mahalanobis(self, shapes: ArrayLike) -> Any:
        """How unusual each shape is within the modes, ``sqrt(Σ b_i² / λ_i)``: a float or ``(M,)``.

        >>> pdm = iurs.PointDistributionModel().fit(iurs.datasets.hand_shapes(30))
        >>> round(float(pdm.mahalanobis(pdm.mean_)), 6)
        0.0
        """
        return np.sqrt(self.transform(shapes) ** 2 @ (1 / self.explained_variance_))

    def complete(
        self, partial: ArrayLike, *, return_std: bool = False, return_cov: bool = False
    ) -> Any:
        """The shapes, in their own frames, with each NaN landmark at its most probable place.

        The prior has all the modes of the training shapes, also those that ``n_components`` drops.
        ``return_std`` adds the standard deviation of each coordinate, ``(..., N, dim)``, and
        ``return_cov`` the covariance of each landmark, ``(..., N, dim, dim)``. Both are 0 for a
        landmark that was given, and are checked by hiding the same landmarks in training shapes.

        >>> hands = iurs.datasets.hand_shapes(30, random_state=0)
        >>> pdm, partial = iurs.PointDistributionModel().fit(hands[1:]), hands[0].copy()
        >>> partial[20] = np.nan
        >>> filled, std = pdm.complete(partial, return_std=True)
        >>> bool((abs(filled - hands[0]) <= 4 * std).all())
        True
        """
        shapes, single = shape_or_set(partial, "partial")
        uncertain = bool(return_std or return_cov)
        posterior, jobs = self._posterior(), self._jobs()
        if uncertain:
            filled, covariances = posterior.checked_covariances(shapes, jobs)
            results = [filled]
            results += [np.sqrt(covariances.diagonal(axis1=2, axis2=3))] if return_std else []
            results += [covariances] if return_cov else []
        else:
            results = [posterior.fill(shapes, jobs)]
        self._survey(shapes, "partial")
        results = [result[0] for result in results] if single else results
        return tuple(results) if uncertain else results[0]

    def evaluate(self, *, n_samples: int = 1000, random_state: Seed = 0) -> ModelQuality:
        """Compactness, generalisation and specificity, for 1 to K modes.

        >>> pdm = iurs.PointDistributionModel(3).fit(iurs.datasets.hand_shapes(20))
        >>> np.allclose(pdm.evaluate().compactness, pdm.explained_variance_ratio_.cumsum())
        True
        """
        count = _arguments.integer(n_samples, "n_samples", 1)
        normal = self._normal(count, "n_samples", 3.0, random_state)
        return quality(self.aligned_, self._nested, normal, self._jobs())

    @property
    def mean_(self) -> Floats:
        return _read_only(self._trained().parts.mean)

    @property
    def components_(self) -> Floats:
        return _read_only(self._trained().parts.modes)

    @property
    def explained_variance_(self) -> Floats:
        return _read_only(self._trained().parts.variances)

    @property
    def explained_variance_ratio_(self) -> Floats:
        return self.explained_variance_ / self.total_variance_

    @property
    def total_variance_(self) -> float:
        return self._trained().total_variance

    @property
    def n_components_(self) -> int:
        return len(self.explained_variance_)

    @property
    def aligned_(self) -> Floats:
        return _read_only(self._trained().aligned)

    @property
    def scores_(self) -> Floats:
        return core.project(self._trained().parts, self.aligned_, self._jobs())

    @property
    def weights_(self) -> Floats | None:
        weights = self._trained().weights
        return None if weights is None else _read_only(weights)

    @property
    def converged_(self) -> bool:
        return self._trained().converged

    def __repr__(self) -> str:
        if not hasattr(self, "_fitted"):
            return f"{type(self).__name__}(n_components={self.n_components!r})"
        return (
            f"{type(self).__name__}({self.n_components_} modes of {len(self.mean_)} landmarks, "
            f"from {len(self.aligned_)} shapes)"
        )

    # What the kinds of model change.

    def _links(self, shapes: Floats) -> tuple[Link, ...]:
        """The members of joints."""
        return ()

    def _learn(
        self, aligned: Floats, keep: float, links: tuple[Link, ...], unseen: float = 0.0
    ) -> tuple[Parts, float]:
        """The model of aligned shapes, and their total variance, of which gaps hide ``unseen``."""
        if not unseen:
            return principal_parts(aligned, keep, bool(self.scale), self._jobs(), links)
        parts, total = principal_parts(aligned, 1.0, bool(self.scale), self._jobs(), links)
        parts, total = parts.widened(unseen), total + unseen
        if isinstance(keep, float):
            keep = int(np.searchsorted(parts.variances.cumsum(), keep * total)) + 1
        return parts.first(keep), total

    def _nested(self, aligned: Floats) -> list[Parts]:
        """The models of other aligned shapes with 1 to K modes."""
        parts, _ = self._learn(aligned, self.n_components_, self._fitted.parts.links)
        return [parts.first(count + 1) for count in range(self.n_components_)]

    def _all_modes(self, aligned: Floats) -> tuple[Parts, Floats, float]:
        """The model with every useful mode, the shapes' scores, and the variance left over."""
        parts, total = self._learn(aligned, POSTERIOR_MODES, self._fitted.parts.links)
        parts = parts.first(modes_above_noise(parts, total, len(aligned)))
        scores = core.project(parts, aligned, self._jobs())
        return parts, scores, max(total - parts.variances.sum(), 0.0)

    def _options(self) -> dict[str, Any]:
        """The constructor's arguments that a file keeps."""
        numeric = not (self.weights is None or isinstance(self.weights, str))
        return {
            "n_components": self.n_components,
            "weights": _arguments.floats(self.weights, "weights") if numeric else self.weights,  # type: ignore[arg-type]
            "scale": bool(self.scale),
            "projection": self.projection,
            "frame": self.frame,
        }

    # Plumbing.

    def _trained(self) -> Fitted:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(
                f"this {type(self).__name__} is not fitted; call fit(shapes) first"
            ) from None

    def _trained_cache(self) -> dict[str, Any]:
        """What was derived from the fitted state, and lasts as long."""
        self._trained()
        return self._cache

    def _posterior(self) -> Posterior:
        if "posterior" not in self._trained_cache():
            self._cache["posterior"] = Posterior(self.aligned_, self._all_modes)
        return self._cache["posterior"]  # type: ignore[no-any-return]

    def _survey(self, shapes: Floats, name: str) -> bool:
        """Whether new shapes have gaps. It warns of those that mirror most of the training set."""
        fitted = self._trained()
        has_gaps, suspects = core.survey(shapes, fitted.reference, self._jobs())
        if suspects:
            witnesses = fitted.aligned[:: -(-len(fitted.aligned) // WITNESSES)].copy()
            votes = {index: core.survey(witnesses, shapes[index], 1)[1] for index in suspects}
            warn_of_mirrors(name, [k for k in suspects if len(votes[k]) > 0.75 * len(witnesses)])
        return has_gaps

    def _whole(self, shapes: Floats) -> Floats:
        has_gaps = self._survey(shapes, "shapes")
        return self._posterior().fill(shapes, self._jobs()) if has_gaps else shapes

    def _jobs(self) -> int | None:
        return _arguments.jobs(self.n_jobs)

    def _keep(self, shapes: Floats) -> float:
        """``n_components`` as the core takes it: an int is a count and a float is a share."""
        wanted = 1.0 if self.n_components is None else self.n_components
        if type(wanted) is not float and isinstance(wanted, Integral):
            count, landmarks, dim = shapes.shape
            most = max(min(count - 1, landmarks * dim), 0)
            if not 0 <= wanted <= most:
                raise ValueError(
                    f"n_components is {wanted}, but {count} shapes of {landmarks} landmarks have "
                    f"0 to {most} modes; give fewer, or a share such as 0.95"
                )
            return int(wanted)
        share = _arguments.number(wanted, "n_components")
        if not 0 < share <= 1:
            raise ValueError(f"n_components is {share}; give an int, or a share above 0 up to 1")
        return share

    def _normal(self, count: int, name: str, limit: float | None, random_state: Seed) -> Floats:
        parts = self._trained().parts
        count = _arguments.integer(count, name, 0, MAX_SAMPLED_VALUES // parts.mean.size)
        seed = _arguments.seed(random_state)
        return core.normal((count, len(parts.variances)), deviations(limit), seed)

    def _state(self) -> dict[str, Any]:
        return {"options": self._options(), **self._trained().to_state()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["options"])
        model._fitted, model._cache = Fitted.from_state(state), {}
        return model


class PointDistributionModel(ShapeModel):
    """The linear shape model (Cootes and Taylor, 1992): a shape is ``pose(mean + Σ b_i mode_i)``.

    The modes are the principal components of the aligned shapes. See ``ShapeModel`` for the
    arguments, attributes and methods.

    >>> pdm = iurs.PointDistributionModel(3).fit(iurs.datasets.hand_shapes(40, random_state=0))
    >>> pdm
    PointDistributionModel(3 modes of 57 landmarks, from 40 shapes)
    """

    __module__ = "iurs"


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.setflags(write=False)
    return view
