"""Synthetic files on which to practise the commands."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from .. import datasets
from .._arguments import Floats
from ..io import Landmarks, write_landmarks
from ._outputs import claim, write_text
from ._pictures import save_picture

_MARKED, _UNMARKED = 30, 20


def write_sample(folder: Path, seed: int, force: bool) -> None:
    """Photographs of hands, one of them spoilt, a TPS file of the first ones, and two tables."""
    images, shapes = datasets.hands(_MARKED + _UNMARKED, seed)
    images[-3] = images[-3, 0, 0]  # a photograph that missed the hand
    names = [f"hand{number:02}" for number in range(1, len(images) + 1)]
    photos = [folder / "photos" / f"{name}.jpg" for name in names]
    marked, points, sizes = folder / "marked.tps", folder / "points.csv", folder / "sizes.csv"
    claim([*photos, marked, points, sizes], [], force)

    for image, path in zip(images, photos):
        save_picture(Image.fromarray(image), path)
    landmarks = Landmarks(shapes.round(), names, [path.name for path in photos])
    write_landmarks(marked, landmarks.select(slice(_MARKED)).flipped(images.shape[1]))
    write_text(points, _table("x,y", datasets.line(0.3, random_state=seed)))
    write_text(sizes, _table("length,width", datasets.mixture_2d(random_state=seed) + 50))
    print(
        f"Wrote synthetic data to {folder}:",
        f"  photos      {len(photos)} photographs of hands",
        f"  marked.tps  the landmarks of the first {_MARKED}",
        "  points.csv  a line among outliers",
        "  sizes.csv   two clusters",
        sep="\n",
    )


def _table(header: str, values: Floats) -> str:
    return "".join([f"{header}\n", *(f"{a},{b}\n" for a, b in np.round(values, 2).tolist())])
