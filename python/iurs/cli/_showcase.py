"""The sections of the demo. Each draws one figure, and gives what it found beside the truth."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import datasets, models, plot
from .._arguments import Floats
from .._edges import fit_edges
from .._locate import ActiveShapeModel, edge_map
from .._mixture import GaussianMixture
from .._ransac import ransac
from .._shape import PointDistributionModel, Pose, procrustes
from ..plot._style import INK, MODEL, colour
from ._console import columns, figure
from ._outputs import TITLE, drawing, legend_beside

DEMO_TITLE = f"{TITLE} demo"
_drawing = partial(drawing, title=DEMO_TITLE)


def _line(path: Path, seed: int) -> list[str]:
    truth, linear, x = datasets.LINE, models.Linear(), np.array([0, 100])
    rows = [["inliers", "least squares", "RANSAC", "trials"]]
    with _drawing(path, 12, 3.4) as canvas:
        for ratio, ax in zip((1, 0.6, 0.3, 0.1), canvas.subplots(1, 4, sharey=True)):
            data = tuple(datasets.line(ratio, random_state=seed).T)
            plain, robust = linear.fit(data), ransac(data, linear, 3, random_state=seed)
            fits = (
                f"{fit.intercept:.2f} {fit.coef[0]:+.3f} x" for fit in (plain, robust.parameters)
            )
            rows.append([f"{ratio:.0%}", *fits, str(robust.n_trials)])
            plot.ransac(data, linear, robust, ax=ax)
            ax.plot(x, plain.intercept + plain.coef * x, "--", color=INK, label="least squares")
            ax.set(title=f"{ratio:.0%} on the line", xlim=x, ylim=x, xlabel="", ylabel="")
            ax.legend().remove()
        first = canvas.axes[0]
        first.plot([], color=MODEL, label="RANSAC")
        first.legend(first.lines[-2:], ["least squares", "RANSAC"], loc="upper left")
    return [
        f"RANSAC: the line y = {truth.intercept:g} + {truth.slope:g} x among outliers",
        *columns(rows),
    ]


def _mixtures(path: Path, seed: int) -> list[str]:
    lines = ["Gaussian mixtures: the number of components is chosen by BIC (truth in brackets)"]
    examples: list[tuple[Floats, Any, Callable[..., object]]] = [
        (datasets.mixture_1d(random_state=seed), datasets.MIXTURE_1D, plot.mixture_histogram),
        (datasets.mixture_2d(random_state=seed), datasets.MIXTURE_2D, plot.mixture_regions),
    ]
    rows = [["component", "weight", "mean", "variance"]]
    with _drawing(path, 14, 4.2) as canvas:
        for (points, truth, draw), ax in zip(examples, canvas.subplots(1, 2)):
            model = GaussianMixture("auto", random_state=seed).fit(points)
            name = f"{points.shape[1]}-D"
            for k in range(model.n_components_):
                twin = np.linalg.norm(truth.means - model.means_[k], axis=1).argmin()
                pairs = [
                    (model.weights_[k], truth.weights[twin]),
                    (model.means_[k], truth.means[twin]),
                    (model.covariances_[k].diagonal(), truth.covariances[twin].diagonal()),
                ]
                cells = (f"{figure(a, 3)} ({figure(b)})" for a, b in pairs)
                rows.append([f"{k + 1} in {name}", *cells])
            draw(model, points, ax=ax)
            level = model.density_level(0.95)
            outside = int((np.exp(model.score_samples(points)) < level).sum())
            if points.shape[1] == 1:
                x = np.linspace(points.min(), points.max(), 500)
                density = np.exp(model.score_samples(x[:, None]))
                ax.fill_between(
                    x,
                    0,
                    0.02,
                    density >= level,
                    color=INK,
                    transform=ax.get_xaxis_transform(),
                    label="95% region",
                )
                ax.legend(frameon=False, fontsize="small")
            else:
                ax.set(xlabel="x", ylabel="y")
            legend_beside(ax)
            ax.set_title(
                f"{model.n_components_} components; {outside} of 1000 points outside the 95% region"
            )
            lines += [f"  {name}: {outside} (50) of 1000 points lie outside the 95% region"]
    return [lines[0], *columns(rows), *lines[1:]]


def _shapes(path: Path, seed: int) -> list[str]:
    hands = datasets.hand_shapes(40, seed)
    model = PointDistributionModel().fit(hands)
    with _drawing(path, 12, 4.6) as canvas:
        before, after, modes = canvas.subplots(1, 3, width_ratios=(1, 1, 1.1))
        for hand in hands:
            plot.landmarks(hand, ax=before, color=colour(0), markers=False)
        for curve in before.lines:
            curve.set(alpha=0.35, linewidth=0.8)
        plot.aligned_shapes(model, ax=after)
        plot.modes(model, 3, ax=modes)
        for ax, title in ((before, "40 hands"), (after, "aligned, with their mean")):
            ax.set_title(title)
            ax.set_axis_off()
    unseen = datasets.hand_shapes(100, seed + 1)
    shares = ", ".join(f"{share:.1%}" for share in model.explained_variance_ratio_)
    return [
        "Point distribution model: 40 hands of 57 landmarks",
        f"  {model.n_components_} modes hold 95% of the variance: {shares}",
        f"  they rebuild 100 other hands to {_error(model.reconstruct(unseen), unseen):.2f} pixels",
    ]


def _edges(path: Path, seed: int) -> list[str]:
    model = PointDistributionModel(0.98).fit(datasets.hand_shapes(40, seed))
    [image], [truth] = datasets.hands(1, seed + 1, size=640)
    edges = edge_map(image)
    placed = procrustes(model.mean_, truth).aligned
    start = Pose(translation=(5, -5))(placed)
    fit = fit_edges(model, edges, start, history=True)
    with _drawing(path, 12, 4.5) as canvas:
        axes = canvas.subplots(1, 3)
        plot.image(edges, ax=axes[0])
        plot.search_step(fit, image, ax=axes[1])
        plot.fit(fit, image, colorbar=False, ax=axes[2])
        titles = (
            "edge map",
            "the first step: normals and proposals",
            f"the fit, after {fit.n_iter} steps",
        )
        for ax, title in zip(axes, titles):
            ax.set_title(title)
            ax.set_axis_off()
    return [
        "Edge search: the mean hand, put near a new one, moves to the edges",
        f"  from {_error(start, truth):.2f} to {_error(fit.shape, truth):.2f} pixels off the true "
        f"landmarks, in {fit.n_iter} steps",
    ]


def _learned(path: Path, seed: int) -> list[str]:
    images, shapes = datasets.hands(40, seed)
    model = ActiveShapeModel(random_state=seed).fit(images[:30], shapes[:30])
    fits = model.locate_many(images[30:])
    errors = [_error(fit.shape, truth) for fit, truth in zip(fits, shapes[30:])]
    with _drawing(path, 12, 3.2) as canvas:
        for ax, fit, image, error in zip(canvas.subplots(1, 4), fits, images[30:], errors):
            plot.fit(fit, image, colorbar=ax is canvas.axes[3], ax=ax)
            ax.set_title(f"{error:.2f} pixels off")
            ax.set_axis_off()
    blank = model.locate(np.zeros_like(images[0]))
    return [
        "Learned search: trained on 30 images, then run on 10 others with no starting guess",
        f"  {np.mean(errors):.2f} pixels off the true landmarks, and {max(errors):.2f} at worst",
        f"  {sum(fit.ok for fit in fits)} of 10 fits are flagged ok; "
        f"one on a blank image is {'too' if blank.ok else 'not'}",
    ]


def _error(found: Floats, truth: Floats) -> float:
    return float(np.linalg.norm(found - truth, axis=-1).mean())


SECTIONS: dict[str, Callable[[Path, int], list[str]]] = {
    "ransac": _line,
    "mixtures": _mixtures,
    "shapes": _shapes,
    "edges": _edges,
    "locate": _learned,
}
