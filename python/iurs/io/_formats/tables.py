"""Landmarks in CSV and its kin: wide (a row a shape), long (a row a point), or one shape."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator

import numpy as np

from ..._arguments import Floats
from .._cells import guarded
from .._images import IMAGE_SUFFIXES
from .._landmarks import Landmarks
from .._numbers import spelled
from .._options import Options
from .._source import Source
from .._table import Table
from . import long_table
from .headings import coordinate_columns, coordinate_headings, numbered_columns
from .slicer import to_lps

LAYOUTS = ("xyxy", "xxyy", "columns-xyxy", "columns-xxyy")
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
    landmarks = coordinate_columns(table)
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


def _read_bare(table: Table, options: Options) -> Landmarks:
    """A table whose headings, if it has any, do not name the axes."""
    source, is_free = table.source, options.layout is None
    columns = numbered_columns(table) if is_free else table.numeric
    values = table.numbers(columns)
    layout = options.layout or "xyxy"
    if layout.startswith("columns") or len(columns) == 1:
        rows = values.T
        names = [
            table.names[column] or source.name_of(i, len(rows)) for i, column in enumerate(columns)
        ]
        return Landmarks(_arranged(table, rows, layout, options), names)
    identifiers = long_table.count_identifiers(table, values, options.dim) if is_free else None
    if identifiers is not None:
        others = _besides(table, columns[identifiers:])
        return _described(table, *long_table.gather(table, values[:, identifiers:], others))
    if _opens_with_identifier(table, columns[0], values, options):
        columns, values = columns[1:], values[:, 1:]
    if is_free and _hugs_diagonal(values):
        raise source.error(
            "the columns have no x and y headings and do not seem to alternate x and y; head them "
            "x1, y1 and so on, or give layout='xyxy', 'xxyy', 'columns-xyxy' or 'columns-xxyy'"
        )
    facts = {column: table.text(column) for column in _besides(table, columns)}
    return _described(table, _arranged(table, values, layout, options), [], [], facts)


def _hugs_diagonal(values: Floats) -> bool:
    """Whether like numbers stand side by side, as in every layout but that of x, y, x, y."""
    with np.errstate(all="ignore"):
        steps = np.abs(np.diff(values, axis=1))
        return bool(np.isfinite(steps).any() and np.nanmedian(steps) < 0.35 * np.nanstd(values))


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
    names = names or take(c for c in facts if table.names[c] and _NAME.fullmatch(table.names[c]))
    names = names or images or take(c for c in facts if len(set(facts[c])) == len(points))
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
            yield _line([*facts, *coordinate_headings(landmarks)]) + "\n"
            headed = True
        rows = spelled(landmarks.points, ",%r" * (count * dim) + "\n")
        for texts, row in zip(zip(*facts.values()), rows):
            yield _line(texts) + row.replace("nan", "NA")


def _cell(value: object) -> str:
    return "NA" if isinstance(value, float) and np.isnan(value) else guarded(str(value))


def _line(texts: Iterable[object]) -> str:
    """Cells as a line of CSV, without its end."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, texts))
    return line.getvalue().removesuffix("\r\n")
