"""Landmarks drawn over their images, with Pillow: there may be thousands, made on many threads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats
from .._atomic import replacing
from ._outputs import TITLE, prepared

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image
    from PIL.ImageFont import FreeTypeFont

SHEET_SUFFIXES = (".png", ".jpg", ".pdf")
MARKED, SURE, DOUBTFUL = "#FFE600", "#00E5FF", "#FF3B30"
TILE, MOST_TILES = 360, 48
_CAPTION = 22


def overlay(
    image: NDArray[Any],
    layers: Sequence[tuple[Floats, Sequence[str]]],
    caption: str,
    size: int,
    close_up: bool = False,
) -> Image:
    """The image with ``size`` as its longer side, under shapes with a colour for each landmark.

    The last shape's landmarks are numbered, from 1, where there is room.
    """
    from PIL import Image, ImageDraw

    left, top, right, bottom = _window(image, layers[0][0] if close_up else None)
    zoom = size / max(right - left, bottom - top)
    width, height = (max(1, round(zoom * side)) for side in (right - left, bottom - top))
    step = max(1, int(0.5 / zoom))  # skipping pixels first keeps a huge image cheap
    picture = Image.fromarray(_displayed(image[top:bottom:step, left:right:step]))
    box = 0, 0, (right - left) / step, (bottom - top) / step
    canvas = Image.new("RGB", (max(width, TILE), height + _CAPTION), "white")
    canvas.paste(picture.resize((width, height), Image.Resampling.BILINEAR, box))

    pen = ImageDraw.Draw(canvas)
    radius = 2 + size // 600
    for shape, colours in layers:
        places = (shape - (left - 0.5, top - 0.5)) * zoom - 0.5
        is_numbered = shape is layers[-1][0] and len(shape) <= size / 12
        for number, ((x, y), colour) in enumerate(zip(places.tolist(), colours), 1):
            if 0 <= x < width and 0 <= y < height:
                edge = radius + 1
                pen.ellipse((x - edge, y - edge, x + edge, y + edge), colour, "black")
                if is_numbered:
                    label = _label(number, colour)
                    canvas.paste(label, (round(x) + edge, round(y) - label.height), label)
    pen.rectangle((0, height, canvas.width, canvas.height), "white")
    pen.text((3, height + 3), caption.encode(errors="replace").decode(), "black", _caption_font())
    return canvas


def save_sheet(tiles: Sequence[Image], path: Path) -> None:
    """Pictures side by side, on one sheet."""
    from PIL import Image

    across = min(len(tiles), 6, math.ceil(math.sqrt(1.5 * len(tiles))))
    width, height = (max(sides) + 6 for sides in zip(*(tile.size for tile in tiles)))
    sheet = Image.new("RGB", (across * width, math.ceil(len(tiles) / across) * height), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % across * width + 3, index // across * height + 3))
    save_picture(sheet, path)


def save_picture(picture: Image, path: Path) -> None:
    from PIL.PngImagePlugin import PngInfo

    notes = PngInfo()
    notes.add_text("Title", TITLE)
    kind = {".jpg": "JPEG", ".pdf": "PDF"}.get(path.suffix.lower(), "PNG")
    with replacing(prepared(path)) as file:
        picture.save(file, kind, quality=88, compress_level=1, pnginfo=notes)


def _caption_font() -> FreeTypeFont:
    """matplotlib's font, found without the slow import. Pillow's own has no accented letters."""
    from PIL import ImageFont

    package = Path(getattr(find_spec("matplotlib"), "origin", "")).parent
    # Where a system keeps that font apart, Pillow finds it by its name.
    return ImageFont.truetype(package / "mpl-data/fonts/ttf/DejaVuSans.ttf", 13)


@cache  # outlined text would otherwise take most of an overlay's time
def _label(number: int, colour: str) -> Image:
    from PIL import Image, ImageDraw, ImageFont

    label, font = Image.new("RGBA", (36, 18)), ImageFont.load_default(14)
    pen = ImageDraw.Draw(label)
    pen.text((2, 0), str(number), colour, font, stroke_width=1, stroke_fill="black")
    return label


def _window(image: NDArray[Any], shape: Floats | None) -> tuple[int, int, int, int]:
    """The part of the image to show: all of it, or the shape with as much again on each side."""
    whole = np.array(image.shape[1::-1])
    low, high = np.zeros(2), whole
    if shape is not None and np.isfinite(shape).any():
        first, last = np.nanmin(shape, axis=0), np.nanmax(shape, axis=0)
        margin = max(16, 0.6 * (last - first).max())
        if (first < whole).all() and (last > 0).all():
            low, high = np.maximum(first - margin, 0), np.minimum(last + margin, whole)
    return int(low[0]), int(low[1]), int(high[0]), int(high[1])


def _displayed(image: NDArray[Any]) -> NDArray[np.uint8]:
    if image.dtype == np.uint8:
        return image
    values = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(values, (0.1, 99.9))
    return np.asarray(np.clip(255 * (values - low) / (high - low or 1), 0, 255), np.uint8)
