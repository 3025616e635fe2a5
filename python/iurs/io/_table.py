"""Tables of numbers and text, as spreadsheets and programs save them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, repeat
from typing import TYPE_CHECKING

import numpy as np

from .._arguments import Floats, choice
from .._atomic import FilePath
from .._errors import DataWarning, warn
from ._layout import BLANKS, find_layout, find_separator, split_blanks
from ._names import listed
from ._numbers import decimal_marks, is_missing, is_number, parse
from ._source import Source, clean_numbers

if TYPE_CHECKING:
    from numpy.typing import NDArray

_JOINT = "\x1f"  # separates cells once their quotes are gone
_SAMPLED_CELLS = 400
_COMMENT = re.compile(r"\s*#(?!\w)")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median|sd|stdev)\W*", re.IGNORECASE)


def read_table(path: FilePath, *, decimal: str | None = None, encoding: str | None = None) -> Table:
    """Read a CSV or other delimited file, finding its separator, header and decimal mark.

    Titles, comments and empty rows are passed over. ``decimal`` ("." or ",") is needed only where
    the numbers leave it open, and ``encoding`` only for a file that is not UTF-8.

    >>> with open("t.csv", "w") as file:
    ...     print("Wing sizes", "side;length", "left;2,5", "right;NA", sep="\\n", file=file)
    >>> table = iurs.io.read_table("t.csv")
    >>> table.names, table.text("side"), table.numbers().ravel()
    (['side', 'length'], ['left', 'right'], array([2.5, nan]))
    """
    return Table(Source(path, encoding), decimal)


class Table:
    """The rows of a delimited file. A column is given by its name, or by its index from 0.

    Attributes
    ----------
    names
        The heading of each column, "" where it has none.
    numeric
        The indices of the columns that hold numbers.
    lines
        ``(rows,)``, the line of the file that each row came from.
    """

    _rows: list[str]
    lines: NDArray[np.int_]

    def __init__(self, source: Source, decimal: str | None = None) -> None:
        self.source = source
        self._given_decimal = decimal and choice(decimal, "decimal", (".", ","))
        self._split_rows()
        self._find_header()
        self._drop_other_rows()

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Table({len(self)} rows, {len(self.names)} columns)"

    def index(self, column: int | str) -> int:
        """The index of a column. The case of a name matters only where two names differ by it."""
        if isinstance(column, str):
            for spelling in (str, str.casefold):
                found = [
                    i for i, name in enumerate(self.names) if spelling(name) == spelling(column)
                ]
                if len(found) == 1:
                    return found[0]
        elif column in range(len(self.names)):
            return column
        known = listed(map(self.title, range(len(self.names))), 30)
        raise self.source.error(f"no single column is called {column!r}; choose from {known}")

    def title(self, index: int) -> str:
        """What to call a column in front of people."""
        return self.names[index] or f"column {index + 1}"

    def text(self, column: int | str) -> list[str]:
        """The cells of one column."""
        rows, index, separator = self._rows, self.index(column), self._separator
        cells = [row.split(separator, index + 1)[index].strip() for row in rows]
        return list(map(_unguarded, cells)) if "'" in self.source.text else cells

    def numbers(self, columns: Iterable[int | str] | None = None) -> Floats:
        """Columns, by default the numeric ones, as ``(rows, columns)``. An empty cell is NaN."""
        indices = self.numeric if columns is None else [self.index(column) for column in columns]
        rows, decimal = self._rows, self._decimal
        if decimal == ",":  # a point is a thousands mark here, which NumPy must not accept
            rows = [row.replace(".", "_").replace(",", ".") for row in rows]
        values = np.empty((len(rows), len(indices)))
        step = max(1, 20_000 // len(self.names))  # an odd cell slows only its own block down
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            clean = clean_numbers(rows[block], self._separator, indices)
            if clean is None:
                numbers = range(len(rows))[block]
                clean = np.array([[*self._parse_cells(row, indices, decimal)] for row in numbers])
            values[block] = clean
        return values

    def number(self, cell: str) -> float:
        """The value of a cell from ``text``."""
        try:
            return parse(cell, self._decimal)
        except ValueError as error:
            raise self.source.error(str(error)) from None

    def extended(self, added: Mapping[str, Sequence[float | None]]) -> str:
        """The table as text with more columns, in its own separator and decimal mark."""
        text = io.StringIO()
        separator = "," if self._written_separator == BLANKS else self._written_separator
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        cells = zip(*(row.split(self._separator) for row in self._rows))
        columns = [[*map(_copied, column)] for _, column in zip(self.names, cells)]
        for values in added.values():
            spellings = (
                "NA" if value is None or value != value else repr(value) for value in values
            )
            columns.append([spelling.replace(".", self._decimal) for spelling in spellings])
        taken = set(map(str.casefold, self.names))
        names = [f"new_{name}" if name in taken else name for name in added]
        old = self.names if any(self.names) else map(self.title, range(len(self.names)))
        writer.writerow(map(guarded, [*old, *names]))
        writer.writerows(zip(*columns))
        return text.getvalue()

    def error(self, row: int, cause: str) -> ValueError:
        """The error to raise for a fault in a row."""
        return self.source.error(cause, self.lines[row])

    def _parse_cells(self, row: int, indices: Sequence[int], decimal: str) -> Iterator[float]:
        cells = self._rows[row].split(self._separator)
        for index in indices:
            try:
                yield parse(cells[index], decimal)
            except ValueError as error:
                raise self.error(row, f"under {self.title(index)}, {error}") from None

    def _cells(self, row: int) -> list[str]:
        return [cell.strip() for cell in self._rows[row].split(self._separator)]

    def _keep(self, wanted: Sequence[bool]) -> None:
        self._rows = list(compress(self._rows, wanted))
        self.lines = self.lines[np.asarray(wanted, bool)]

    def _split_rows(self) -> None:
        """Bring the file to one form: rows that hold something, in which a plain split is right."""
        text = self.source.text
        rows = text.rstrip("\n").split("\n")
        if stated := re.fullmatch(r'"?sep=([^\w"])"?\W*', rows[0]):  # Excel's own hint
            separator, rows[0] = stated[1], ""
        else:
            sample = (rows[index] for index in _spread(len(rows), 20))
            separator = find_separator([row for row in sample if row and not _COMMENT.match(row)])
            if separator == self._given_decimal and '"' not in text:
                separator = ";"
        self.lines = np.arange(1, len(rows) + 1)
        self._written_separator, self._separator = separator, _JOINT
        if separator == BLANKS:
            self._rows = [_JOINT.join(split_blanks(row)) for row in rows]
        elif '"' in text:
            self._rows = self._unquoted(rows, separator)
        else:
            self._rows, self._separator = rows, separator
        filled = list(map(str.strip, self._rows, repeat(f" \t\u00a0{self._separator}")))
        if not all(filled):
            self._keep(list(map(bool, filled)))

    def _unquoted(self, lines: list[str], separator: str) -> list[str]:
        reader = csv.reader(
            (line.rstrip(" ") + "\n" for line in lines), delimiter=separator, skipinitialspace=True
        )
        rows, ends = [], [0]
        try:
            for cells in reader:
                rows.append(_JOINT.join(cells))
                ends.append(reader.line_num)
                if ends[-1] - ends[-2] > 1 and rows[-1].count(separator) >= max(len(cells), 2):
                    raise csv.Error  # the cell has swallowed whole rows
        except csv.Error:
            line = ends[-2 if reader.line_num == ends[-1] else -1] + 1
            raise self.source.error('a " opens here and is not closed; remove it', line) from None
        self.lines = np.array(ends[:-1]) + 1
        return [row.replace("\n", " ") for row in rows]

    def _find_header(self) -> None:
        comments: list[list[str]] = []
        if "#" in self.source.text:
            is_data = [not _COMMENT.match(row) for row in self._rows]
            comments = [self._cells(row) for row in range([*is_data, True].index(True))]
            self._keep(is_data)
        count = len(self._rows)
        width = len(self._cells(count // 2)) if count else 1
        sample = _spread(count, max(4, min(40, _SAMPLED_CELLS // width)))
        opening = [self._cells(row) for row in range(min(count, max(12, len(sample))))]
        later = [self._cells(row) for row in sample if row >= len(opening)]
        layout = find_layout(opening, later, self._written_separator)
        if layout is None or layout.start == count:
            raise self.source.error("there are no rows of numbers in it; check that it is the file")
        width = len(layout.numeric)
        names = layout.names or _commented_header(comments, width)
        if not names and width == 2 and layout.start:
            self._refuse_split_decimals(opening[layout.start - 1 :])
        self.names = [_unguarded(name.lstrip("# ")) for name in names] + [""] * (width - len(names))
        del self.names[width:]
        self._header = layout.names
        self._rows, self.lines = self._rows[layout.start :], self.lines[layout.start :]
        if any(names[width:]) or (names and any(self._cells(0)[len(names) :])):
            raise self._ragged(0, len(names))
        self._settle_kinds(layout.numeric)

    def _settle_kinds(self, numeric: list[bool | None]) -> None:
        """Look further down the columns that the sample left empty, and drop trailing void ones."""
        empty = {index for index, kind in enumerate(numeric) if kind is None}
        for row in self._rows if empty else ():
            cells = row.split(self._separator)
            for index in [i for i in empty if i < len(cells) and not is_missing(cells[i].strip())]:
                numeric[index] = is_number(cells[index].strip())
                empty.remove(index)
        void = {index for index in empty if not self.names[index]}
        while len(self.names) - 1 in void:
            self.names.pop()
        self.numeric = [i for i, kind in enumerate(numeric) if kind is not False and i not in void]

    def _refuse_split_decimals(self, rows: list[list[str]]) -> None:
        whole = all(re.fullmatch(r"-?\d+", cell) for row in rows[1:] for cell in row)
        if self._separator == "," and len(rows[0]) == 1 and whole and not self._given_decimal:
            raise self.source.error(
                "this is either two columns or one with decimal commas; "
                "say which with decimal='.' or decimal=','"
            )

    def _drop_other_rows(self) -> None:
        """Drop repeated headers, notes and totals, and refuse rows of another width."""
        width = len(self.names)
        counts = np.fromiter(map(str.count, self._rows, repeat(self._separator)), int, len(self))
        suspects = set(np.flatnonzero(counts != width - 1).tolist())
        if self._header and self.source.text.count(mark := max(self._header, key=len)) > 1:
            suspects.update(row for row, line in enumerate(self._rows) if mark in line)
        wanted = [True] * len(self)
        while len(wanted) > 1 and self._is_footer(len(wanted) - 1):
            line = self.lines[len(wanted) - 1]
            warn(self.source.describe("left out this note or total", line), DataWarning)
            wanted.pop()
        for row in sorted(suspects.intersection(range(len(wanted)))):
            cells = self._cells(row)
            if cells == self._header:
                wanted[row] = False
            elif len(cells) < width or any(cells[width:]):
                if not cells[0].startswith("#"):
                    raise self._ragged(row, width)
                wanted[row] = False
        if len(wanted) < len(self) or not all(wanted):
            self._keep(wanted + [False] * (len(self) - len(wanted)))

    def _is_footer(self, row: int) -> bool:
        cells = self._cells(row)
        first, *others = [cell for cell in cells if cell] or [""]
        if _SUMMARY.fullmatch(first):
            return True
        is_words = " " in first and not is_number(first) and not is_missing(first)
        return is_words and not any(is_number(cell) or is_missing(cell) for cell in others)

    def _ragged(self, row: int, width: int) -> ValueError:
        found = len(self._cells(row))
        return self.error(
            row, f"this row has {found} cells where {width} belong; give each column one cell"
        )

    @cached_property
    def _decimal(self) -> str:
        if self._given_decimal:
            return self._given_decimal
        if self._separator == "," or "," not in self.source.text:
            return "."
        text = "\n".join(self._rows)
        mark, open_cell = decimal_marks(text, self._separator) if "," in text else (".", None)
        if mark or not open_cell:
            return mark or "."
        if self._written_separator == ";":
            return ","
        raise self.error(
            text.count("\n", 0, text.index(open_cell)),
            f"the comma in {open_cell} could mark decimals or thousands; "
            "give decimal=',' for decimals or decimal='.' for thousands",
        )


def guarded(text: str) -> str:
    """Text as a CSV cell that is never taken for a formula, a comment or a row of totals."""
    bare = text.lstrip("'")
    is_special = bare.startswith(tuple("=+-@\t\r#")) and not is_number(bare)
    return f"'{text}" if is_special or _SUMMARY.fullmatch(bare) else text


def _copied(cell: str) -> str:
    cell = cell.strip()
    is_formula = cell.startswith(("=", "+", "-", "@")) and not (is_number(cell) or is_missing(cell))
    return f"'{cell}" if is_formula else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell


def _spread(count: int, most: int) -> range:
    """The indices of about ``most`` rows from all over a table."""
    return range(0, count, max(1, count // most))


def _commented_header(comments: list[list[str]], width: int) -> list[str]:
    """The names in a last comment such as "# x y", which NumPy writes."""
    cells = comments[-1] if comments else []
    names = cells[1:] if cells[:1] == ["#"] and len(cells) > width else cells
    return names if len(names) == width and not any(map(is_number, names)) else []
