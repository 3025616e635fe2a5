"""``fit_edges`` and ``fit_mask``."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from .. import _arguments
from .._core import edges as core
from .._errors import ConvergenceWarning, warn
from .._locate._fit import ShapeFit
from .._locate._inputs import Start, core_bounds, image_array, resolve_contours, start_shape
from .._locate._options import Contour, PoseBounds
from .._shape import ShapeModel
from .._shape._inputs import deviations, mask_array
from .._shape._parts import Parts

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def fit_edges(
    pdm: ShapeModel,
    edges: ArrayLike,
    start: Start,
    *,
    width: int = 10,
    tol: float = 0.5,
    max_iter: int = 1000,
    limit: float | None = 3.0,
    contours: Iterable[Contour] | None = None,
    bounds: PoseBounds | None = None,
    history: bool = False,
) -> ShapeFit:
    """Fit a shape model to edges: the classic active shape model (Cootes et al., 1995).

    In each round every landmark proposes the strongest edge along its normal, and the model takes
    the pose and the parameters nearest to the proposals.

    Parameters
    ----------
    pdm
        Any fitted 2-D shape model.
    edges : (H, W)
        The strength of the edges, 0 where there is none, as ``edge_map`` gives it.
    start
        A ``Pose`` of the mean, a shape ``(N, 2)``, a box ``(x0, y0, x1, y1)`` or an earlier fit.
    width
        How far each landmark looks to either side, in pixels.
    tol, max_iter
        The search has converged when no coordinate moves by ``tol`` pixels. One that goes round
        in a cycle or reaches ``max_iter`` gives a ``ConvergenceWarning``.
    limit
        No parameter goes beyond this many standard deviations.
    contours
        How the landmarks are chained; by default all in one.
    bounds, history
        Limits on the pose, and whether to keep every step.

    With no edge in reach, the start comes back with ``ok=False``.

    >>> masks, shapes = iurs.datasets.bones(30, random_state=0)
    >>> pdm = iurs.PointDistributionModel(0.99).fit(shapes[1:])
    >>> fit = iurs.fit_edges(pdm, iurs.edge_map(masks[0]), shapes[0] + 4)
    >>> fit.ok, fit.converged
    (True, True)
    """
    parts, chains = _model_and_contours(pdm, contours)
    max_iter = _arguments.integer(max_iter, "max_iter", 1)
    options = (
        _arguments.integer(width, "width", 1),
        _arguments.number(tol, "tol"),
        max_iter,
        deviations(limit),
        core_bounds(bounds),
        bool(history),
    )
    pixels, landmarks = (
        np.ascontiguousarray(image_array(edges, "edges")),
        start_shape(start, parts.mean),
    )
    fit = ShapeFit._from_core(core.fit_edges(parts, pixels, landmarks, chains, options), chains)
    if fit.n_iter and not fit.converged:
        cause = "still moves" if fit.n_iter == max_iter else "only oscillates"
        warn(
            f"the shape {cause} after {fit.n_iter} rounds; try a nearer start, a smaller width "
            "or a larger tol",
            ConvergenceWarning,
        )
    return fit


def fit_mask(
    pdm: ShapeModel,
    mask: ArrayLike,
    start: Start | None = None,
    *,
    limit: float | None = 3.0,
    contours: Iterable[Contour] | None = None,
    bounds: PoseBounds | None = None,
    history: bool = False,
    n_jobs: int | None = None,
) -> ShapeFit:
    """Fit a shape model so that its interior and a mask disagree on the fewest pixels.

    Parameters
    ----------
    pdm
        Any fitted 2-D shape model.
    mask : (H, W)
        0 is the background, and every other value the object.
    start
        As in ``fit_edges``; it must overlap the object. Without one, the search tries every angle
        on the mask's largest region.
    limit
        No parameter goes beyond this many standard deviations.
    contours
        The polygons that bound the interior; by default one through all landmarks. An open one is
        closed by a straight line, and one inside another is a hole.
    bounds, history
        Limits on the pose, and whether to keep every step.

    A blank mask, or a start beside the object, comes back unmoved with ``ok=False``.

    >>> masks, shapes = iurs.datasets.bones(30, random_state=0)
    >>> fit = iurs.fit_mask(iurs.PointDistributionModel(0.99).fit(shapes[1:]), masks[0])
    >>> fit.ok, bool(abs(fit.shape - shapes[0]).mean() < 1)
    (True, True)
    """
    parts, chains = _model_and_contours(pdm, contours)
    pixels, jobs = mask_array(mask, "mask"), _arguments.jobs(n_jobs)
    landmarks = None if start is None else start_shape(start, parts.mean)
    options = deviations(limit), core_bounds(bounds), bool(history)
    fit = ShapeFit._from_core(
        core.fit_mask(parts, pixels, landmarks, chains, options, jobs), chains
    )
    if fit.n_iter and not fit.converged:
        warn(
            f"the shape still moves after {fit.n_iter} rounds; try a nearer start",
            ConvergenceWarning,
        )
    return fit


def _model_and_contours(
    pdm: ShapeModel, contours: Iterable[Contour] | None
) -> tuple[Parts, tuple[Contour, ...]]:
    if not isinstance(pdm, ShapeModel):
        raise TypeError(
            f"pdm is {pdm!r}; give a fitted shape model, such as a PointDistributionModel"
        )
    parts, cache = pdm._trained().parts, pdm._trained_cache()
    if parts.mean.shape[1] != 2:
        raise ValueError("pdm is a model of 3-D shapes; an image needs one of 2-D shapes")
    if contours is not None:
        return parts, resolve_contours(contours, parts.mean)
    if "contours" not in cache:
        cache["contours"] = resolve_contours(None, parts.mean)
    return parts, cache["contours"]
