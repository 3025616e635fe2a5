"""Figures of RANSAC's results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import models
from .._arguments import Floats, points
from ._style import DATA, INK, MODEL, MUTED, axes, colour, joined, legend_below

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from .._ransac import RansacResult, Structures
    from .._ransac._model import Data

__all__ = ["ransac", "structures"]

MOST_POINTS = 20_000
"""Larger data are thinned evenly, as more points show no more."""

AnyModel = models.Model[Any] | models.Custom


def ransac(
    data: Data, model: AnyModel, result: RansacResult[Any], *, ax: Axes | None = None
) -> Axes:
    """Draw inliers and outliers with the fitted model.

    Curves and surfaces are drawn through the points. A match is a line from its first point to
    its second, or to where the pose projects it. A regression on several features is drawn as
    predicted against observed. For a custom model, it draws the rows as points, or two arrays of
    points as matches. 3-D data need 3-D axes.

    >>> points, line = iurs.datasets.line(0.5, random_state=0), iurs.models.Line()
    >>> ax = iurs.plot.ransac(points, line, iurs.ransac(points, line, 3))
    """
    return _draw(
        data, model, [result.parameters], result.inliers - 1, [(DATA, MODEL, "inliers")], ax
    )


def structures(
    data: Data, model: AnyModel, result: Structures[Any], *, ax: Axes | None = None
) -> Axes:
    """Draw each structure that `iurs.ransac_multi` found in a colour of its own, as `ransac` does.

    >>> points, line = iurs.datasets.line(0.5, random_state=0), iurs.models.Line()
    >>> ax = iurs.plot.structures(points, line, iurs.ransac_multi(points, line, 3))
    """
    styles = [(colour(k), INK, f"model {k}") for k in range(len(result.models))]
    return _draw(data, model, result.models, result.labels, styles, ax)


def _draw(
    data: Any,
    model: AnyModel,
    fits: list[Any],
    labels: NDArray[Any],
    styles: list[tuple[str, str, str]],
    ax: Axes | None,
) -> Axes:
    starts, ends = _places(data, model, fits, labels)
    if len(starts) != len(labels):
        raise ValueError(f"data has {len(starts)} rows, but the result has {len(labels)}")
    ax = axes(ax, starts.shape[1])
    shown = np.arange(len(labels)) % -(-len(labels) // MOST_POINTS or 1) == 0
    size = float(np.clip(100 / (shown.sum() + 1) ** 0.5, 1, 5))
    for label, (fill, _, name) in enumerate([(MUTED, "", "outliers"), *styles], -1):
        rows = shown & (labels == label)
        if ends is not None:
            lines = joined(np.stack([starts[rows], ends[rows]], axis=1))
            ax.plot(*lines.T, color=fill, linewidth=0.6, alpha=0.25 if label < 0 else 0.8)
        name = f"{name} ({np.count_nonzero(labels == label)})"
        ax.plot(*starts[rows].T, "o", color=fill, markersize=size, markeredgewidth=0, label=name)
    ax.autoscale_view()
    for label, (parameters, (_, stroke, _)) in enumerate(zip(fits, styles)):
        if (own := starts[labels == label]).size and (curves := _curves(parameters, own)):
            ax.plot(*joined(curves).T, color=stroke, linewidth=1.6 if ax.name != "3d" else 0.7)
    if isinstance(model, models.Linear):
        several = len(fits) > 0 and len(fits[0].coef) > 1
        ax.set(xlabel="predicted y" if several else "x", ylabel="y")
    elif not isinstance(model, models.Custom):
        ax.set_aspect("equal")
    if ends is not None and starts.shape[1] == 2:
        ax.yaxis.set_inverted(True)
    legend_below(ax, markerscale=5 / size)
    return ax


def _places(
    data: Any, model: AnyModel, fits: list[Any], labels: NDArray[Any]
) -> tuple[Floats, Floats | None]:
    """Where each row is drawn, and where its line ends if it has one."""
    if isinstance(model, models.Custom):
        parts = data if isinstance(data, tuple) else (data,)
        table = points(np.column_stack(parts), "data")
        if len(parts) == 2 and table.shape[1] in (4, 6):
            return table[:, : table.shape[1] // 2], table[:, table.shape[1] // 2 :]
        return np.c_[np.arange(len(table)), table] if table.shape[1] == 1 else table[:, :3], None
    first, second = model._arrays(data)
    if second is None or isinstance(model, models.Cylinder):
        return first, None
    if isinstance(model, models.Linear):
        x = first[:, :1].copy()
        for label, fit in enumerate(fits if first.shape[1] > 1 else []):
            rows = np.maximum(labels, 0) == label
            x[rows, 0] = first[rows] @ fit.coef + fit.intercept
        return np.c_[x, second], None
    if isinstance(model, models.AbsolutePose):
        projected = second.copy()
        for label, pose in enumerate(fits):
            seen = (first[labels == label] @ pose.rotation.T + pose.translation) @ model.K.T
            projected[labels == label] = seen[:, :2] / seen[:, 2:]
        return second, projected
    return first, second


def _curves(fit: Any, inliers: Floats) -> list[Floats]:
    """Lines that show a model where its inliers are."""
    turn = np.linspace(0, 2 * np.pi, 121)
    ring = np.c_[np.cos(turn), np.sin(turn)]
    match fit:
        case models.LinearParameters(coef, intercept):
            x = np.array([inliers[:, 0].min(), inliers[:, 0].max()])
            return [np.c_[x, coef * x + intercept if len(coef) == 1 else x]]
        case models.LineParameters(point, direction):
            return [point + np.outer(_spread(inliers - point, direction, 2), direction)]
        case models.PlaneParameters(normal, offset):
            centre = inliers.mean(axis=0) - (normal @ inliers.mean(axis=0) + offset) * normal
            within = _across(normal)
            within = np.linalg.eigh(within @ np.cov(inliers.T, ddof=0) @ within.T)[1].T @ within
            steps = np.meshgrid(*(_spread(inliers - centre, axis, 3) for axis in within))
            grid = centre + np.stack(steps, axis=-1) @ within
            return [*grid, *grid.swapaxes(0, 1)]
        case models.SphereParameters(center, radius):
            planes = [np.eye(2)] if len(center) == 2 else [_across(axis) for axis in np.eye(3)]
            return [center + radius * ring @ plane for plane in planes]
        case models.EllipseParameters(center, half_axes, angle):
            cosine, sine = np.cos(angle), np.sin(angle)
            return [center + ring * half_axes @ [[cosine, sine], [-sine, cosine]]]
        case models.CylinderParameters(point, direction, radius):
            rim = point + radius * ring @ _across(direction)
            rims = rim + _spread(inliers - point, direction, 4)[:, None, None] * direction
            return [*rims, *rims.swapaxes(0, 1)[::15]]
    return []


def _spread(offsets: Floats, axis: Floats, count: int) -> Floats:
    """Evenly spaced distances along an axis that cover the points, bar a few strays."""
    low, high = np.percentile(offsets @ axis, [3, 97])
    margin = 0.04 * (high - low)
    return np.linspace(low - margin, high + margin, count, dtype=np.float64)


def _across(axis: Floats) -> Floats:
    """Two unit vectors at right angles to an axis and to each other."""
    return np.asarray(np.linalg.svd(axis[None])[2][1:], np.float64)
