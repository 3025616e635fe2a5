"""Tables with a row for each point, in which other columns say whose point it is."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._arguments import Floats
from .._names import is_series, natural
from .._table import Table

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LANDMARK = re.compile(r"landmark|^lm|point|^pt|coord|node|part|marker|vertex", re.IGNORECASE)
_SHAPE = re.compile(
    r"shape|spec(?!ies)|indiv|sample|subject|image|photo|file|slice|frame|^id$|^name$|^label$",
    re.IGNORECASE,
)


class _Key(NamedTuple):
    """A column's distinct values in their proper order, and which of them each row has."""

    column: int
    values: list[str]
    rows: NDArray[np.intp]


def count_identifiers(table: Table, values: Floats, dim: int | None) -> int | None:
    """How many columns of numbers precede the coordinates, or None if a row is not one point."""
    count = values.shape[1]
    if count > 5:
        return None
    whole = (values == np.round(values)).all(axis=0)
    steps = np.diff(values, axis=0)
    # An identifier counts the rows, stays the same for a shape, or counts within each shape.
    counts = whole & (len(values) > 2) & ((steps == 1).sum(axis=0) >= 0.65 * len(steps))
    counts &= ((steps == 1) | (values[1:] == values[0])).all(axis=0)
    stays = whole & ((steps == 0).sum(axis=0) >= 0.65 * len(steps))
    if count >= 4 and ((stays[0] and counts[1]) or (counts[0] and stays[1])):
        return 2
    if count in (3, 4) and counts[0]:
        return 1
    sizes = set(np.unique(values[:, 0], return_counts=True)[1].tolist())
    if count in (3, 4) and stays[0] and len(sizes) == 1 and steps[:, 0].any():
        if count == 3 and not dim:
            raise table.source.error(
                "the first column could number 2-D shapes or be the x of a 3-D one; "
                "say which with dim=2 or dim=3"
            )
        return count - (dim or 3) if count == 3 else 1
    return 0 if count <= 3 else None


def gather(
    table: Table, values: Floats, others: list[int]
) -> tuple[Floats, list[str], list[str], dict[int, list[str]]]:
    """The shapes, their names, the landmarks' names, and the columns that describe whole shapes."""
    keys = [_key(table, column) for column in others]
    shape, landmark = _roles(table, keys)
    if shape is None:
        order = np.argsort(landmark.rows) if landmark else slice(None)
        facts = {key.column: key.values for key in keys if len(key.values) == 1}
        return values[None, order], [], landmark.values if landmark else [], facts

    counts = np.bincount(shape.rows)
    if landmark:
        points = table.source.all_missing(len(counts), len(landmark.values), values.shape[1])
        points[shape.rows, landmark.rows] = values
    elif (odd := np.flatnonzero(counts != counts[0])).size:
        raise table.error(
            int(np.argmax(shape.rows == odd[0])),
            f"{shape.values[odd[0]]} has {counts[odd[0]]} points and {shape.values[0]} has "
            f"{counts[0]}; give all shapes the same landmarks, or add a column that numbers them",
        )
    else:
        points = values[np.argsort(shape.rows, kind="stable")].reshape(len(counts), counts[0], -1)
    facts = {}
    for key in keys:
        each = np.empty(len(counts), np.intp)
        each[shape.rows] = key.rows
        if key is not shape and (each[shape.rows] == key.rows).all():
            facts[key.column] = [key.values[index] for index in each.tolist()]
    return points, shape.values, landmark.values if landmark else [], facts


def _key(table: Table, column: int) -> _Key:
    cells = table.text(column)
    values = list(dict.fromkeys(cells))
    if is_series(values):
        values.sort(key=natural)
    places = {value: index for index, value in enumerate(values)}
    return _Key(column, values, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)))


def _roles(table: Table, keys: list[_Key]) -> tuple[_Key | None, _Key | None]:
    """The column that tells shapes apart and the one that tells landmarks apart, if any."""
    rows = len(table)

    def headed(pattern: re.Pattern[str]) -> list[_Key]:
        return [key for key in keys if pattern.search(table.names[key.column])]

    def repeats(key: _Key) -> bool:
        return 1 < len(key.values) < rows

    def first_clash(shape: _Key | None, landmark: _Key) -> int | None:
        cells = landmark.rows + (shape.rows * len(landmark.values) if shape else 0)
        order = np.argsort(cells, kind="stable")
        again = order[1:][np.diff(cells[order]) == 0]
        return int(again.min()) if again.size else None

    landmarks = [key for key in headed(_LANDMARK) if len(key.values) > 1]
    rest = [key for key in keys if repeats(key) and all(key is not other for other in landmarks)]
    shapes = [key for key in rest if _SHAPE.search(table.names[key.column])]
    if landmarks and repeats(landmark := landmarks[0]):
        for shape in shapes + rest:
            if first_clash(shape, landmark) is None:
                return _filled(table, shape), _filled(table, landmark)
        likely = next(iter(shapes + rest), None)
        row = first_clash(likely and _filled(table, likely), landmark) or 0
        raise table.error(
            row,
            f"landmark {landmark.values[landmark.rows[row]]} comes a second time; remove the "
            "row, or give each shape a name of its own in a column headed specimen",
        )

    # Without headings to go by, a shape's rows lie together, and there are at least three.
    def runs(key: _Key) -> int:
        return int(np.count_nonzero(np.diff(key.rows))) + 1

    unique = [key for key in landmarks + keys if len(key.values) == rows]
    together = [key for key in rest if runs(key) == len(key.values) <= rows / 3]
    candidates = [key for key in shapes if runs(key) < rows] or ([] if landmarks else together)
    if not candidates:
        return None, unique[0] if unique and (landmarks or unique[0].column == 0) else None
    shape = _filled(table, max(candidates, key=lambda key: len(key.values)))
    for key in rest:
        is_grid = len(key.values) * len(shape.values) <= 1.25 * rows
        if key is not shape and is_grid and first_clash(shape, key) is None:
            if key.column < shape.column and not shapes:
                raise table.source.error(
                    "it is unclear which column names the shapes; head that one specimen, and "
                    "the one that names the points landmark"
                )
            return shape, key
    return shape, None


def _filled(table: Table, key: _Key) -> _Key:
    if "" in key.values:
        row = int(np.argmax(key.rows == key.values.index("")))
        raise table.error(row, f"{table.title(key.column)} is empty; fill it in on every row")
    return key
