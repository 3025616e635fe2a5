"""Coercion of what every fitter takes: images, starts, contours and bounds."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _arguments
from .._arguments import Floats
from .._shape import Pose
from ._fit import ShapeFit
from ._options import Contour, PoseBounds

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Start: TypeAlias = "Pose | ShapeFit | ArrayLike"
Range: TypeAlias = "tuple[float, float] | None"

_PIXEL_TYPES = frozenset(map(np.dtype, ("u1", "u2", "i2", "f4", "f8")))


def image_array(value: ArrayLike, name: str) -> NDArray[Any]:
    """An image as ``(H, W, C)``. The usual pixel types are not copied, whatever their strides."""
    if type(value) is np.ndarray and value.dtype in _PIXEL_TYPES and value.flags.aligned:
        pixels = value
    elif value is None or isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} is {value!r}; give pixels, as iurs.io.read_image(path) returns")
    else:
        palette = getattr(value, "mode", None) in ("P", "PA", "CMYK")  # not levels of light
        pixels = _arguments.real_array(value.convert("RGB") if palette else value, name)  # type: ignore[union-attr]
        pixels = np.require(pixels, _pixel_type(pixels.dtype), "A")
    if pixels.ndim not in (2, 3):
        raise ValueError(f"{name} has shape {pixels.shape}; give (H, W) or (H, W, channels)")
    return pixels if pixels.ndim == 3 else pixels[:, :, None]


def _pixel_type(dtype: np.dtype[Any]) -> str:
    """The smallest type that the core reads and that holds ``dtype``."""
    return next((kind for kind in ("u1", "u2", "i2", "f4") if np.can_cast(dtype, kind)), "f8")


def start_shape(start: Start, mean: Floats) -> Floats:
    """The landmarks that a pose of ``mean``, a shape, a box or an earlier fit stands for."""
    if isinstance(start, Pose):
        if start.rotation.shape != (2, 2) or start.mirrored:
            raise ValueError(f"start is {start!r}; give a 2-D pose that does not mirror")
        return start(mean)
    array = _arguments.floats(start.shape if isinstance(start, ShapeFit) else start, "start")
    if array.shape == mean.shape:
        return array
    if array.shape == (len(mean), 1, 2):
        return array[:, 0]
    if array.shape == (4,):
        return _in_box(mean, array)
    raise ValueError(
        f"start has shape {array.shape}; give a Pose, {mean.shape} landmarks, "
        "a box (x0, y0, x1, y1) or an earlier fit"
    )


def _in_box(mean: Floats, box: Floats) -> Floats:
    """``mean``, unturned, with the centre and the diagonal of the box."""
    low, high = box[:2], box[2:]
    if not (np.isfinite(box).all() and (low <= high).all() and (low < high).any()):
        raise ValueError(
            f"start is the box {tuple(box.tolist())}; give its corners (x0, y0, x1, y1) "
            "with x0 < x1 and y0 < y1, not its width and height"
        )
    least, most = mean.min(axis=0), mean.max(axis=0)
    scale = np.hypot(*(high - low)) / np.hypot(*(most - least))
    placed: Floats = (mean - (least + most) / 2) * scale + (low + high) / 2
    return placed


def resolve_contours(contours: Iterable[Contour] | None, mean: Floats) -> tuple[Contour, ...]:
    """The given contours, or one chain through all landmarks, closed if its ends are neighbours."""
    if contours is None:
        gaps = np.hypot(*(mean - np.roll(mean, 1, axis=0)).T)
        usual = max(1.5 * np.median(gaps[1:]), 1.1 * np.quantile(gaps[1:], 0.9))
        return (Contour(range(len(mean)), closed=len(mean) > 2 and gaps[0] <= usual),)
    chains = tuple(contours) if isinstance(contours, Iterable) else (contours,)
    for chain in chains:
        if not isinstance(chain, Contour):
            raise TypeError(f"contours holds {chain!r}; give a list of iurs.Contour")
    return chains


def core_bounds(bounds: PoseBounds | None) -> tuple[Range, Range, Range, Range] | None:
    """The bounds as the core takes them."""
    if bounds is None:
        return None
    if not isinstance(bounds, PoseBounds):
        raise TypeError(f"bounds is {bounds!r}; give an iurs.PoseBounds")
    return bounds.x, bounds.y, bounds.scale, bounds.angle
