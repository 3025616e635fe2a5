"""A delimited file in one form: rows that hold something, in which a plain split is right."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from itertools import compress, repeat

import numpy as np

from ._numbers import is_number
from ._source import Source

BLANKS = " "  # the separator that stands for any run of white space
COMMENT = re.compile(r"\s*#(?!\w)")  # #12 is more likely a specimen
_JOINT = "\x1f"  # separates cells once their quotes are gone
_QUOTED_OR_BARE = re.compile(r'"((?:[^"]|"")*)"|(\S+(?: \(\S+\)(?!\S))?)')  # "x (mm)" is one cell


class Rows:
    """``text`` has cells that ``joint`` separates, and ``separator`` did so in the file."""

    def __init__(self, source: Source, decimal: str | None) -> None:
        self.source = source
        self.text = source.text.rstrip("\n").split("\n")
        self.lines = np.arange(1, len(self.text) + 1)
        has_quotes = '"' in source.text
        if stated := re.fullmatch(r'"?sep=([^\w"])"?\W*', self.text[0]):  # Excel's own hint
            self.separator, self.text[0] = stated[1], ""
        else:
            sample = (self.text[index] for index in self.spread(20))
            self.separator = _separator([line[:400] for line in sample if not COMMENT.match(line)])
            if self.separator == decimal and not has_quotes:  # a single column
                self.separator = ";"
        self.joint = _JOINT if has_quotes or self.separator == BLANKS else self.separator
        if self.separator == BLANKS:
            self.text = [_JOINT.join(_split_blanks(line)) for line in self.text]
        elif has_quotes:
            self._unquote()
        filled = list(map(str.strip, self.text, repeat(f" \t\u00a0{self.joint}")))
        if not all(filled):
            self.keep(list(map(bool, filled)))

    def __len__(self) -> int:
        return len(self.text)

    def cells(self, row: int) -> list[str]:
        return [cell.strip() for cell in self.text[row].split(self.joint)]

    def spread(self, most: int) -> range:
        """The indices of about ``most`` rows from all over the file."""
        return range(0, len(self), max(1, len(self) // most))

    def keep(self, wanted: Sequence[bool]) -> None:
        self.text = list(compress(self.text, wanted))
        self.lines = self.lines[np.asarray(wanted, bool)]

    def narrow(self, part: slice) -> None:
        self.text, self.lines = self.text[part], self.lines[part]

    def error(self, row: int, cause: str) -> ValueError:
        """The error to raise for a fault in a row."""
        return self.source.error(cause, self.lines[row])

    def _unquote(self) -> None:
        lines = (line.rstrip(" ") + "\n" for line in self.text)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        rows, starts = [], [1]
        try:
            for cells in reader:
                row = _JOINT.join(cells)
                if reader.line_num > starts[-1] and row.count(self.separator) >= max(len(cells), 2):
                    raise csv.Error  # a cell has swallowed whole rows
                rows.append(row.replace("\n", " "))
                starts.append(reader.line_num + 1)
        except csv.Error:
            cause = 'a " opens here and is not closed; remove it'
            raise self.source.error(cause, starts[-1]) from None
        self.text, self.lines = rows, np.array(starts[:-1])


def _separator(lines: list[str]) -> str:
    """The separator of a sample of lines. A comma comes late, since it may be a decimal mark."""
    with_digits = sum(bool(re.search(r"\d", line)) for line in lines)
    shares = {}
    for separator in ("\t", ";", "|", ",", BLANKS):
        rows = [_split(line, separator) for line in lines if separator in line]
        numbers = [sum(is_number(cell.strip()) for cell in row) for row in rows]
        split = [count / len(row) for row, count in zip(rows, numbers) if count and len(row) > 1]
        if 2 * len(split) > with_digits:
            if separator not in (",", BLANKS):
                return separator
            shares[separator] = sum(split)
    return max(shares, key=shares.__getitem__, default=",")


def _split(line: str, separator: str) -> list[str]:
    if separator == BLANKS:
        return _split_blanks(line)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _split_blanks(line: str) -> list[str]:
    if '"' not in line and "(" not in line:
        return line.split()
    return [bare or quoted.replace('""', '"') for quoted, bare in _QUOTED_OR_BARE.findall(line)]
