"""Telling a table's header and first row from the titles above them."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from ._numbers import is_missing, is_number
from ._rows import BLANKS

_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(r"[(\[].*[)\]]|[kcmuµn]?[mgsl][²³23]?|px|pixels?|deg|rad|°C?|%|[-–—]*")


@dataclass
class Layout:
    """The column names (empty without a header), the first data row, and each column's kind."""

    names: list[str]
    start: int
    numeric: list[bool | None]  # None where the sample has no value


def find_layout(rows: list[list[str]], later: list[list[str]], separator: str) -> Layout | None:
    """The layout that a table's first rows and some later ones show. None if it has no numbers."""
    counted = [(row, sum(map(is_number, row))) for row in rows + later]
    widths: Counter[int] = Counter()
    for row, count in counted:
        widths[len(row)] += count
    if not widths.total():
        return None
    width = widths.most_common(1)[0][0]
    body = [row for row, count in counted if count and len(row) == width]
    kinds = [_mostly_numbers(cells) for cells in zip(*body)]
    filled = max(sum(map(bool, row)) for row in body)
    # R leaves out the heading of its row names.
    has_row_names = len({row[0] for row in body if row[-1] and "." not in row[0]}) == len(body)

    def values(row: list[str]) -> list[str]:
        return [cell for cell, kind in zip(row, kinds) if kind and not is_missing(cell)]

    usual = sorted(len(values(row)) for row in body)[len(body) // 2]

    def is_data(row: list[str]) -> bool:
        cells = values(row)
        return len(row) >= width and len(cells) >= usual and all(map(is_number, cells))

    def is_header(row: list[str]) -> bool:
        if separator == BLANKS and len(row) not in (width, width - has_row_names):
            return False  # a title, whose words only look like cells
        words, above = [cell for cell in row if cell and not is_number(cell)], values(row)
        is_wide = len(words) >= max(filled // 2, min(filled, 2))
        return is_wide and bool(above) and not any(map(is_number, above))

    def is_units(row: list[str]) -> bool:
        return all(map(_UNIT.fullmatch, values(row) or row))

    first = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    if headers := [index for index, row in enumerate(rows[:first]) if is_header(row)]:
        # Of a header in several rows, the names are the last that are axes, or that all differ.
        named = [index for index in headers if _are_names(values(rows[index]))] or headers[:1]
        names, start = rows[named[-1]], rows.index(rows[named[-1]]) + 1
        while start < first and is_units(rows[start]):
            start += 1
        unnamed = [""] * (has_row_names and len(names) == width - 1)
        return Layout(unnamed + names, start, kinds)
    if first < len(rows):
        top, others = values(rows[first]), [*map(values, body[1:])]
        if _counts_columns(top, others) or (False in kinds and _are_years(top, others)):
            return Layout(rows[first], first + 1, kinds)

    # Titles are passed over, but a first row with gaps or damage is not.
    def is_title(row: list[str]) -> bool:
        if len(row) == width and separator != BLANKS:
            return not any(map(is_number, values(row)))
        return 2 * sum(map(is_number, row)) < len(row)

    start = next((index for index, row in enumerate(rows[:first]) if not is_title(row)), first)
    return Layout([], start, kinds)


def _mostly_numbers(cells: tuple[str, ...]) -> bool | None:
    given = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, given)) >= len(given) if given else None


def _are_names(cells: list[str]) -> bool:
    differ = len(set(cells)) == len(cells) and not all(map(_UNIT.fullmatch, cells))
    return differ or {"x", "y"} <= set(map(str.lower, cells))


def _are_years(cells: list[str], others: list[list[str]]) -> bool:
    """Whether a row is a series of years, such as 2020, 2021, above numbers of another kind."""
    if not all(map(_YEAR.fullmatch, cells)) or any(
        all(map(_YEAR.fullmatch, r)) for r in others if r
    ):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(cells)}
    return bool(others) and (steps == {1} or (len(cells) > 2 and min(steps) > 0))


def _counts_columns(cells: list[str], others: list[list[str]]) -> bool:
    """Whether a row is the 0, 1, 2 with which pandas heads columns of fractions."""
    whole = any(cell.lstrip("-").isdecimal() for row in others for cell in row[-1:])
    return cells == list(map(str, range(len(cells)))) and len(others) > 2 and not whole
