"""What commands read: chosen columns of a table, and landmarks with or without their images."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import DataWarning, warn
from .._locate import ActiveShapeModel
from .._storage import load
from ._console import counted
from ._outputs import is_drawn

if TYPE_CHECKING:
    from ..io import Dataset, Landmarks, Table

_IDENTIFIER = re.compile(
    r"(.*[ _.])?id|index|row|no\.?|nr\.?|unnamed: 0|specimen|sample|", re.IGNORECASE
)


def named_columns(table: Table, names: str) -> list[int]:
    """The columns in a list such as "length,width" or "2,3"."""
    if names in table.names:  # a heading may hold a comma
        return [table.index(names)]
    words = [word.strip() for word in names.split(",")]
    numbers = [str(number) for number in range(1, len(table.names) + 1)]
    return [
        numbers.index(word) if word in numbers and word not in table.names else table.index(word)
        for word in words
    ]


def measured_columns(table: Table, needed: float) -> list[int]:
    """The columns of numbers, without those that only identify the rows.

    One of those is a first column that counts the rows, if ``needed`` columns remain without it.
    """
    measured = list(table.numeric)
    if any(table.names):
        measured = [i for i in measured if not _IDENTIFIER.fullmatch(table.names[i])] or measured
    if measured[:1] == [0] and len(measured) > needed and len(table) > 3:
        first = table.numbers([0])[:, 0]
        if first[0] in (0, 1) and (np.diff(first) == 1).all():
            return measured[1:]
    return measured


def read_shapes(sources: list[Path], curves: bool, missing: str, **options: Any) -> Landmarks:
    """The shapes that have landmarks. ``options`` are those of ``read_landmarks``."""
    from ..io import read_landmarks

    words: dict[str, Any] = {"auto": "auto", "none": None}
    try:
        code = words[missing.lower()] if missing.lower() in words else float(missing)
    except ValueError:
        raise ValueError(f"--missing is {missing!r}; give a number, none or auto") from None
    landmarks = read_landmarks(sources, missing=code, **options)
    if curves:
        landmarks = landmarks.with_curves()
    if (count := landmarks.points.shape[1]) < 3:
        remedy = "give --curves to use its curves" if any(landmarks.curves) else "place 3 or more"
        raise ValueError(f"{sources[0]} has {counted(count, 'landmark')} a shape; {remedy}")
    marked = landmarks.marked
    if not marked.any():
        raise ValueError(f"{sources[0]}: every landmark is missing; check the coordinates")
    if unmarked := len(landmarks) - int(marked.sum()):
        warn(f"left out {counted(unmarked, 'shape')} without any landmark", DataWarning)
    return landmarks.select(marked) if unmarked else landmarks


def load_locator(path: Path) -> ActiveShapeModel:
    """A trained model that searches on one thread, since each image gets a thread of its own."""
    model = load(path)
    if not isinstance(model, ActiveShapeModel):
        raise ValueError(f"{path} holds a {type(model).__name__}; give a model from `iurs train`")
    model.n_jobs = 1
    return model


def read_training_set(
    source: Path,
    images: list[Path],
    y_up: bool | None,
    exif: bool,
    curves: bool,
    missing: str,
    **options: Any,
) -> tuple[Dataset, list[Path]]:
    """The marked images, and every file that counts as an input."""
    from ..io._dataset import folder_of, read_dataset
    from ..io._read import landmark_files

    landmarks = read_shapes(
        [source], curves, missing, image_size=folder_of(images), dim=2, **options
    )
    dataset = read_dataset(landmarks, images, y_up, exif)
    return dataset, [*landmark_files(source), *dataset.images.paths, *photographs(images)]


def photographs(images: list[Path]) -> list[Path]:
    """The images named, and those in the folders named, without the figures that commands drew."""
    from ..io._dataset import image_files

    named = set(images)
    return [path for path in image_files(images) if path in named or not is_drawn(path)]
