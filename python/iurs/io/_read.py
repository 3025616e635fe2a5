"""Reading landmarks from a file, a list of files or a folder."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from .._arguments import choice, floats, integer, number
from .._atomic import FilePath
from .._errors import DataWarning, warn
from ._formats import asf, coco, dlib, ljson, morphologika, nts, pts, slicer, tables, tps
from ._landmarks import Landmarks, pooled
from ._names import files_in, listed
from ._options import Options
from ._source import Source

_OWN_SUFFIXES = {".asf", ".dta", ".fcsv", ".json", ".ljson", ".nts", ".pts", ".tps", ".xml"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}


def read_landmarks(
    source: FilePath | Iterable[FilePath],
    *,
    image_size: tuple[float, float] | FilePath | None = None,
    dim: int | None = None,
    group: str | int | None = None,
    missing: Literal["auto"] | float | None = "auto",
    layout: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Landmarks:
    """Read a landmark file, a list of them, or a folder in numeric name order.

    The format is recognised by content: .pts (count-first, ibug, IDAV), asf, TPS, NTS,
    Morphologika, Slicer fcsv and JSON, ljson, dlib XML, COCO keypoints, and CSV. Points count from
    0 and are ``(x, y)``, or LPS in Slicer's files. TPS points stay as written, with y up.

    Parameters
    ----------
    image_size
        For asf files whose images are not beside them: ``(width, height)``, or the images' folder.
    dim
        2 or 3, where the file does not say.
    group
        Which of a file's groups of landmarks to read.
    missing
        ``"auto"`` honours the format's own code for a missing point, such as TPS's -1 -1. None
        keeps every number. A number, such as -999, is the code in any format.
    layout
        For a table without headings: ``"xyxy"`` or ``"xxyy"`` with a row a shape, and
        ``"columns-xyxy"`` or ``"columns-xxyy"`` with a column a shape.
    decimal
        ``"."`` or ``","``, for a table whose numbers leave it open.
    encoding
        For a file that is not UTF-8.

    >>> iurs.io.write_landmarks("hands.tps", iurs.datasets.hand_shapes(3))
    >>> iurs.io.read_landmarks("hands.tps").points.shape
    (3, 57, 2)
    """
    options = Options(
        image_size=_checked_size(image_size),
        dim=None if dim is None else integer(dim, "dim", 2, 3),
        group=None if group is None else str(group),
        missing=missing if missing in ("auto", None) else number(missing, "missing"),
        layout=None if layout is None else choice(layout, "layout", tables.LAYOUTS),
        decimal=decimal,
    )
    files = landmark_files(source)
    parts = [_read_file(Source(path, encoding), options) for path in files]
    landmarks = parts[0] if len(parts) == 1 else _pooled(parts, files)
    points = landmarks.points
    if isinstance(options.missing, float):
        points[(points == options.missing).all(axis=2)] = np.nan
    if (absent := np.isnan(points)).any():
        points[absent.any(axis=2)] = np.nan
    return landmarks


def paths_of(source: FilePath | Iterable[FilePath], name: str) -> list[Path]:
    """One path or several, as a list."""
    try:
        paths = [Path(source)] if isinstance(source, str | os.PathLike) else [*map(Path, source)]
    except TypeError:
        raise TypeError(f"{name} is a {type(source).__name__}; give a path or paths") from None
    if not paths:
        raise ValueError(f"{name} is empty; give at least one path")
    return paths


def landmark_files(source: FilePath | Iterable[FilePath]) -> list[Path]:
    """The files named, and the landmark files in the folders named."""
    paths = paths_of(source, "source")
    return [file for path in paths for file in (_in_folder(path) if path.is_dir() else [path])]


def _in_folder(folder: Path) -> list[Path]:
    files = files_in(folder, _OWN_SUFFIXES | _TABLE_SUFFIXES)
    if not files:
        raise ValueError(f"{folder} holds no landmark files; name the file or its own folder")
    own = [file for file in files if file.suffix.lower() in _OWN_SUFFIXES]
    if own and len(own) < len(files):
        others = listed(file.name for file in files if file.suffix.lower() in _TABLE_SUFFIXES)
        warn(f"{folder}: passed over {others}; name the files to read them too", DataWarning)
    return own or files


def _checked_size(size: tuple[float, float] | FilePath | None) -> tuple[float, float] | Path | None:
    if size is None or isinstance(size, str | os.PathLike):
        return None if size is None else Path(size)
    sides = floats(size, "image_size")
    if sides.shape != (2,) or not (np.isfinite(sides) & (sides > 0)).all():
        raise ValueError(f"image_size is {size!r}; give (width, height) in pixels")
    return sides[0], sides[1]


def _read_file(source: Source, options: Options) -> Landmarks:
    landmarks = _read_format(source, options)
    points = landmarks.points
    if np.isinf(points).any():
        raise source.error("a coordinate is infinite; correct it")
    if not points.size and not any(landmarks.curves):
        raise source.error("there are no landmarks in it; place them and save the file again")
    if options.dim in (None, points.shape[2]):
        return landmarks
    if options.dim == 2 and not np.nan_to_num(points[..., 2]).any():  # flat, as Slicer keeps 2-D
        return replace(landmarks, points=points[..., :2])
    raise source.error(f"its points are {points.shape[2]}-D; leave out dim={options.dim}")


def _read_format(source: Source, options: Options) -> Landmarks:
    if not source.content.strip():
        raise source.error("the file is empty; save it again")
    if dlib.recognises(source):  # first, since XML declares its own encoding
        return dlib.read(source)
    if source.opening.lstrip().startswith("{") or source.path.suffix.lower().endswith("json"):
        return _read_json(source, options)
    for reader in (tps, morphologika, slicer, asf, nts, pts):
        if reader.recognises(source):
            landmarks: Landmarks = reader.read(source, options)
            return landmarks
    return tables.read(source, options)


def _read_json(source: Source, options: Options) -> Landmarks:
    try:
        document = json.loads(source.text)
        if "markups" in document:
            return slicer.read_json(source, document, options)
        if "annotations" in document:
            return coco.read_json(source, document, options)
        if "version" in document and ("groups" in document or "landmarks" in document):
            return ljson.read_json(source, document, options)
    except json.JSONDecodeError as error:
        cause = f"the JSON is damaged or cut short ({error.msg}); export it again"
        raise source.error(cause, error.lineno) from None
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise source.error(f"the JSON is not laid out as it should be ({cause})") from error
    raise source.error(
        "this JSON is not Slicer markups, COCO keypoints or ljson; export one of them"
    )


def _pooled(parts: list[Landmarks], files: list[Path]) -> Landmarks:
    first = parts[0]
    for part, file in zip(parts, files):
        if part.points.shape[1:] != first.points.shape[1:]:
            ours, theirs = (
                "{} landmarks in {}-D".format(*p.points.shape[1:]) for p in (part, first)
            )
            raise ValueError(
                f"{file} has {ours} but {files[0]} has {theirs}; give files with the same landmarks"
            )
        if part.y_up != first.y_up:
            raise ValueError(
                f"y points up in one of {files[0]} and {file} and down in the other, which would "
                "mirror the shapes; read them apart"
            )
        # The same names in another order: files made by hand, one a specimen.
        names, usual = part.landmark_names or [], first.landmark_names or []
        if names != usual and sorted(names) == sorted(set(usual)) and len(names) == len(usual):
            places = {name: index for index, name in enumerate(names)}
            part.points = part.points[:, [places[name] for name in usual]]
    return pooled(parts)
