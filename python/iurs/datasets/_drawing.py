"""What the synthetic objects share. A point is the complex number ``x + iy``."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._arguments import Floats

if TYPE_CHECKING:
    from numpy.typing import NDArray

Points: TypeAlias = "NDArray[np.complex128]"


def pairs(points: Points) -> Floats:
    """The points as ``(..., 2)``."""
    return np.stack([points.real, points.imag], axis=-1)


def smooth(outline: Points, closed: bool) -> Points:
    """A fine curve through the points, by the four-point scheme (Dyn, Levin and Gregory 1987)."""
    for _ in range(3):
        padded = np.pad(outline, (1, 2), "wrap" if closed else "edge")
        between = (9 * (padded[1:-2] + padded[2:-1]) - padded[:-3] - padded[3:]) / 16
        outline = np.column_stack([outline, between]).ravel()[: None if closed else -1]
    return outline


def coverage(polygon: Points, height: int, width: int) -> NDArray[np.float32]:
    """The share of each pixel that lies inside the polygon."""
    from PIL import Image, ImageDraw

    fine = 4
    canvas = Image.new("L", (width * fine, height * fine))
    corners = np.rint((pairs(polygon) + 0.5) * fine - 0.5)
    ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), fill=255)
    return np.asarray(canvas.reduce(fine), np.float32) / np.float32(255)


def blur(image: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    """A Gaussian blur of values from 0 to 1."""
    from PIL import Image, ImageFilter

    grey = Image.fromarray((image * 255).astype(np.uint8))
    return np.asarray(grey.filter(ImageFilter.GaussianBlur(sigma)), np.float32) / np.float32(255)


def clouds(generator: np.random.Generator, cells: int, size: int) -> NDArray[np.float32]:
    """Smooth noise of about unit deviation, with ``cells`` blotches along each side."""
    from PIL import Image

    coarse = Image.fromarray(generator.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))
