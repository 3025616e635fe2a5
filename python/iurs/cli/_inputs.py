"""What commands read: chosen columns of a table, and landmarks with or without their images."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats
from .._errors import DataWarning, warn
from .._locate import ActiveShapeModel
from .._storage import load
from ._console import counted
from ._outputs import is_drawn
from ._workers import in_order

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..io import Dataset, Landmarks, Table

_INSPECTED = 16  # images, for landmarks that are upside down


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
    from ..io._cells import IDENTIFIER

    measured = list(table.numeric)
    if any(table.names):
        measured = [i for i in measured if not IDENTIFIER.fullmatch(table.names[i])] or measured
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


def titles_of(landmarks: Landmarks) -> list[str]:
    """What to call the shapes. tpsDig only numbers them, which says less than the image's name."""
    pairs = zip(landmarks.names, landmarks.images)
    return [image if image and name.isdecimal() else name for name, image in pairs]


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


def warn_if_flipped(dataset: Dataset, jobs: int | None) -> None:
    """Warn if y seems to count from the wrong edge, in most of a sample of the images."""

    def inspect(index: int) -> bool:
        return _seems_flipped(dataset.images[index], dataset.shapes[index])

    sample = np.unique(np.linspace(0, len(dataset.shapes) - 1, _INSPECTED).astype(int)).tolist()
    if sum(in_order(inspect, sample, jobs)) > 0.7 * len(sample):
        warn(
            "the landmarks would lie on more detail upside down; if the contact sheet of `iurs "
            "train` shows them misplaced, give --y-up or --y-down to train and evaluate",
            DataWarning,
        )


def _seems_flipped(image: NDArray[Any], shape: Floats) -> bool:
    """Whether the image has clearly more contrast at the landmarks once y is turned over."""
    points = shape[np.isfinite(shape).all(axis=1)]
    offsets = np.linspace(-1, 1, 7) * max(3, 0.02 * np.ptp(points, axis=0).max())

    def contrast(x: Floats, y: Floats) -> float:
        rows = np.clip(y[:, None, None] + offsets[:, None], 0, image.shape[0] - 1).astype(int)
        columns = np.clip(x[:, None, None] + offsets, 0, image.shape[1] - 1).astype(int)
        return float(image[rows, columns].astype(float).std(axis=(1, 2)).mean())

    x, y = points.T
    return contrast(x, len(image) - 1 - y) > 1.2 * contrast(x, y)


def photographs(images: list[Path]) -> list[Path]:
    """The images named, and those in the folders named, without the figures that commands drew."""
    from ..io._dataset import image_files

    named = set(images)
    return [path for path in image_files(images) if path in named or not is_drawn(path)]
