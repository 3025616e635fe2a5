"""menpo's ljson, versions 1 to 3, which stores 2-D points as y, x."""

from __future__ import annotations

from typing import Any

from .._landmarks import Landmarks, contours_from_links
from .._options import Options
from .._source import Source


def read_json(source: Source, document: dict[str, Any], options: Options) -> Landmarks:
    groups = document.get("groups")
    if isinstance(groups, list):  # version 1, whose groups are the parts of one shape
        rows: list[Any] = []
        links = []
        for part in groups:
            links += [(a + len(rows), b + len(rows)) for a, b in part.get("connectivity") or ()]
            rows += [landmark["point"] for landmark in part["landmarks"]]
    else:
        shape = (document if groups is None else options.choose(source, groups))["landmarks"]
        rows, links = shape["points"], shape.get("connectivity") or []
    points = source.points(rows)
    if points.shape[1] == 2:
        points = points[:, ::-1]
    return Landmarks(points, [source.name], contours=contours_from_links(links, len(points)))
