"""The three formats called .pts: count-first (Cootes), ibug (300-W) and IDAV Landmark."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from decimal import Context, Decimal

import numpy as np

from .._landmarks import Landmarks
from .._numbers import spelled
from .._options import Options
from .._source import Lines, Source

_IBUG = re.compile(r"^[ \t]*n_points[ \t]*:", re.IGNORECASE | re.MULTILINE)
_IDAV = re.compile(r"\s*version[ \t]+\d", re.IGNORECASE)
_COUNT_FIRST = re.compile(r"\s*\d+[ \t]*\n\s*[-+.\d][^\s;]*[ \t]+[-+.\d]")
_COMMA_SEPARATED = re.compile(r"[^\s,]+(, ?[^\s,]+)+")
# ibug counts from 1. Adding 1 and taking it away loses bits where the sum has another binary
# exponent, but never in decimal.
_EXACT = Context(prec=400)


def recognises(source: Source) -> bool:
    text = source.opening
    if _IBUG.search(text) or _IDAV.match(text) or _COUNT_FIRST.match(text):
        return True
    # A count may share its line with the points. Rows of one width are a table without a count.
    rows = [words for line in text.split("\n") if (words := line.split()) and words[0][0] != "#"]
    is_counted = bool(rows) and rows[0][0].isdecimal()
    is_table = len(rows) > 1 and len(rows[0]) == len(rows[1]) > 1
    return source.path.suffix.lower() == ".pts" and is_counted and not is_table


def read(source: Source, options: Options) -> Landmarks:
    lines = Lines(source)
    if _IBUG.search(source.opening):
        return _read_ibug(lines)
    if _IDAV.match(source.opening):
        return _read_idav(lines)
    return _read_count_first(lines, options)


def _read_ibug(lines: Lines) -> Landmarks:
    header = next(index for index, line in enumerate(lines.text) if _IBUG.match(line))
    count = lines.count(header, lines.text[header].partition(":")[2].rstrip("{"))
    if not lines.text[-1].endswith("}"):
        raise lines.error(len(lines.text), "the closing } is absent; restore the end of the file")
    rows = {
        i: row for i, line in enumerate(lines.text) if i > header and (row := line.strip("{} \t"))
    }
    lines.check_count(header, count, len(rows), "points")
    points = lines.numbers(list(rows), rows=list(rows.values()))
    words = " ".join(rows.values()).replace(",", ".").replace("−", "-").split()
    points -= 1
    near_power_of_two = (np.frexp(points - 1)[1] != np.frexp(points + 2)[1]) | (abs(points) < 4)
    for index in np.flatnonzero(near_power_of_two).tolist():
        points.flat[index] = float(_EXACT.subtract(Decimal(words[index]), 1))
    return Landmarks(points, [lines.source.name])


def _read_idav(lines: Lines) -> Landmarks:
    indices = range(2, len(lines.text))
    lines.check_count(1, lines.count(1, "".join(lines.text[1:2])), len(indices), "points")
    rows = [lines.text[index].rsplit(None, 3) for index in indices]
    points = lines.numbers(indices, (3,), [" ".join(row[1:]) for row in rows])
    return Landmarks(points, [lines.source.name], landmark_names=[row[0] for row in rows])


def _read_count_first(lines: Lines, options: Options) -> Landmarks:
    first, *rest = "".join(lines.text[:1]).split(None, 1) or [""]
    count = lines.count(0, first)
    rows = ["".join(rest), *lines.text[1:]]
    if len(rows) == count + 1 and all(map(_COMMA_SEPARATED.fullmatch, rows[1:])):
        rows = [row.replace(",", " ") for row in rows]  # a point a line, so these are no decimals
    values = lines.stream(range(len(rows)), rows)
    # The count alone cannot tell 3-D points from half as many 2-D points again.
    dim = options.dim or (3 if len(rows[-1].split()) == 3 else 2)
    lines.check_count(0, count, len(values) // dim, "points")
    lines.check_count(0, count * dim, len(values), "coordinates")
    return Landmarks(values.reshape(count, dim), [lines.source.name])


def write_count_first(batches: Iterable[Landmarks]) -> Iterator[str]:
    [landmarks] = batches
    _, count, dim = landmarks.points.shape
    yield from spelled(landmarks.points, f"{count}\n" + (" ".join(["%r"] * dim) + "\n") * count)


def write_ibug(batches: Iterable[Landmarks]) -> Iterator[str]:
    [landmarks] = batches
    yield f"version: 1\nn_points: {landmarks.points.shape[1]}\n{{\n"
    for point in landmarks.points[0].tolist():
        yield " ".join(str(_EXACT.add(Decimal(repr(value)), 1)) for value in point) + "\n"
    yield "}\n"


def write_idav(batches: Iterable[Landmarks]) -> Iterator[str]:
    [landmarks] = batches
    [points] = landmarks.points
    yield f"Version 1.0\n{len(points)}\n"
    names = landmarks.landmark_names or [""] * len(points)
    for index, (name, row) in enumerate(zip(names, spelled(points, "%r %r %r\n"))):
        yield f"{'_'.join(name.lstrip('#').split()) or f'S{index:03}'} {row}"
