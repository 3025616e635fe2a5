"""Landmarks in CSV and its kin: wide (a row a shape), long (a row a point), or one shape."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from ..._arguments import Floats
from .._cells import guarded
from .._images import IMAGE_SUFFIXES
from .._landmarks import Landmarks
from .._names import listed, natural
from .._numbers import spelled
from .._options import Options
from .._source import Source
from .._table import Table
from . import long_table
from .slicer import to_lps

LAYOUTS = ("xyxy", "xxyy", "columns-xyxy", "columns-xxyy")
_LONGEST_HEADING = 200  # of a coordinate; the patterns take quadratic time
_UNIT = re.compile(r"\s*[(\[].*[)\]]$|[ _.](px|pixels?|[mcuµ]m)$", re.IGNORECASE)
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])(?:[ _.\-]+|(?=\d)|$)(?P<key>.*)", re.IGNORECASE)
_AXIS_LAST = re.compile(r"(?P<key>.*?)[ _.\-]*(?P<axis>[xyz])", re.IGNORECASE)
_AXIS_INSIDE = re.compile(r"(?P<head>.*?)[ _.]?(?P<axis>[xyz])[ _.]?(?P<key>\d+)", re.IGNORECASE)
_NAME = re.compile(r"(specimen|individual|sample|shape)?[ _.]?(name|id)?", re.IGNORECASE)
_IMAGE = re.compile(r"(image|img|photo|picture)[ _.]?(file|name|path)?|file ?_?name|file", re.I)


def read(source: Source, options: Options) -> Landmarks:
    table = Table(source, options.decimal)
    if options.layout:
        return _read_bare(table, options)
    headings = [name.lower() for name in table.names]
    for system in ("lps", "ras"):  # Slicer's own CSV
        if headings[:4] == ["label", *system]:
            points = to_lps(source, table.numbers([1, 2, 3]), system)
            return Landmarks(points, [source.name], landmark_names=table.text(0))
    landmarks = _coordinate_columns(table)
    if not landmarks:
        return _read_bare(table, options)
    columns = [column for axes in landmarks.values() for column in axes]
    others = _besides(table, columns)
    values = table.numbers(columns)
    if len(landmarks) == 1 and not any(key.isdecimal() for key, _ in landmarks):
        points, names, order, facts = long_table.gather(table, values, others)
    else:
        points, names = values.reshape(len(table), len(landmarks), -1), []
        order = [key for key, _ in landmarks]
        order = order if len(set(order)) == len(order) else []
        facts = {column: table.text(column) for column in others}
    return _described(table, points, names, order, facts)


def _besides(table: Table, columns: list[int]) -> list[int]:
    return sorted(set(range(len(table.names))).difference(columns))


def _coordinate_columns(table: Table) -> dict[tuple[str, int], list[int]]:
    """The columns of each landmark, by its name and the times that name has come before."""
    best: dict[tuple[str, int], dict[str, int]] = {}
    strays: list[int] = []
    for pattern in (_AXIS_FIRST, _AXIS_LAST, _AXIS_INSIDE):
        found: dict[tuple[str, int], dict[str, int]] = {}
        seen: Counter[tuple[str, str]] = Counter()
        for column, name in enumerate(table.names):
            if len(name) < _LONGEST_HEADING and (match := pattern.fullmatch(_UNIT.sub("", name))):
                key, axis = match["key"], match["axis"].lower()
                found.setdefault((key, seen[key, axis]), {})[axis] = column
                seen[key, axis] += 1
        paired = {key: axes for key, axes in found.items() if "x" in axes and "y" in axes}
        if len(paired) > len(best):
            best = paired
            # "sex" and "family" end like coordinates, but a lone x7 has lost its partner.
            strays = [
                column
                for key, axes in found.items()
                for column in axes.values()
                if key not in paired and re.search(r"\d|[ _.][xyzXYZ]$", table.names[column])
            ]
    depths = {len(axes) for axes in best.values()}
    if len(depths) > 1:
        strays += [axes["x"] for axes in best.values() if len(axes) == 2]
    if strays and len(best) > 1:
        raise table.source.error(
            f"the column {table.names[strays[0]]} lacks a partner; give each landmark the same axes"
        )
    keys = list(best)
    if len({re.sub(r"\d+", "", key) for key, _ in keys}) == 1 and not any(n for _, n in keys):
        keys.sort(key=lambda key: natural(key[0]))
    return {key: [best[key][axis] for axis in sorted(best[key])] for key in keys}


def _read_bare(table: Table, options: Options) -> Landmarks:
    """A table whose headings, if it has any, do not name the axes."""
    source = table.source
    columns = table.numeric if options.layout else _numbered_columns(table)
    values = table.numbers(columns)
    layout = options.layout or "xyxy"
    if layout.startswith("columns") or len(columns) == 1:
        rows = values.T
        names = [
            table.names[column] or source.name_of(i, len(rows)) for i, column in enumerate(columns)
        ]
        return Landmarks(_arranged(table, rows, layout, options), names)
    if (
        not options.layout
        and (identifiers := long_table.count_identifiers(table, values, options.dim)) is not None
    ):
        others = _besides(table, columns[identifiers:])
        return _described(table, *long_table.gather(table, values[:, identifiers:], others))
    if _opens_with_identifier(table, columns[0], values, options):
        columns, values = columns[1:], values[:, 1:]
    if not options.layout and np.isfinite(values).any():
        # Both other layouts put like numbers side by side, so that points hug the diagonal.
        steps = np.abs(np.diff(values, axis=1))
        if np.isfinite(steps).any() and np.nanmedian(steps) < 0.35 * np.nanstd(values):
            raise source.error(
                "the columns have no x and y headings and do not seem to alternate x and y; head "
                "them x1, y1 and so on, or give layout='xyxy', 'xxyy', 'columns-xyxy' or "
                "'columns-xxyy'"
            )
    facts = {column: table.text(column) for column in _besides(table, columns)}
    return _described(table, _arranged(table, values, layout, options), [], [], facts)


def _numbered_columns(table: Table) -> list[int]:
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


def _opens_with_identifier(table: Table, column: int, values: Floats, options: Options) -> bool:
    """Whether the first column of numbers only numbers the shapes."""
    first, count = values[:, 0], values.shape[1]
    heading = table.names[column]
    if any(table.names) and _NAME.fullmatch(heading):
        return True
    if column or heading or (first != np.round(first)).any():
        return False
    if len(first) > 2 and (np.diff(first) == 1).all():
        return True
    if len(set(first.tolist())) < len(first):
        return False
    if options.dim:
        return bool(count % options.dim == 1)
    if count % 6 in (3, 4) and (count % 2 or (values[:, 1:] % 1).any()):
        raise table.source.error(
            "the first column could be an identifier or a coordinate; head the columns x1, y1 and "
            "so on, or say what the points are with dim=2 or dim=3"
        )
    return bool(count % 2)


def _arranged(table: Table, rows: Floats, layout: str, options: Options) -> Floats:
    dim = options.dimension(table.source, rows.shape[1])
    if layout.endswith("xxyy"):
        return rows.reshape(len(rows), dim, -1).transpose(0, 2, 1)
    return rows.reshape(len(rows), -1, dim)


def _described(
    table: Table, points: Floats, names: list[str], order: list[str], facts: dict[int, list[str]]
) -> Landmarks:
    """Shapes, with their names, images and scales taken from the other columns."""
    facts = {column: texts for column, texts in facts.items() if table.names[column] or any(texts)}

    def take(columns: Iterable[int]) -> list[str]:
        return next((facts.pop(column) for column in list(columns)), [])

    def are_images(texts: list[str]) -> bool:
        return all(text[text.rfind(".") :].lower() in IMAGE_SUFFIXES for text in texts)

    images = take(c for c in facts if _IMAGE.fullmatch(table.names[c]))
    scales = take(c for c in facts if table.names[c].lower() == "scale" and c in table.numeric)
    named = sorted(
        (c for c in facts if _NAME.fullmatch(table.names[c])), key=lambda c: not table.names[c]
    )
    names = (
        names
        or take(named)
        or images
        or take(c for c in facts if len(set(facts[c])) == len(points))
    )
    images = images or next((t for t in (names, *facts.values()) if t and are_images(t)), [])
    return Landmarks(
        points,
        names or [table.source.name_of(row, len(points)) for row in range(len(points))],
        list(images),
        scales=np.array([table.number(text) for text in scales]),
        landmark_names=order or None,
        labels={table.title(column): texts for column, texts in facts.items()},
    )


def write(batches: Iterable[Landmarks]) -> Iterator[str]:
    headed = False
    for landmarks in batches:
        _, count, dim = landmarks.points.shape
        facts: dict[str, Iterable[object]] = {"name": landmarks.names}
        if any(landmarks.images):
            facts["image"] = [image or "" for image in landmarks.images]
        if not np.isnan(landmarks.scales).all():
            facts["scale"] = landmarks.scales.tolist()
        facts |= {name: texts for name, texts in landmarks.labels.items() if name not in facts}
        if not headed:
            yield csv_line([*facts, *_headings(landmarks)]) + "\n"
            headed = True
        rows = spelled(landmarks.points, ",%r" * (count * dim) + "\n")
        for texts, row in zip(zip(*facts.values()), rows):
            yield csv_line(texts) + row.replace("nan", "NA")


def _headings(landmarks: Landmarks) -> list[str]:
    _, count, dim = landmarks.points.shape
    names = landmarks.landmark_names or []
    # Names that differ only in a number are sorted on reading, so they must be in order already.
    is_series = len({re.sub(r"\d+", "", name) for name in names}) == 1
    if len(set(names)) < count or (is_series and names != sorted(names, key=natural)):
        names = [str(number) for number in range(1, count + 1)]
    return [axis + n if n.isdecimal() else f"{n}_{axis}" for n in names for axis in "xyz"[:dim]]


def csv_line(texts: Iterable[object]) -> str:
    """Cells as a line of CSV, without its end."""
    line = io.StringIO()
    csv.writer(line).writerow("NA" if text != text else guarded(str(text)) for text in texts)
    return line.getvalue().removesuffix("\r\n")
