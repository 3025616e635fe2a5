"""3D Slicer's markups, as fcsv and as JSON. Points come out in LPS."""

from __future__ import annotations

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._arguments import Floats
from .._landmarks import Landmarks, pooled
from .._options import Options
from .._source import Lines, Source

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.3.json#"
)
_SYSTEM = re.compile(r"#\s*CoordinateSystem\s*=\s*(\w+)", re.IGNORECASE)
_COLUMNS = re.compile(r"#\s*columns\s*=\s*(.*)", re.IGNORECASE)
_USUAL_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label"
_STATUS_COLUMN = 14  # undeclared; 0 is a point not placed and 3 a point skipped


def recognises(source: Source) -> bool:
    return (
        "markups fiducial file" in source.opening.lower() or source.path.suffix.lower() == ".fcsv"
    )


def read(source: Source, options: Options) -> Landmarks:
    lines = Lines(source)
    stated = _COLUMNS.search(source.opening)
    heading = (stated[1] if stated else _USUAL_COLUMNS).lower()
    separator = max(",;\t", key=heading.count)
    columns = [name.strip(' "') for name in heading.split(separator)]
    if not {"x", "y", "z"} <= set(columns):
        raise source.error("its columns do not include x, y and z; export it again")
    indices = [i for i, line in enumerate(lines.text) if line.strip(separator) and line[:2] != '"#']
    rows = [next(csv.reader([lines.text[i][:100_000]], delimiter=separator)) for i in indices]
    axes = [columns.index(axis) for axis in "xyz"]
    points = source.all_missing(1, len(rows), 3)[0]
    for index, row, point in zip(indices, rows, points):
        if len(row) <= max(axes):
            raise lines.error(index, "this row ends before its x, y and z; restore it")
        if len(row) != _STATUS_COLUMN + 2 or row[_STATUS_COLUMN].strip() not in ("0", "3"):
            point[:] = lines.values(index, [row[axis] for axis in axes])
    system = _SYSTEM.search(source.opening)
    label = columns.index("label") if "label" in columns else len(columns)
    names = [row[label] for row in rows] if all(len(row) > label for row in rows) else None
    points = to_lps(source, points, system[1] if system else "RAS")
    return Landmarks(points, [source.name], landmark_names=names)


def read_json(source: Source, document: dict[str, Any], options: Options) -> Landmarks:
    markups = [markup for markup in document["markups"] if markup.get("controlPoints")]
    shapes = [
        _markup(source, markup, markup.get("name") or source.name_of(index, len(markups)))
        for index, markup in enumerate(markups)
    ]
    kinds = {(markup.get("type"), len(markup["controlPoints"])) for markup in markups}
    if len(kinds) == 1 and options.group is None:
        return pooled(shapes)
    groups: dict[str, list[Landmarks]] = {}
    for shape in shapes:
        name = shape.names[0]
        groups[f"{name} {len(groups) + 1}" if name in groups else name] = [shape]
    return options.choose(source, groups)[0]


def _markup(source: Source, markup: dict[str, Any], name: str) -> Landmarks:
    controls = markup["controlPoints"]
    positions = [
        point["position"] if _is_placed(source, point) else [math.nan] * 3 for point in controls
    ]
    points = to_lps(source, source.points(positions, (3,)), markup.get("coordinateSystem", "LPS"))
    return Landmarks(points, [name], landmark_names=[str(c.get("label", "")) for c in controls])


def _is_placed(source: Source, point: dict[str, Any]) -> bool:
    status = point.get("positionStatus", "defined")
    if status not in ("defined", "undefined", "preview", "missing"):
        raise source.error(f"{status!r} is no positionStatus; write 'defined' or 'missing'")
    return bool(status == "defined")


def to_lps(source: Source, points: Floats, system: object) -> Floats:
    """Points of the named coordinate system, in LPS. Voxel indices stay as they are."""
    name = str(system).upper()
    if name in ("0", "RAS"):
        return np.column_stack([-points[:, :2], points[:, 2]])
    if name in ("1", "LPS", "2", "IJK"):
        return points
    raise source.error(f"its coordinate system is {system!r}; export it in LPS or RAS")


def write(batches: Iterable[Landmarks]) -> Iterator[str]:
    yield f'{{"@schema": "{_SCHEMA}", "markups": ['
    comma = ""
    for landmarks in batches:
        labels = landmarks.landmark_names or range(1, landmarks.points.shape[1] + 1)
        for name, shape in zip(landmarks.names, landmarks.points):
            controls = [
                {"label": str(label), "position": [*point, 0.0][:3], "positionStatus": "defined"}
                if placed
                else {"label": str(label), "positionStatus": "missing"}
                for label, point, placed in zip(labels, shape.tolist(), np.isfinite(shape).all(1))
            ]
            markup = {"type": "Fiducial", "name": name, "coordinateSystem": "LPS"}
            yield f"{comma}\n{json.dumps(markup | {'controlPoints': controls})}"
            comma = ","
    yield "\n]}\n"
