"""The headings that make a table's columns coordinates."""

from __future__ import annotations

import re
from collections import Counter
from typing import TypeAlias

from .._landmarks import Landmarks
from .._names import is_series, listed, natural
from .._table import Table

Key: TypeAlias = tuple[str, int]
"""A landmark's name, and the number of times that this name has come before."""

_LONGEST_HEADING = 200  # of a coordinate; the patterns take quadratic time
_UNIT = re.compile(r"\s*[(\[].*[)\]]$|[ _.](px|pixels?|[mcuµ]m)$", re.IGNORECASE)
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])(?:[ _.\-]+|(?=\d)|$)(?P<key>.*)", re.IGNORECASE)
_AXIS_LAST = re.compile(r"(?P<key>.*?)[ _.\-]*(?P<axis>[xyz])", re.IGNORECASE)
_AXIS_INSIDE = re.compile(r".*?[ _.]?(?P<axis>[xyz])[ _.]?(?P<key>\d+)", re.IGNORECASE)


def coordinate_columns(table: Table) -> dict[Key, list[int]]:
    """The columns of each landmark, under the style of heading that pairs the most x with y."""
    styles = (_axes_by_key(table.names, style) for style in (_AXIS_FIRST, _AXIS_LAST, _AXIS_INSIDE))
    found = max(styles, key=lambda style: sum(map(_is_point, style.values())))
    points = {key: axes for key, axes in found.items() if _is_point(axes)}
    if len(points) > 1:
        _refuse_strays(table, found, max(map(len, points.values())))
    keys = list(points)
    if is_series(name for name, _ in keys) and not any(repeats for _, repeats in keys):
        keys.sort(key=lambda key: natural(key[0]))
    return {key: [points[key][axis] for axis in sorted(points[key])] for key in keys}


def _axes_by_key(names: list[str], style: re.Pattern[str]) -> dict[Key, dict[str, int]]:
    found: dict[Key, dict[str, int]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for column, name in enumerate(names):
        if len(name) < _LONGEST_HEADING and (match := style.fullmatch(_UNIT.sub("", name))):
            key, axis = match["key"], match["axis"].lower()
            found.setdefault((key, seen[key, axis]), {})[axis] = column
            seen[key, axis] += 1
    return found


def _is_point(axes: dict[str, int]) -> bool:
    return "x" in axes and "y" in axes


def _refuse_strays(table: Table, found: dict[Key, dict[str, int]], dim: int) -> None:
    """Headings such as "sex" only end like a coordinate, but a lone x7 has lost its partner."""
    for axes in found.values():
        name = table.names[min(axes.values())]
        if len(axes) < dim and (_is_point(axes) or re.search(r"\d|[ _.][xyzXYZ]$", name)):
            cause = f"the column {name} lacks a partner; give each landmark the same axes"
            raise table.source.error(cause)


def numbered_columns(table: Table) -> list[int]:
    """The columns that may be coordinates: all without headings, or a series such as V1, V2."""
    if not any(table.names[column] for column in table.numeric):
        return table.numeric
    series: dict[str, list[int]] = {}
    for column in table.numeric:
        if (name := table.names[column])[-1:].isdigit():
            series.setdefault(name.rstrip("0123456789"), []).append(column)
    longest = max(series.values(), key=len, default=[])
    if len(longest) < 2:
        raise table.source.error(
            f"the headings ({listed(map(table.title, table.numeric))}) do not say which columns "
            "are coordinates; head them x and y, or x1, y1, x2, y2 and so on"
        )
    return longest


def coordinate_headings(landmarks: Landmarks) -> list[str]:
    """Headings from which ``coordinate_columns`` finds the landmarks in their order."""
    _, count, dim = landmarks.points.shape
    names = landmarks.landmark_names or []
    if len(set(names)) < count or (is_series(names) and names != sorted(names, key=natural)):
        names = [str(number) for number in range(1, count + 1)]
    return [axis + n if n.isdecimal() else f"{n}_{axis}" for n in names for axis in "xyz"[:dim]]
