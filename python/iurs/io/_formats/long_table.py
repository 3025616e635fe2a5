"""Tables with a row for each point, in which other columns say whose point it is."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._arguments import Floats
from ..._errors import DataWarning, warn
from .._names import is_series, natural
from .._table import Table

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LANDMARK = re.compile(r"landmark|^lm|point|^pt|coord|node|part|marker|vertex", re.IGNORECASE)
_SHAPE = re.compile(
    r"shape|spec(?!ies)|indiv|sample|subject|image|photo|file|slice|frame|^id$|^name$|^label$",
    re.IGNORECASE,
)
_REPEAT = re.compile(r"^(side|rep|replicate|repeat|view)$", re.IGNORECASE)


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

    if landmark:
        keys = [key for key in keys if key is not shape]
        shape = _respelled(table, shape, landmark)
        landmark = _respelled(table, landmark, shape)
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
    return _indexed(column, table.text(column))


def _indexed(column: int, cells: list[str]) -> _Key:
    values = list(dict.fromkeys(cells))
    if is_series(values):
        values.sort(key=natural)
    places = {value: index for index, value in enumerate(values)}
    return _Key(column, values, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)))


def _joined(shape: _Key, part: _Key) -> _Key:
    """A key of two columns, with values such as "fly7 left"."""
    pairs = zip(shape.rows.tolist(), part.rows.tolist())
    return _indexed(shape.column, [f"{shape.values[a]} {part.values[b]}" for a, b in pairs])


def _pairs(first: _Key, second: _Key) -> NDArray[np.intp]:
    """How many rows have each pair of values that occurs."""
    return np.unique(first.rows * len(second.values) + second.rows, return_counts=True)[1]


def _respelled(table: Table, key: _Key, other: _Key) -> _Key:
    """The key with Tip and tip as one, unless both are in use. A lone name may be mistyped too."""
    counts = np.bincount(key.rows)
    usual = {key.values[i].casefold(): key.values[i] for i in np.argsort(counts, kind="stable")}
    if len(usual) < len(key.values):
        merged = _indexed(key.column, [usual[key.values[i].casefold()] for i in key.rows.tolist()])
        if _pairs(merged, other).max() == 1:
            key, counts = merged, np.bincount(merged.rows)
    if counts.min() == 1 and np.median(counts) > 3:
        lone = counts.argmin()
        cause = (
            f"{table.title(key.column)} {key.values[lone]} is on no other row; check its spelling"
        )
        warn(table.source.describe(cause, table.lines[np.argmax(key.rows == lone)]), DataWarning)
    return key


def _divided(shape: _Key, landmark: _Key, others: list[_Key]) -> _Key | None:
    """The shapes, divided by columns such as the side until none has a landmark twice."""
    while (count := len(_pairs(shape, landmark))) < len(shape.rows):
        finer = [_joined(shape, key) for key in others if _pairs(shape, key).min() >= 3]
        shape = max([shape, *finer], key=lambda key: len(_pairs(key, landmark)))
        if len(_pairs(shape, landmark)) == count:
            return None
    return shape


def _divides_evenly(shape: _Key, key: _Key) -> bool:
    """Whether the column cuts shapes into parts of one size, which could be shapes themselves."""
    sizes = _pairs(shape, key)
    return len(sizes) > len(shape.values) and bool(sizes.min() == sizes.max() >= 3)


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
        if likely and (divided := _divided(_filled(table, likely), landmark, rest)):
            return divided, _filled(table, landmark)
        row = first_clash(likely, landmark) or 0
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
    for key in headed(_SHAPE) + headed(_REPEAT):
        shape = _joined(shape, key) if _divides_evenly(shape, key) else shape
    for key in rest:
        is_grid = len(key.values) * len(shape.values) <= 1.25 * rows
        if key is not shape and is_grid and first_clash(shape, key) is None:
            if key.column < shape.column and not shapes:
                raise table.source.error(
                    "it is unclear which column names the shapes; head that one specimen, and "
                    "the one that names the points landmark"
                )
            return shape, key
    if part := next((key for key in rest if _divides_evenly(shape, key)), None):
        raise table.source.error(
            f"{table.title(part.column)} could tell shapes apart, or the parts of one "
            "shape; number the points of each shape in a column headed landmark"
        )
    return shape, None


def _filled(table: Table, key: _Key) -> _Key:
    if "" in key.values:
        row = int(np.argmax(key.rows == key.values.index("")))
        raise table.error(row, f"{table.title(key.column)} is empty; fill it in on every row")
    return key
