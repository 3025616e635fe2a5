"""Cutting a file's rows down to the body of its table."""

from __future__ import annotations

import re
from itertools import repeat

import numpy as np

from .._errors import DataWarning, warn
from ._cells import IDENTIFIER, SUMMARY, TOTAL, unguarded
from ._layout import Layout, find_layout
from ._numbers import is_missing, is_number
from ._rows import COMMENT, Rows

_SAMPLED_CELLS = 400


def cut_to_body(rows: Rows, decimal: str | None) -> tuple[list[str], list[int]]:
    """Leave only rows of data, all of one width. Gives the columns' names and the numeric ones."""
    last_comment = _drop_comments(rows)
    layout = _layout(rows)
    width = len(layout.numeric)
    headings = layout.names or _commented_header(last_comment, width)
    if width == 2 and layout.start and not (headings or decimal):
        _refuse_split_decimals(rows, layout.start)
    rows.narrow(slice(layout.start, None))
    if any(headings[width:]) or (headings and any(rows.cells(0)[len(headings) :])):
        raise _ragged(rows, 0, len(headings))

    names = [unguarded(name.lstrip("# ")) for name in (headings + [""] * width)[:width]]
    kinds = _settled(rows, layout.numeric)
    void = {index for index, kind in enumerate(kinds) if kind is None and not names[index]}
    while len(names) - 1 in void:
        names.pop()
    _drop_footer(rows)
    _drop_strays(rows, layout.names, len(names))
    for index, name in enumerate(names):
        if name and IDENTIFIER.fullmatch(name) and _has_text(rows, index):
            kinds[index] = False
    if kinds[0] is False:
        _drop_subtotals(rows)
    return names, [i for i, kind in enumerate(kinds) if kind is not False and i not in void]


def _drop_comments(rows: Rows) -> list[str]:
    """Gives the cells of the last comment above the table."""
    if "#" not in rows.source.text:
        return []
    wanted = [not COMMENT.match(row) for row in rows.text]
    above = [*wanted, True].index(True)
    last = rows.cells(above - 1) if above else []
    rows.keep(wanted)
    return last


def _layout(rows: Rows) -> Layout:
    width = len(rows.cells(len(rows) // 2)) if rows else 1
    sample = rows.spread(max(4, min(40, _SAMPLED_CELLS // width)))
    opening = [rows.cells(row) for row in range(min(len(rows), max(12, len(sample))))]
    later = [rows.cells(row) for row in sample if row >= len(opening)]
    layout = find_layout(opening, later, rows.separator)
    if layout is None or layout.start == len(rows):
        raise rows.source.error("there are no rows of numbers in it; check that it is the file")
    return layout


def _commented_header(cells: list[str], width: int) -> list[str]:
    """The names in a comment such as "# x y", which NumPy writes."""
    names = cells[1:] if cells[:1] == ["#"] and len(cells) > width else cells
    return names if len(names) == width and not any(map(is_number, names)) else []


def _refuse_split_decimals(rows: Rows, start: int) -> None:
    """Under one word, 1,5 may be a number with its heading, or two numbers with their title."""
    whole = all(re.fullmatch(r"-?\d+(,\d+)?", row) for row in rows.text[start : start + 40])
    if whole and len(rows.cells(start - 1)) == 1:
        raise rows.source.error(
            "this is either two columns or one with decimal commas; "
            "say which with decimal='.' or decimal=','"
        )


def _settled(rows: Rows, numeric: list[bool | None]) -> list[bool | None]:
    """Whether each column holds numbers, after a look down those that the sample left empty."""
    kinds = list(numeric)
    empty = {index for index, kind in enumerate(kinds) if kind is None}
    for row in rows.text if empty else ():
        cells = row.split(rows.joint)
        for index in [i for i in empty if i < len(cells) and not is_missing(cells[i].strip())]:
            kinds[index] = is_number(cells[index].strip())
            empty.remove(index)
    return kinds


def _has_text(rows: Rows, column: int) -> bool:
    cells = (rows.cells(row)[column] for row in rows.spread(20))
    return not all(is_number(cell) or is_missing(cell) for cell in cells)


def _drop_subtotals(rows: Rows) -> None:
    """Among rows that start with a label, drop the totals and point out what else may be one."""
    labels = [row.partition(rows.joint)[0].strip() for row in rows.text]
    suspects = set(filter(SUMMARY.fullmatch, set(labels)))
    if not labels[-1] and all(labels[:-1]):
        suspects.add("")
    totals = set(filter(TOTAL.fullmatch, suspects - {labels[0]}))
    for label in sorted(suspects - {labels[0]}, key=labels.index):
        cause = (
            f"left out the rows labelled {label}, this one first"
            if label in totals
            else f"read this row as data, though its label is {label or 'empty'}; "
            "remove it if it sums up others"
        )
        warn(rows.source.describe(cause, rows.lines[labels.index(label)]), DataWarning)
    if totals:
        rows.keep([label not in totals for label in labels])


def _drop_footer(rows: Rows) -> None:
    end = len(rows)
    while end > 1 and _is_footer(rows.cells(end - 1)):
        end -= 1
        warn(rows.source.describe("left out this note or total", rows.lines[end]), DataWarning)
    if end < len(rows):
        rows.narrow(slice(end))


def _is_footer(cells: list[str]) -> bool:
    first, *others = [cell for cell in cells if cell] or [""]
    is_note = " " in first and not any(is_number(c) or is_missing(c) for c in (first, *others))
    return is_note or bool(SUMMARY.fullmatch(first))


def _drop_strays(rows: Rows, header: list[str], width: int) -> None:
    """Drop repeats of the header and comments such as #note, and refuse rows of another width."""
    joints = np.fromiter(map(str.count, rows.text, repeat(rows.joint)), int, len(rows))
    suspects = set(np.flatnonzero(joints != width - 1).tolist())
    if header and rows.source.text.count(mark := max(header, key=len)) > 1:
        suspects.update(row for row, text in enumerate(rows.text) if mark in text)
    strays = set()
    for row in sorted(suspects):
        cells = rows.cells(row)
        is_ragged = len(cells) < width or any(cells[width:])
        if cells == header or (is_ragged and cells[0].startswith("#")):
            strays.add(row)
        elif is_ragged:
            raise _ragged(rows, row, width)
    if strays:
        rows.keep([row not in strays for row in range(len(rows))])


def _ragged(rows: Rows, row: int, width: int) -> ValueError:
    cause = f"this row has {len(rows.cells(row))} cells where {width} belong"
    return rows.error(row, f"{cause}; give each column one cell")
