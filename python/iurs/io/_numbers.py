"""Numbers as people and spreadsheets spell them."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from itertools import islice

from .._arguments import Floats, floats
from .._core.text import spell_rows

MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "?", ".", "-", "--", "—", "–"}
)
_SPACERS = " '’\u00a0\u202f"


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{3}})+)"
    fraction = r"\.\d*" if decimal == "." else r",\d+"  # 290. is a number, but 290, ends a cell
    return rf"[-+−]?(?:{whole}(?:{fraction})?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_NUMBER = {".": re.compile(_grammar(".", ",")), ",": re.compile(_grammar(",", "."))}
_PLAIN = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}


@lru_cache(4096)  # finding a table's layout asks about each sampled cell several times
def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_missing(cell: str) -> bool:
    """Whether the cell is empty or says that it has no value."""
    return cell.lower() in MISSING


def parse(cell: str, decimal: str = ".") -> float:
    """The cell's finite value, or NaN if it has none."""
    cell = cell.strip()
    if is_missing(cell):
        return math.nan
    try:  # most cells are plain, and need no pattern
        value = float(cell) if decimal == "." and "_" not in cell else None
    except ValueError:
        value = None
    if value is None and _NUMBER[decimal].fullmatch(cell):
        value = float(cell.translate(_PLAIN[decimal]))
    if value is not None and math.isfinite(value):
        return value
    raise ValueError(f"{cell[:40]!r} is not a finite number; correct it, or write NA")


def decimal_marks(text: str, separator: str) -> tuple[str | None, str | None]:
    """The decimal mark that most cells call for, if any does, and a cell that leaves it open.

    Such a cell is 1,234. Its like with a point is not reported: that is a decimal by custom.
    """
    edge = re.escape(separator + "\n")
    marked = re.finditer(rf"(?<![^{edge}]) *([-+−]?\d*[.,][\d.,eE+-]+) *(?![^{edge}])", text)
    votes, open_cell = {".": 0, ",": 0}, None
    for match in islice(marked, 5000):
        marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(match[1])]
        if len(marks) == 1:
            votes[marks[0]] += 1
            if votes[marks[0]] == 50:
                break
        elif marks and "," in match[1]:
            open_cell = open_cell or match[1]
    return (max(votes, key=votes.__getitem__) if any(votes.values()) else None), open_cell


def spelled(arrays: Floats, template: str) -> list[str]:
    """Each array's numbers in a template of ``%r`` fields, which read back to the same bits."""
    return spell_rows(floats(arrays, "points").reshape(len(arrays), template.count("%r")), template)
