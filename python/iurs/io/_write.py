"""Writing landmarks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arguments import choice, floats
from .._atomic import FilePath, replacing
from .._errors import DataWarning, warn
from ._formats import coco, dlib, pts, slicer, tables, tps
from ._landmarks import Landmarks
from ._names import listed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Writer(NamedTuple):
    """A format. ``write`` turns batches of shapes into text as they come, so it can stream."""

    write: Callable[[Iterable[Landmarks]], Iterator[str]]
    suffix: str
    dims: tuple[int, ...] = (2, 3)
    in_pixels: bool = False
    one_shape: bool = False


# Of the formats with one suffix, the first that suits the dimension is the default.
WRITERS = {
    "tps": Writer(tps.write, ".tps"),
    "csv": Writer(tables.write, ".csv"),
    "slicer": Writer(slicer.write, ".mrk.json"),
    "coco": Writer(coco.write, ".json", (2,), in_pixels=True),
    "dlib": Writer(dlib.write, ".xml", (2,), in_pixels=True),
    "ibug": Writer(pts.write_ibug, ".pts", (2,), in_pixels=True, one_shape=True),
    "idav": Writer(pts.write_idav, ".pts", (3,), one_shape=True),
    "count-first": Writer(pts.write_count_first, ".pts", one_shape=True),
}


def write_landmarks(
    path: FilePath, landmarks: Landmarks | ArrayLike, *, format: str | None = None, **facts: Any
) -> None:
    """Write shapes so that ``read_landmarks`` gives back the same numbers, to the last bit.

    ``landmarks`` is a ``Landmarks`` or points, ``(M, N, dim)`` or ``(N, dim)``. ``facts`` are
    further fields of ``Landmarks``, such as ``names``, ``images`` and ``scales``. Points are
    written as given: ``Landmarks.flipped`` turns pixel rows into the upward y of TPS.

    The suffix picks the format: .tps, .csv, .xml (dlib), .mrk.json (Slicer), .json (COCO; Slicer
    in 3-D) or .pts (ibug; IDAV in 3-D). So does ``format``: "tps", "csv", "dlib", "slicer", "coco",
    "ibug", "idav" or "count-first". If ``path`` is a folder, each shape gets a file in it.

    >>> shapes = iurs.datasets.hand_shapes(2)
    >>> iurs.io.write_landmarks("hands.csv", shapes, names=["left", "right"])
    >>> np.array_equal(iurs.io.read_landmarks("hands.csv").points, shapes)
    True
    """
    if not isinstance(landmarks, Landmarks):
        landmarks = Landmarks(floats(landmarks, "landmarks"))
    landmarks, path = replace(landmarks, **facts), Path(path)
    if np.isinf(landmarks.points).any():
        raise ValueError("landmarks holds an infinite value; mark a missing point with NaN")
    if not landmarks.points.size and not any(landmarks.curves):
        raise ValueError(f"landmarks has shape {landmarks.points.shape}; give at least one point")
    writer = writer_for(path, landmarks.points.shape[2], format)
    if landmarks.y_up and writer.in_pixels:
        warn(
            f"y points up in these landmarks, but readers of {path.name} will take it to point "
            "down; write the landmarks of read_dataset, which are in pixels",
            DataWarning,
        )
    if path.is_dir():
        files = _one_file_each(landmarks, path, writer.suffix)
    elif writer.one_shape and len(landmarks) > 1:
        raise ValueError(
            f"a .pts file holds one shape, not {len(landmarks)}; give a folder and a format"
        )
    else:
        files = {path: landmarks}
    for file_path, part in files.items():
        with replacing(file_path) as file:
            file.writelines(map(str.encode, writer.write([part])))


def writer_for(path: Path, dim: int, format: str | None = None) -> Writer:
    """The writer that ``format`` names, or else the one for the path's suffix."""
    if format is None:
        name = path.name.lower()
        writers = [writer for writer in WRITERS.values() if name.endswith(writer.suffix)]
        writers += [WRITERS["slicer"]] if name.endswith(".json") else []
    else:
        writers = [WRITERS[choice(format, "format", WRITERS)]]
    if not writers:
        suffixes = ", ".join(dict.fromkeys(writer.suffix for writer in WRITERS.values()))
        raise ValueError(f"{path} names no landmark format; end it in one of {suffixes}")
    for writer in writers:
        if dim in writer.dims:
            return writer
    raise ValueError(f"the format of {path} cannot hold {dim}-D points; write .tps or .csv")


def _one_file_each(landmarks: Landmarks, folder: Path, suffix: str) -> dict[Path, Landmarks]:
    names = landmarks.names
    if unfit := [name for name in names if not name or name[0] == "." or set(name) & set("/\\:")]:
        raise ValueError(f"names holds {listed(map(repr, unfit))}; give names that suit files")
    if len(set(map(str.casefold, names))) < len(names):
        raise ValueError("names repeats a name; give each shape its own, since each gets a file")
    return {folder / (name + suffix): landmarks.select([row]) for row, name in enumerate(names)}
