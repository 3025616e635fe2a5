"""Figures of shapes and shape models, in 2-D and 3-D."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arguments
from .._arguments import Floats
from .._locate._inputs import resolve_contours
from .._locate._options import Contour
from .._shape import GeneralizedAlignment, ShapeModel
from .._shape._inputs import one_shape, shape_set
from ._style import DATA, INK, MODEL, MUTED, axes, colour, joined, legend_below, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

__all__ = ["aligned_shapes", "landmarks", "mode", "modes", "scores", "variance"]

_STEPS = 8  # of a curve, for each landmark
_FEW = 30  # landmarks, which can be told apart by their numbers
_MOST_GROUPS = 12  # in a legend


def landmarks(
    shape: ArrayLike,
    contours: Iterable[Contour] | None = None,
    *,
    ax: Axes | None = None,
    color: Any = None,
    label: str | None = None,
    smooth: bool = True,
    markers: bool = True,
    numbers: bool = False,
    y_up: bool = False,
) -> Axes:
    """One shape ``(N, dim)``: its landmarks under a quadratic B-spline along each contour.

    By default 2-D landmarks form one contour if they follow an outline; ``contours=[]`` draws none.
    The y axis points down, as in an image, unless ``y_up``.

    >>> ax = iurs.plot.landmarks(iurs.datasets.hand_shapes(1)[0], numbers=True)
    """
    points = one_shape(shape, "shape")
    ax = _shape_axes(ax, points.shape[1], y_up)
    chains, color = _chains(contours, points), DATA if color is None else color
    _draw(ax, points[None], chains, smooth, color=color, label=label and literal(label))
    if markers and chains:
        ax.plot(*points.T, "o", markersize=3, color=color)
    if numbers:
        _number(ax, points)
    return ax


def aligned_shapes(
    shapes: ArrayLike | GeneralizedAlignment | ShapeModel,
    contours: Iterable[Contour] | None = None,
    *,
    ax: Axes | None = None,
    y_up: bool = False,
    first_number: int = 0,
) -> Axes:
    """A set of shapes under their mean: an array ``(M, N, dim)``, an alignment or a model.

    Up to 30 landmarks are numbered, from ``first_number``.

    >>> ax = iurs.plot.aligned_shapes(iurs.generalized_procrustes(iurs.datasets.hand_shapes(20)))
    """
    if isinstance(shapes, ShapeModel):
        members, mean = shapes.aligned_, shapes.mean_
    elif isinstance(shapes, GeneralizedAlignment):
        members, mean = shapes.aligned, shapes.mean
    else:
        members = shape_set(shapes)
        mean = np.ma.masked_invalid(members).mean(axis=0).filled(np.nan)
    ax, chains = _shape_axes(ax, mean.shape[1], y_up), _chains(contours, mean)
    faint: dict[str, Any] = {"alpha": 0.45, "linewidth": 0.6, "markersize": 2.5}
    _draw(ax, members, chains, color=DATA, label=f"{len(members)} shapes", **faint)
    _draw(ax, mean[None], chains, color=MODEL, linewidth=1.5, label="mean", markersize=2.5)
    _mark(ax, mean, chains, MODEL, first_number)
    legend_below(ax)
    return ax


def mode(
    model: ShapeModel,
    index: int = 0,
    contours: Iterable[Contour] | None = None,
    *,
    sigmas: float = 3.0,
    ax: Axes | None = None,
    y_up: bool = False,
    first_number: int = 0,
) -> Axes:
    """Mode number ``index`` at ``±sigmas`` deviations, with the path of each landmark.

    Up to 30 landmarks are numbered, from ``first_number``.

    >>> ax = iurs.plot.mode(iurs.PointDistributionModel().fit(iurs.datasets.hand_shapes(20)))
    """
    sweep = _sweep(model, index, sigmas, 21)
    ax, chains = _shape_axes(ax, sweep.shape[2], y_up), _chains(contours, model.mean_)
    for shape, (label, color) in zip(sweep[::10], _stops(sigmas)):
        _draw(ax, shape[None], chains, color=color, label=label, markersize=2.5)
    for half, color in ((sweep[:11], DATA), (sweep[10:], MODEL)):
        paths = joined(half.swapaxes(0, 1))
        ax.plot(*paths.T, color=MUTED if chains else color, linewidth=0.8, zorder=1)
    _mark(ax, sweep[10], chains, INK, first_number)
    ax.set_title(_mode_name(model, index))
    legend_below(ax)
    return ax


def modes(
    model: ShapeModel,
    n_modes: int = 3,
    contours: Iterable[Contour] | None = None,
    *,
    sigmas: float = 3.0,
    ax: Axes | None = None,
    y_up: bool = False,
) -> Axes:
    """The first modes, a row each, at ``-sigmas``, 0 and ``+sigmas`` deviations.

    3-D shapes are seen along their thinnest direction; ``mode`` draws one in space.

    >>> ax = iurs.plot.modes(iurs.PointDistributionModel().fit(iurs.datasets.hand_shapes(20)))
    """
    count = max(min(_arguments.integer(n_modes, "n_modes", 1), _model(model).n_components_), 1)
    chains, centre = _chains(contours, model.mean_), model.mean_.mean(axis=0)
    grid = np.array([_sweep(model, index, sigmas, 3) for index in range(count)]) - centre
    if len(centre) == 3:
        grid = grid @ np.linalg.svd(model.mean_ - centre, full_matrices=False)[2][:2].T
    cell = (1.1 if chains else 1.5) * np.ptp(grid, axis=(0, 1, 2)) * [1, -1 if y_up else 1]
    ax = _shape_axes(ax, 2, y_up)
    for column, (_, color) in enumerate(_stops(sigmas)):
        places = cell * [[column, row] for row in range(count)]
        shapes = grid[:, column] + places[:, None]
        _draw(ax, shapes, chains, color=color, markersize=2)
        if not chains:
            paths = np.stack([grid[:, 1] + places[:, None], shapes], axis=2).reshape(-1, 2, 2)
            ax.plot(*joined(paths).T, color=color, linewidth=0.8)
    ax.set_xticks(cell[0] * np.arange(3), [label for label, _ in _stops(sigmas)])
    ax.set_yticks(cell[1] * np.arange(count), [_mode_name(model, row) for row in range(count)])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def variance(model: ShapeModel, *, ax: Axes | None = None) -> Axes:
    """The share of the variance in each mode, and its running sum.

    >>> ax = iurs.plot.variance(iurs.PointDistributionModel().fit(iurs.datasets.hand_shapes(20)))
    """
    shares, ax = 100 * _model(model).explained_variance_ratio_, axes(ax)
    numbers = np.arange(1, len(shares) + 1)
    ax.bar(numbers, shares, color=DATA, label="each mode")
    ax.plot(numbers, shares.cumsum(), "o-", markersize=4, color=MODEL, label="running sum")
    ax.set(xlabel="mode", ylabel="share of the variance (%)", ylim=(0, 102))
    ax.locator_params(axis="x", integer=True)
    legend_below(ax)
    return ax


def scores(
    model: ShapeModel,
    groups: Iterable[object] | None = None,
    *,
    modes: Sequence[int] = (0, 1),
    shapes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The parameters of the training shapes, or of ``shapes``, in two or three modes.

    ``groups`` has a label for each shape. Over 12 distinct numbers are shown on a colour scale.

    >>> pdm = iurs.PointDistributionModel(3).fit(iurs.datasets.hand_shapes(20))
    >>> ax = iurs.plot.scores(pdm, ["left"] * 10 + ["right"] * 10)
    """
    indices = [_mode_index(model, index, "an entry of modes") for index in modes]
    if len(indices) not in (2, 3):
        raise ValueError(f"modes is {modes!r}; give two or three mode numbers")
    values = (model.scores_ if shapes is None else model.transform(shape_set(shapes)))[:, indices]
    labels = [""] * len(values) if groups is None else list(groups)
    if len(labels) != len(values):
        raise ValueError(f"groups has {len(labels)} labels for {len(values)} shapes; give one each")
    ax, names = axes(ax, len(indices)), np.array([str(label) for label in labels])
    ax.set(**{f"{axis}label": _mode_name(model, index) for axis, index in zip("xyz", indices)})
    distinct = list(dict.fromkeys(names.tolist()))
    if len(distinct) > _MOST_GROUPS and all(isinstance(label, Real) for label in labels):
        dots = ax.scatter(*values.T, c=np.array(labels, float))  # type: ignore[misc]
        ax.figure.colorbar(dots, ax=ax)
        return ax
    for number, name in enumerate(distinct):
        style: dict[str, Any] = {"color": colour(number), "marker": "o^sD"[number % 4]}
        label = literal(name) if number < _MOST_GROUPS else None
        ax.plot(*values[names == name].T, linestyle="", markersize=5, label=label, **style)
    if groups is not None:
        cut = f"the first {_MOST_GROUPS} of {len(distinct)} groups"
        legend_below(ax, cut if len(distinct) > _MOST_GROUPS else None)
    return ax


def spline(points: Floats, closed: bool) -> Floats:
    """The quadratic B-spline of control points ``(..., n, dim)``. An open one meets its ends."""
    first, last = points[..., :1, :], points[..., -1:, :]
    padded = np.concatenate([last, points, first] if closed else [first, points, last], axis=-2)
    t = np.linspace(0, 1, _STEPS + 1)[:, None]
    before, at, after = padded[..., :-2, None, :], points[..., None, :], padded[..., 2:, None, :]
    pieces = at + (1 - t) ** 2 / 2 * (before - at) + t**2 / 2 * (after - at)
    return pieces.reshape(*points.shape[:-2], -1, points.shape[-1])


def _draw(
    ax: Axes, shapes: Floats, chains: tuple[Contour, ...], smooth: bool = True, **style: Any
) -> None:
    """All the shapes as one artist: their contours, or their landmarks if there is no contour."""
    if not chains:
        ax.plot(*joined(shapes).T, "o", **{"markersize": 3, **style})
        return
    curves = []
    for chain in chains:
        ring = chain.indices + chain.indices[:1] if chain.closed else chain.indices
        curve = spline(shapes[:, chain.indices], chain.closed) if smooth else shapes[:, ring]
        curves.append(joined(curve))
    ax.plot(*np.concatenate(curves).T, **style)


def _mark(ax: Axes, shape: Floats, chains: tuple[Contour, ...], color: str, first: int) -> None:
    """Dots on the landmarks of a contour, and numbers if the landmarks are few."""
    if chains:
        ax.plot(*shape.T, "o", markersize=2, color=color)
    if len(shape) <= _FEW:
        _number(ax, shape, _arguments.integer(first, "first_number"))


def _number(ax: Axes, shape: Floats, first: int = 0) -> None:
    for index, point in enumerate(shape, first):
        if np.isfinite(point).all():
            ax.text(*point, f"  {index}", fontsize=7, color=INK, va="bottom")  # type: ignore[call-arg]


def _chains(contours: Iterable[Contour] | None, shape: Floats) -> tuple[Contour, ...]:
    if contours is None and not _is_outline(shape):
        return ()
    chains = resolve_contours(contours, shape)
    if (highest := max((max(chain.indices) for chain in chains), default=-1)) >= len(shape):
        raise ValueError(
            f"contours name landmark {highest}, but there are {len(shape)}; count from 0"
        )
    return chains


def _is_outline(shape: Floats) -> bool:
    """Whether 2-D landmarks, in their order, take short steps along a line that never crosses."""
    if shape.shape[1] == 3 or np.isfinite(shape).all(axis=1).sum() < 2:
        return False
    points = shape[np.isfinite(shape).all(axis=1)]
    steps = np.diff(points @ [1, 1j])
    if np.quantile(abs(steps), 0.9) > 0.25 * np.linalg.norm(np.ptp(points, axis=0)):
        return False
    corners = points[:: -(-len(points) // 500)] @ [1, 1j]
    sides = ((corners - corners[:-1, None]) * np.diff(corners).conj()[:, None]).imag
    sides = np.sign(sides) * (abs(sides) > 1e-9 * abs(steps).max() ** 2)
    straddles = sides[:, :-1] * sides[:, 1:] < 0  # step j has an end on each side of step i
    return not (straddles & straddles.T).any()


def _shape_axes(ax: Axes | None, dim: int, y_up: bool) -> Axes:
    ax = axes(ax, dim)
    if dim == 2 and not ax.images:
        ax.yaxis.set_inverted(not y_up)
    if dim == 3:
        ax.locator_params(nbins=4)
    ax.set_aspect("equal")
    return ax


def _model(model: ShapeModel) -> ShapeModel:
    if not isinstance(model, ShapeModel):
        raise TypeError(f"model is {model!r}; give a fitted shape model")
    return model


def _mode_index(model: ShapeModel, index: int, name: str) -> int:
    if _arguments.integer(index, name) >= (count := _model(model).n_components_):
        raise ValueError(f"{name} is {index}, but the model has {count} modes; count from 0")
    return index


def _sweep(model: ShapeModel, index: int, sigmas: float, steps: int) -> Floats:
    """The shapes along one mode, from ``-sigmas`` to ``+sigmas`` deviations."""
    b = np.zeros((steps, _mode_index(model, index, "index") + 1))
    reach = _arguments.number(sigmas, "sigmas") * np.sqrt(model.explained_variance_[index])
    b[:, index] = np.linspace(-reach, reach, steps)
    return model.inverse_transform(b)


def _stops(sigmas: float) -> list[tuple[str, str]]:
    return [(f"−{sigmas:g}σ", DATA), ("mean", INK), (f"+{sigmas:g}σ", MODEL)]


def _mode_name(model: ShapeModel, index: int) -> str:
    return f"mode {index + 1} ({model.explained_variance_ratio_[index]:.1%})"
