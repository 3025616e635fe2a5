"""Figures of Gaussian mixtures."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import number
from .._mixture._data import matrix
from .._mixture._parameters import shaped
from ._style import DATA, INK, MODEL, MUTED, axes, colour, literal

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike, NDArray

    from .._arguments import Floats
    from .._mixture import GaussianMixture

__all__ = ["mixture_histogram", "mixture_regions", "mixture_selection"]

_MAX_POINTS = 20_000
_MAX_BINS = 256
_MAX_LEGEND = 7


def mixture_histogram(
    model: GaussianMixture,
    X: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    column: int | str = 0,
    bins: int | Sequence[float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The histogram of one column of ``X`` ``(N, d)``, under the components and their sum.

    >>> X = iurs.datasets.mixture_1d(random_state=0)
    >>> ax = iurs.plot.mixture_histogram(iurs.GaussianMixture(3).fit(X), X)
    """
    marginal = model.marginal([column])
    means, deviations = marginal.means_[:, 0], np.sqrt(_covariances(marginal)[:, 0, 0])
    ax = axes(ax)
    if X is not None:
        values = _columns(model, X, [column])[:, 0]
        seen = ~np.isnan(values)
        weights = (
            None
            if sample_weight is None
            else shaped(sample_weight, "sample_weight", seen.shape)[seen]
        )
        edges = _edges(values[seen]) if bins is None else bins
        heights, edges = np.histogram(values[seen], edges, weights=weights, density=True)
        ax.stairs(heights, edges, fill=True, color=MUTED, alpha=0.6, label="data")
        # The legend keeps clear of lines, but not of filled areas.
        ax.plot(edges[1:], heights, alpha=0)
        ax.set_xlim(edges[0] - 0.05 * np.ptp(edges), edges[-1] + 0.05 * np.ptp(edges))
    grid = _grid(means, deviations, 4, 400)
    total = np.exp(marginal.score_samples(grid[:, None]))
    for k, density in enumerate(total * marginal.predict_proba(grid[:, None]).T):
        label = f"component {k}" if len(means) <= _MAX_LEGEND else None
        ax.plot(grid, density, color=colour(k), linewidth=1.5, label=label)
    ax.plot(grid, total, color=INK, linewidth=1.2, linestyle="--", label="mixture")
    ax.set(xlabel=_name(model, column), ylabel="density", ylim=(0, None))
    ax.legend(frameon=False)
    return ax


def mixture_regions(
    model: GaussianMixture,
    X: ArrayLike | None = None,
    *,
    mass: float = 0.95,
    columns: Sequence[int | str] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """In two columns, the smallest regions that hold ``mass`` of each component and of the mixture.

    The rows of ``X`` ``(N, d)`` are coloured by component, or crossed if they lie outside.

    >>> X = iurs.datasets.mixture_2d(random_state=0)
    >>> ax = iurs.plot.mixture_regions(iurs.GaussianMixture(2).fit(X), X)
    """
    model._check_fitted()
    if len(columns) != 2 or model.means_.shape[1] < 2:
        raise ValueError(
            f"columns is {columns!r}, of a mixture of {model.means_.shape[1]}; give two columns, "
            "or draw one with mixture_histogram"
        )
    marginal = model.marginal(columns)
    level = marginal.density_level(number(mass, "mass"), log=True)
    ax = axes(ax)
    if X is not None:
        rows = matrix(X)
        step = max(1, math.ceil(len(rows) / _MAX_POINTS))
        points, labels = _columns(model, X, columns)[::step], model.predict(rows[::step])
        inside = marginal.score_samples(points) >= level
        size = np.clip(150 / math.sqrt(len(points) + 1), 2, 8)
        for k in np.unique(labels[inside]):
            own = points[inside & (labels == k)]
            ax.plot(*own.T, ".", color=colour(k), markersize=size, markeredgewidth=0, alpha=0.55)
        ax.plot(
            *points[~inside].T, "x", color=INK, markersize=3.5, markeredgewidth=0.7, label="outside"
        )

    covariances, radius = _covariances(marginal), math.sqrt(-2 * math.log1p(-mass))
    angles = np.linspace(0, 2 * np.pi, 181)
    circle = radius * np.array([np.cos(angles), np.sin(angles)])
    for k, (mean, factor) in enumerate(zip(marginal.means_, np.linalg.cholesky(covariances))):
        label = f"{100 * mass:g}% of component {k}" if len(covariances) <= _MAX_LEGEND else None
        ax.plot(*(factor @ circle + mean[:, None]), color=colour(k), linewidth=1.5, label=label)

    deviations = np.sqrt(covariances.diagonal(0, 1, 2))
    x, y = (_grid(*it, radius + 1.5, 240) for it in zip(marginal.means_.T, deviations.T))
    heights = marginal.score_samples(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
    ax.plot(
        *_outline(x, y, heights, level).T,
        "--",
        color=INK,
        linewidth=1.2,
        label=f"{100 * mass:g}% of the mixture",
    )
    ax.set(xlabel=_name(model, columns[0]), ylabel=_name(model, columns[1]))
    ax.legend(frameon=False, fontsize="small")
    return ax


def mixture_selection(model: GaussianMixture, *, ax: Axes | None = None) -> Axes:
    """The criterion for each number of components that was tried, with the choice ringed.

    >>> X = iurs.datasets.mixture_1d(random_state=0)
    >>> ax = iurs.plot.mixture_selection(iurs.GaussianMixture("auto").fit(X))
    """
    from matplotlib.ticker import MaxNLocator

    model._check_fitted()
    selection = getattr(model, "selection_", None)
    if selection is None:
        raise ValueError("model chose no count; fit it with n_components='auto' or a range")
    counts, scores, flawed = selection.n_components, selection.scores, selection.degenerate
    ax = axes(ax)
    ax.plot(counts[~flawed], scores[~flawed], "o-", color=DATA, markersize=5)
    if flawed.any():
        ax.plot(counts[flawed], scores[flawed], "x", color=INK, label="degenerate")
    chosen = scores[counts == selection.best]
    ring: dict[str, Any] = {
        "color": MODEL,
        "markersize": 13,
        "fillstyle": "none",
        "markeredgewidth": 1.8,
    }
    ax.plot([selection.best], chosen, "o", label=f"chosen: {selection.best}", **ring)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="components", ylabel=f"{selection.criterion.upper()} (lower is better)")
    ax.legend(markerscale=0.7)
    return ax


def _columns(model: GaussianMixture, X: ArrayLike, columns: Sequence[int | str]) -> Floats:
    model._read(X, None, model.means_.shape[1])
    return matrix(X)[:, model._columns(columns)].astype(float, copy=False)


def _name(model: GaussianMixture, column: int | str) -> str:
    index = model._columns(column)[0]
    if hasattr(model, "feature_names_in_"):
        return literal(model.feature_names_in_[index])
    return "value" if model.means_.shape[1] == 1 else f"column {index}"


def _covariances(model: GaussianMixture) -> Floats:
    """``(K, d, d)``, for every covariance type."""
    count, dim = model.means_.shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(model.covariances_, (count, dim, dim))
    return model.covariances_.reshape(count, -1, 1) * np.eye(dim)


def _grid(means: Floats, deviations: Floats, reach: float, size: int) -> Floats:
    """Places along one axis, which are dense also where a component is narrow."""
    around = means[:, None] + deviations[:, None] * np.linspace(
        -reach, reach, max(9, size // len(means))
    )
    return np.union1d(around, np.linspace(around.min(), around.max(), size))


def _edges(values: Floats) -> NDArray[Any]:
    """Bin edges. Values on a coarse grid get a bin each, as other bins would show a false comb."""
    levels = np.unique(values)
    if len(levels) > 1:
        step = np.diff(levels).min()
        steps = (levels - levels[0]) / step
        if steps[-1] < _MAX_BINS and np.allclose(steps, steps.round()):
            return np.asarray(levels[0] + step * (np.arange(round(steps[-1]) + 2) - 0.5))
    return np.histogram_bin_edges(values, min(120, math.ceil(2 * len(values) ** 0.5) + 1))


def _outline(x: Floats, y: Floats, heights: Floats, level: float) -> Floats:
    """The contour at ``level``, as one line with NaN between its parts."""
    from contourpy import contour_generator

    parts: Any = contour_generator(x, y, heights.reshape(len(y), len(x))).lines(level)
    return np.concatenate([np.empty((0, 2)), *(np.r_[part, [[np.nan] * 2]] for part in parts)])
