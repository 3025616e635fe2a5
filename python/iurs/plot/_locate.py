"""Figures of any fitter's result: the fit, one step of its search, and the search as a film."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arguments
from .._arguments import Floats
from .._locate import Contour, SearchStep, ShapeFit
from .._locate._inputs import image_array
from . import _style

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection
    from numpy.typing import ArrayLike

__all__ = ["fit", "fit_animation", "image", "search_step"]

_OUTLINE = _style.colour(4)
_PROPOSAL = _style.colour(1)
_LINE = _style.colour(6)


def image(image: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Show an ``(H, W)`` or ``(H, W, C)`` image of any dtype, stretched to its own range.

    >>> ax = iurs.plot.image(np.eye(8, dtype=np.uint16) * 4000)
    """
    ax = _style.axes(ax)
    pixels = image_array(image, "image")
    if pixels.shape[2] < 3:
        ax.imshow(pixels[..., 0], cmap="gray")
    elif pixels.dtype == np.uint8:
        ax.imshow(pixels[..., :3])
    else:
        levels = pixels[..., :3] - np.float64(np.nanmin(pixels[..., :3]))
        ax.imshow(levels / (np.nanmax(levels) or 1))
    ax.set_axis_off()
    return ax


def fit(
    fit: ShapeFit,
    image: ArrayLike | None = None,
    *,
    truth: ArrayLike | None = None,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a fit over its image, each landmark coloured by its confidence.

    ``truth``, of shape ``(N, 2)``, adds the known landmarks as crosses.

    >>> images, shapes = iurs.datasets.hands(9, random_state=0)
    >>> asm = iurs.ActiveShapeModel("profile").fit(images[1:], shapes[1:])
    >>> ax = iurs.plot.fit(asm.locate(images[0]), images[0], truth=shapes[0])
    """
    ax = _backdrop(image, ax)
    _outline(ax, fit.shape, fit.contours)
    if truth is not None:
        known = _arguments.points(truth, "truth")
        ax.plot(*known.T, "+", color=_style.colour(2), markersize=5, label="truth")
    dots = _landmarks(ax, fit)
    if colorbar:
        ax.figure.colorbar(dots, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label="confidence")
    if not fit.ok:
        box = {"facecolor": _style.MODEL, "edgecolor": "none"}
        ax.text(0.03, 0.97, "not ok", color="white", bbox=box, va="top", transform=ax.transAxes)
    return ax


def search_step(
    fit: ShapeFit, image: ArrayLike | None = None, step: int = 0, *, ax: Axes | None = None
) -> Axes:
    """Draw one round of a fit made with ``history=True``: shape, search lines and proposals.

    >>> images, shapes = iurs.datasets.hands(9, random_state=0)
    >>> asm = iurs.ActiveShapeModel("profile").fit(images[1:], shapes[1:])
    >>> ax = iurs.plot.search_step(asm.locate(images[0], shapes[1], history=True), images[0])
    """
    steps = _history(fit)
    chosen = steps[_arguments.integer(step, "step", -len(steps), len(steps) - 1)]
    ax = _backdrop(image, ax)
    _step(ax, chosen, fit.contours)
    ax.legend(loc="lower right", fontsize="small")
    return ax


def fit_animation(
    fit: ShapeFit, image: ArrayLike | None = None, *, interval: float = 300, ax: Axes | None = None
) -> FuncAnimation:
    """Animate a fit made with ``history=True``, at ``interval`` milliseconds a round.

    >>> images, shapes = iurs.datasets.hands(9, random_state=0)
    >>> asm = iurs.ActiveShapeModel("profile").fit(images[1:], shapes[1:])
    >>> film = iurs.plot.fit_animation(asm.locate(images[0], shapes[1], history=True), images[0])
    >>> html = film.to_jshtml()  # or film.save("search.gif")
    """
    from matplotlib.animation import FuncAnimation

    steps = _history(fit)
    stage = _backdrop(image, ax)
    if image is None:
        stage.update_datalim(np.concatenate([fit.shape, *(step.shape for step in steps)]))
        stage.autoscale_view()
    stage.set_autoscale_on(False)
    shown: list[Artist] = []

    def draw(frame: int) -> list[Artist]:
        while shown:
            shown.pop().remove()
        if frame < len(steps):
            shown.extend(_step(stage, steps[frame], fit.contours))
        else:
            shown.extend([*_outline(stage, fit.shape, fit.contours), _landmarks(stage, fit)])
        stage.set_title(f"round {frame + 1} of {len(steps)}" if frame < len(steps) else "fit")
        return shown

    figure: Any = stage.figure
    return FuncAnimation(figure.figure, draw, frames=len(steps) + 1, interval=interval)


def _history(fit: ShapeFit) -> tuple[SearchStep, ...]:
    if not fit.history:
        raise ValueError("fit has no history; search with history=True, in an image not blank")
    return fit.history


def _backdrop(picture: ArrayLike | None, ax: Axes | None) -> Axes:
    if picture is not None:
        return image(picture, ax=ax)
    ax = _style.axes(ax)
    ax.set_aspect("equal")
    ax.yaxis.set_inverted(True)
    return ax


def _outline(ax: Axes, shape: Floats, contours: tuple[Contour, ...]) -> list[Artist]:
    chains = ([*chain.indices, *chain.indices[: chain.closed]] for chain in contours)
    return [ax.plot(*shape[chain].T, color=_OUTLINE, linewidth=1.2)[0] for chain in chains]


def _landmarks(ax: Axes, fit: ShapeFit) -> PathCollection:
    x, y = fit.shape.T
    look: dict[str, Any] = {"cmap": "RdYlBu", "edgecolors": "white", "linewidths": 0.6}
    return ax.scatter(x, y, 22, fit.landmark_confidence, vmin=0, vmax=1, zorder=3, **look)


def _step(ax: Axes, step: SearchStep, contours: tuple[Contour, ...]) -> list[Artist]:
    if step.reach is None:
        label, ends = "moves", (step.shape, step.proposals)
    else:
        label, ends = "normals", (step.shape - step.reach, step.shape + step.reach)
    lines = np.stack([*ends, np.full_like(step.shape, np.nan)], axis=1).reshape(-1, 2)
    return [
        *_outline(ax, step.shape, contours),
        *ax.plot(*step.shape.T, ".", color=_OUTLINE, markersize=4, label="shape"),
        *ax.plot(*lines.T, color=_LINE, linewidth=0.7, label=label),
        *ax.plot(*step.proposals.T, ".", color=_PROPOSAL, markersize=5, label="proposals"),
    ]
