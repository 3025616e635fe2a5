"""What all figures share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._arguments import Floats

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
DATA = PALETTE[0]
MODEL = PALETTE[5]
MUTED = "#B4B4B4"
INK = "#222222"


def colour(index: int) -> str:
    """The colour of group number ``index``."""
    return PALETTE[index % len(PALETTE)]


def axes(ax: Axes | None, dim: int = 2) -> Axes:
    """``ax`` itself, or the axes of a new figure, in 3-D if ``dim`` is 3."""
    if ax is None:
        import matplotlib.pyplot as plt

        return plt.figure(layout="constrained").add_subplot(projection="3d" if dim == 3 else None)
    if dim == 3 and ax.name != "3d":
        raise ValueError("ax is 2-D but the points are 3-D; make it with projection='3d'")
    return ax


def literal(text: object) -> str:
    """Users' text, safe from matplotlib's mathematics and its hiding of labels such as _a."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def legend_below(ax: Axes, title: str | None = None, **style: Any) -> None:
    """A legend under the axis and its label, where it hides nothing."""
    from matplotlib.transforms import ScaledTranslation

    inches = 0.45 if ax.get_xlabel() else 0.25
    below = ax.transAxes + ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    style |= {"bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    ax.legend(loc="upper center", ncols=3, title=title, fontsize="small", frameon=False, **style)


def joined(curves: Floats | list[Floats]) -> Floats:
    """Curves ``(M, n, dim)`` as one, with a NaN after each, at which matplotlib lifts the pen."""
    if isinstance(curves, list):
        return np.concatenate([joined(curve[None]) for curve in curves])
    gaps = np.full((len(curves), 1, curves.shape[2]), np.nan)
    return np.concatenate([curves, gaps], axis=1).reshape(-1, curves.shape[2])
