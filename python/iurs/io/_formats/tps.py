"""TPS, the format of tpsDig: records of LM=, rows of points, and KEY=value lines."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ..._arguments import Floats
from ..._errors import DataWarning, warn
from .._landmarks import Landmarks
from .._names import stem
from .._numbers import is_number, spelled
from .._options import Options
from .._source import Lines, Source

_OPENING = re.compile(r"^[ \t]*LM3?[ \t]*=", re.IGNORECASE | re.MULTILINE)
_MISSING = -1.0
_LABELS = ("COMMENT", "VARIABLES")


@dataclass
class _Record:
    line: int
    rows: slice  # among all the file's rows of numbers
    curves: list[slice] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    scale: float = math.nan

    @property
    def count(self) -> int:
        return int(self.rows.stop - self.rows.start)


def recognises(source: Source) -> bool:
    return bool(_OPENING.search(source.opening))


def read(source: Source, options: Options) -> Landmarks:
    lines = Lines(source)
    records, indices, widths = _records(lines)
    values = lines.numbers(indices, widths)
    options.blank_out(values, _MISSING)
    records = _alike(lines, records, options)
    count = max(record.count for record in records)
    points = source.all_missing(len(records), count, values.shape[1])
    for shape, record in zip(points, records):
        shape[: record.count] = values[record.rows]
    facts = [record.facts for record in records]
    return Landmarks(
        points,
        names=[
            fact.get("ID") or stem(fact.get("IMAGE", "")) or source.name_of(row, len(facts))
            for row, fact in enumerate(facts)
        ],
        images=[fact.get("IMAGE") for fact in facts],
        scales=np.array([record.scale for record in records]),
        curves=[[values[rows] for rows in record.curves] for record in records],
        labels={
            key.lower(): [fact.get(key, "") for fact in facts]
            for key in _LABELS
            if any(key in fact for fact in facts)
        },
        y_up=values.shape[1] == 2,
    )


def _records(lines: Lines) -> tuple[list[_Record], list[int], tuple[int, ...]]:
    """The records, the lines that hold points, and how many numbers a point may have."""
    text = lines.text
    first = next(index for index, line in enumerate(text) if _OPENING.match(line))
    for index, line in enumerate(text[:first]):
        if all(map(is_number, line.split())):
            raise lines.error(index, "points come before the first LM= line; restore that line")
    keyed = [index for index, line in enumerate(text) if "=" in line and index >= first]
    records: list[_Record] = []
    indices: list[int] = []
    declared_curves: list[tuple[int, int, _Record]] = []
    widths: tuple[int, ...] = (2, 3)
    for index, following in zip(keyed, [*keyed[1:], len(text)]):
        key, _, value = text[index].partition("=")
        key, value, found = key.rstrip().upper(), value.lstrip(), following - index - 1
        if key in ("LM", "LM3", "POINTS"):
            count, *name = value.split(None, 1) or [""]
            lines.check_count(index, lines.count(index, count), found, "points")
            rows = slice(len(indices), len(indices) + found)
            indices += range(index + 1, following)
            if key == "POINTS":
                records[-1].curves.append(rows)
            else:
                records.append(_Record(index, rows, facts={"ID": name[0]} if name else {}))
                widths = (3,) if key == "LM3" else widths
        elif key == "CHAIN":
            warn(lines.describe(index, "passed over an outline in chain code"), DataWarning)
        elif found and (key != "COMMENT" or is_number(text[index + 1].split()[0])):
            raise lines.error(index + 1, "no LM= or POINTS= line declares this row; restore it")
        elif key == "CURVES":
            declared_curves.append((index, lines.count(index, value), records[-1]))
        elif key == "SCALE":
            records[-1].scale = _scale(lines, index, value)
        else:
            records[-1].facts[key] = value
    for index, declared, record in declared_curves:
        if "OUTLINES" not in record.facts:  # whose points are read as further curves
            lines.check_count(index, declared, len(record.curves), "curves")
    return records, indices, widths


def _scale(lines: Lines, index: int, value: str) -> float:
    [scale] = lines.values(index, [value])
    if scale > 0:
        return scale
    warn(lines.describe(index, f"SCALE={value} gives no scale; the record has none"), DataWarning)
    return math.nan


def _alike(lines: Lines, records: list[_Record], options: Options) -> list[_Record]:
    """Records with one count of landmarks. LM=0 is a photograph yet to be marked, and fits any."""
    groups: dict[str, list[_Record]] = {}
    for record in records:
        if record.count:
            groups.setdefault(str(record.count), []).append(record)
    if len(groups) < 2:
        return records
    if options.group is not None:
        return options.choose(lines.source, groups)
    usual, odd, *_ = sorted(groups.values(), key=len, reverse=True)
    name = odd[0].facts.get("IMAGE") or "this record"
    others = "another has" if len(usual) == 1 else f"{len(usual)} other records have"
    raise lines.error(
        odd[0].line,
        f"{name} has {odd[0].count} landmarks but {others} {usual[0].count}; "
        f"correct it, or read only the others with group={usual[0].count}",
    )


def write(batches: Iterable[Landmarks]) -> Iterator[str]:
    for landmarks in batches:
        if (landmarks.points == _MISSING).all(axis=2).any():
            warn("a true point is TPS's code for missing; read with missing=None", DataWarning)
        _, count, dim = landmarks.points.shape
        for row, shape in enumerate(_rows(landmarks.points)):
            text = f"{'LM3' if dim == 3 else 'LM'}={count}\n{shape}"
            if curves := landmarks.curves[row]:
                text += f"CURVES={len(curves)}\n"
                text += "".join(f"POINTS={len(c)}\n{_rows(np.array([c]))[0]}" for c in curves)
            scale = float(landmarks.scales[row])
            facts = {
                "IMAGE": landmarks.images[row],
                "ID": landmarks.names[row],
                "SCALE": None if math.isnan(scale) else repr(scale),
                **_labels(landmarks, row),
            }
            for key, value in facts.items():
                if value:
                    text += f"{key}={' '.join(str(value).splitlines())}\n"
            yield text


def _labels(landmarks: Landmarks, row: int) -> dict[str, str]:
    """A record's COMMENT and VARIABLES. Labels for which TPS has no key join the comment."""
    labels = {name: texts[row] for name, texts in landmarks.labels.items()}
    comment, variables = (labels.pop(key.lower(), "") for key in _LABELS)
    notes = [comment, *(f"{name}: {text}" for name, text in labels.items())]
    return {"COMMENT": "; ".join(filter(None, notes)), "VARIABLES": variables}


def _rows(shapes: Floats) -> list[str]:
    missing = np.isnan(shapes).any(axis=2, keepdims=True)
    _, count, dim = shapes.shape
    return spelled(np.where(missing, _MISSING, shapes), (" ".join(["%r"] * dim) + "\n") * count)
