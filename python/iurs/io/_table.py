"""Tables of numbers and text, as spreadsheets and programs save them."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from .._arguments import Floats, choice
from .._atomic import FilePath
from .._core.text import parse_rows
from ._body import cut_to_body
from ._cells import defused, guarded, unguarded
from ._names import listed
from ._numbers import decimal_marks, parse
from ._rows import BLANKS, Rows
from ._source import Source

_BLOCK_CELLS = 20_000  # an odd cell slows only its own block down


def read_table(path: FilePath, *, decimal: str | None = None, encoding: str | None = None) -> Table:
    """Read a CSV or other delimited file, finding its separator, header and decimal mark.

    Titles, comments and empty rows are passed over. ``decimal`` ("." or ",") is needed only where
    the numbers leave it open, and ``encoding`` only for a file that is not UTF-8.

    >>> with open("sizes.csv", "w") as file:
    ...     print("Wing sizes", "side;length", "left;2,5", "right;NA", sep="\\n", file=file)
    >>> table = iurs.io.read_table("sizes.csv")
    >>> table.text("side"), table.numbers().ravel()
    (['left', 'right'], array([2.5, nan]))
    """
    return Table(Source(path, encoding), decimal)


class Table:
    """What ``read_table`` gives. A column is picked by its name, or by its index from 0.

    Attributes
    ----------
    names
        The heading of each column, "" where it has none.
    numeric
        The indices of the columns that hold numbers.
    lines : (rows,)
        The line of the file that each row came from.

    >>> iurs.io.write_landmarks("pair.csv", [[1, 2], [3, 4]])
    >>> table = iurs.io.read_table("pair.csv")
    >>> table.names, table.index("X2"), table.numbers(["x2", "y2"])
    (['name', 'x1', 'y1', 'x2', 'y2'], 3, array([[3., 4.]]))
    """

    def __init__(self, source: Source, decimal: str | None = None) -> None:
        self.source = source
        self._given_decimal = decimal and choice(decimal, "decimal", (".", ","))
        self._rows = Rows(source, decimal)
        self.names, self.numeric = cut_to_body(self._rows, decimal)
        self.lines = self._rows.lines

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Table({len(self)} rows, {len(self.names)} columns)"

    def index(self, column: int | str) -> int:
        """The index of a column. The case of a name matters only where two names differ by it."""
        if isinstance(column, str):
            for spell in (str, str.casefold):
                names = list(map(spell, self.names))
                if names.count(spell(column)) == 1:
                    return names.index(spell(column))
        elif column in range(len(self.names)):
            return column
        known = listed(map(self.title, range(len(self.names))), 30)
        raise self.source.error(f"no single column is called {column!r}; choose from {known}")

    def title(self, index: int) -> str:
        """What to call a column in front of people."""
        return self.names[index] or f"column {index + 1}"

    def text(self, column: int | str) -> list[str]:
        """The cells of one column."""
        index, joint = self.index(column), self._rows.joint
        cells = [row.split(joint, index + 1)[index].strip() for row in self._rows.text]
        return list(map(unguarded, cells)) if "'" in self.source.text else cells

    def numbers(self, columns: Iterable[int | str] | None = None) -> Floats:
        """Columns, by default the numeric ones, as ``(rows, columns)``. An empty cell is NaN."""
        columns = [columns] if isinstance(columns, str) else columns
        indices = self.numeric if columns is None else [self.index(column) for column in columns]
        rows = self._rows.text
        if self._decimal == ",":  # a point is a thousands mark here, which the core must not accept
            rows = [row.replace(".", "_").replace(",", ".") for row in rows]
        values = np.empty((len(rows), len(indices)))
        step = max(1, _BLOCK_CELLS // len(self.names))
        for block in (slice(start, start + step) for start in range(0, len(rows), step)):
            clean = parse_rows(rows[block], self._rows.joint, indices)
            if clean is None:
                clean = np.array([[*self._parsed(row, indices)] for row in range(len(rows))[block]])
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
        cells = zip(*(row.split(self._rows.joint) for row in self._rows.text))
        columns = [[defused(c.strip()) for c in column] for _, column in zip(self.names, cells)]
        for values in added.values():
            spellings = ("NA" if value is None else repr(value) for value in values)
            columns.append([spelling.replace(".", self._decimal) for spelling in spellings])
        taken = set(map(str.casefold, self.names))
        old = self.names if any(self.names) else map(self.title, range(len(self.names)))
        header = [*old, *(f"new_{name}" if name in taken else name for name in added)]

        text = io.StringIO()
        separator = self._rows.separator.replace(BLANKS, ",")
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        writer.writerow(map(guarded, header))
        writer.writerows(zip(*columns))
        return text.getvalue()

    def error(self, row: int, cause: str) -> ValueError:
        """The error to raise for a fault in a row."""
        return self._rows.error(row, cause)

    def _parsed(self, row: int, indices: Sequence[int]) -> Iterator[float]:
        cells = self._rows.text[row].split(self._rows.joint)
        for index in indices:
            try:
                yield parse(cells[index], self._decimal)
            except ValueError as error:
                raise self.error(row, f"under {self.title(index)}, {error}") from None

    @cached_property
    def _decimal(self) -> str:
        if self._given_decimal:
            return self._given_decimal
        if self._rows.joint == "," or "," not in self.source.text:
            return "."
        text = "\n".join(self._rows.text)
        mark, open_cell = decimal_marks(text, self._rows.joint) if "," in text else (".", None)
        if mark or not open_cell:
            return mark or "."
        if self._rows.separator == ";":
            return ","
        raise self.error(
            text.count("\n", 0, text.index(open_cell)),
            f"the comma in {open_cell} could mark decimals or thousands; "
            "give decimal=',' for decimals or decimal='.' for thousands",
        )
