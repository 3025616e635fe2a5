"""A file being read: its text, its lines, and errors that name the place."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._arguments import Floats
from .._atomic import FilePath
from .._core.text import parse_rows
from ._numbers import parse

_MOST_COORDINATES = 200_000_000


class Source:
    """The content of one file."""

    def __init__(self, path: FilePath, encoding: str | None = None) -> None:
        self.path = Path(path)
        self.encoding = encoding or "utf-8"
        self.content = self.path.read_bytes()
        if self.content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise self.error("this is a workbook or an archive, not text; save the sheet as CSV")

    @cached_property
    def text(self) -> str:
        """The text, with every line ended by a line feed alone."""
        try:
            text = self.content.decode(self.encoding).lstrip("\ufeff").rstrip("\x1a")
        except LookupError:
            raise ValueError(f"encoding={self.encoding!r} is unknown; try 'cp1252'") from None
        except UnicodeDecodeError as error:
            raise self.error(
                f"this is not {self.encoding} text; save it as UTF-8, or give encoding='cp1252' "
                "for Western Windows or encoding='utf-16' for Excel's Unicode text",
                self.content.count(b"\n", 0, error.start) + 1,
            ) from None
        if "\0" in text:
            raise self.error("this is not plain text; save it as UTF-8, or give encoding='utf-16'")
        if "\r" not in text:
            return text
        # Beside line feeds, a lone carriage return is debris inside a row, as Slicer leaves it.
        lone = " " if "\n" in text.rstrip() else "\n"
        return text.replace("\r\n", "\n").replace("\r", lone)

    @cached_property
    def opening(self) -> str:
        """Enough of the text to recognise the format by."""
        return self.text[:4096]

    @cached_property
    def name(self) -> str:
        """The name of the file without its extension."""
        return self.path.stem.removesuffix(".mrk")

    def name_of(self, shape: int, count: int) -> str:
        """A name for one of ``count`` shapes that have none."""
        return self.name if count == 1 else str(shape + 1)

    def error(self, cause: str, line: int | None = None) -> ValueError:
        """The error to raise for a fault in this file."""
        return ValueError(self.describe(cause, line))

    def describe(self, cause: str, line: int | None = None) -> str:
        """``cause``, after the name of the file and the line."""
        return f"{self.path}, line {line}: {cause}" if line else f"{self.path}: {cause}"

    def points(self, rows: Any, widths: Sequence[int] = (2, 3)) -> Floats:
        """Nested lists of coordinates from a JSON document, as ``(N, dim)``."""
        try:
            points = np.array(rows, float) if len(rows) else np.empty((0, widths[0]))
        except ValueError:
            points = np.empty(0)
        if points.ndim != 2 or points.shape[1] not in widths:
            raise self.error("its points are not equal lists of coordinates; export it again")
        return points

    def all_missing(self, shapes: int, landmarks: int, dim: int) -> Floats:
        """Room for shapes that the file need not fill, and that could therefore dwarf it."""
        if shapes * landmarks * dim > _MOST_COORDINATES:
            raise self.error(
                f"{shapes:,} shapes of {landmarks:,} landmarks are past the limit of "
                f"{_MOST_COORDINATES:,} coordinates; name the landmarks alike in every shape"
            )
        return np.full((shapes, landmarks, dim), np.nan)


class Lines:
    """The lines of a source that hold something, trimmed. Methods take indices into ``text``."""

    def __init__(self, source: Source, comment: str | None = "#") -> None:
        self.source = source
        self._comment = comment if comment and comment in source.text else None
        self.text = list(filter(None, map(str.strip, source.text.split("\n"))))
        if self._comment:
            self.text = [line for line in self.text if line[0] != comment]

    @cached_property
    def numbering(self) -> list[int]:
        """The number of each line in the file, which only messages need."""
        lines = enumerate(map(str.strip, self.source.text.split("\n")), 1)
        return [number for number, line in lines if line and line[0] != self._comment]

    def error(self, index: int, cause: str) -> ValueError:
        """The error to raise for a fault in a line."""
        return ValueError(self.describe(index, cause))

    def describe(self, index: int, cause: str) -> str:
        """``cause``, after the file and the line. An index past the end stands for the last."""
        return self.source.describe(cause, (self.numbering[: index + 1] or [1])[-1])

    def count(self, index: int, word: str) -> int:
        """A count that a line declares."""
        word = word.strip()
        if not (word.isdecimal() and len(word) < 16):
            raise self.error(index, f"a count belongs here, not {word[:40]!r}; correct the line")
        return int(word)

    def check_count(self, index: int, declared: int, found: int, what: str) -> None:
        """Refuse a file that does not hold what a line declares."""
        if declared != found:
            raise self.error(
                index,
                f"{declared} {what} are declared but {found} follow; "
                "correct the count or restore the data",
            )

    def numbers(
        self, indices: Sequence[int], widths: Sequence[int] = (2, 3), rows: list[str] | None = None
    ) -> Floats:
        """The lines as equal rows of numbers. ``rows`` stands in for their text if given."""
        rows = [self.text[index] for index in indices] if rows is None else rows
        if not rows:
            return np.empty((0, widths[0]))
        # White space separates, so a comma is a decimal mark.
        plain = [row.replace(",", ".") for row in rows] if "," in self.source.text else rows
        values = parse_rows(plain, None, None) if all(rows) else None
        if values is not None and values.shape[1] in widths:
            return values
        parsed = []
        for index, row in zip(indices, rows):
            parsed.append(self.values(index, row.split()))
            if len(parsed[-1]) not in widths:
                wanted = " or ".join(map(str, widths))
                cause = f"{wanted} numbers, with spaces between, belong here, not {len(parsed[-1])}"
                raise self.error(index, f"{cause}; correct the line")
            widths = [len(parsed[-1])]
        return np.array(parsed)

    def stream(self, indices: Sequence[int], rows: list[str]) -> Floats:
        """All numbers of ``rows``, the text of these lines, where line breaks mean nothing."""
        joined = " ".join(rows).replace(",", ".")
        values = parse_rows([joined], None, None) if joined.strip() else None
        if values is not None:
            return values.ravel()
        return np.array([v for i, row in zip(indices, rows) for v in self.values(i, row.split())])

    def values(self, index: int, words: list[str]) -> list[float]:
        """The numbers that a line's words spell."""
        try:
            return [parse(word, "," if "," in word else ".") for word in words]
        except ValueError as error:
            raise self.error(index, str(error)) from None
