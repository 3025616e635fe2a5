"""What commands say: results on standard output, and all else on standard error."""

from __future__ import annotations

import math
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

# The library's messages, in the words of the command line.
_OPTIONS = "decimal|dim|encoding|group|image_size|layout|max_trials|min_inliers|missing"
_REWORDINGS = (
    (r"image_size=\(width, height\)", "--image-size WIDTH HEIGHT"),
    (r", or (give quality|see the error's \.best)", ""),
    (r"\bmissing=None", "--missing none"),
    (rf"\b({_OPTIONS})=", r"--\1 "),
    (r"(--)?\b(max|min)_(trials|inliers)\b", r"--\2-\3"),
    (r"\bX has\b", "the table has"),
    (r"\bn_components is\b", "-k is"),
    (r"\bn_jobs\b", "--jobs"),
    (r"\brandom_state\b", "--seed"),
)


def explained(problem: object) -> str:
    """An error or a warning, for someone who has never seen Python."""
    if isinstance(problem, MemoryError):
        return "there is not enough memory; close other programs, or give --jobs 1"
    if isinstance(problem, OSError) and problem.filename:
        remedy = {
            FileNotFoundError: "check the name and the folder",
            IsADirectoryError: "name a file",
            PermissionError: "close any program that has it open, or choose another place",
        }.get(type(problem), "check the name and the disk")
        return f"{problem.filename}: {str(problem.strerror).lower()}; {remedy}"
    text = str(problem)
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text)
    return text


@contextmanager
def naming(names: Sequence[str]) -> Iterator[None]:
    """Within it, messages call shapes or columns by their names, and count the rest from 1."""

    def named(match: re.Match[str]) -> str:
        return ", ".join(names[int(index)] for index in re.findall(r"\d+", match[0]))

    def from_one(match: re.Match[str]) -> str:
        return re.sub(r"\d+", lambda index: str(int(index[0]) + 1), match[0])

    def reworded(message: object) -> str:
        text = re.sub(r"\blandmark \d+|\bcomponents \[[\d, ]+\]", from_one, str(message))
        return re.sub(r"\b(shapes|images)\[\d+\]|(?<=column )\d+|\[[\d, ]+\] of X", named, text)

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: complain("warning", explained(reworded(message)))
        try:
            yield
        except ValueError as error:
            raise ValueError(reworded(error)) from error


def complain(kind: str, message: str) -> None:
    """One line on standard error."""
    print(f"iurs: {kind}: {_printable(' '.join(message.split()))}", file=sys.stderr)


def report(as_json: bool, facts: dict[str, Any], lines: Iterable[str]) -> None:
    """Print a result, for programs or for people."""
    if as_json:
        import json

        print(json.dumps(_plain(facts), indent=2))
    else:
        print(*map(_printable, lines), sep="\n")


def columns(rows: Iterable[Sequence[object]]) -> list[str]:
    """Rows as indented lines, with the first column flush left and the others flush right."""
    cells = [[figure(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [
        "  ".join(["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]


def figure(value: object, digits: int = 6) -> str:
    """A value to be read. A large number keeps its units and tenths, as map coordinates must."""
    if isinstance(value, np.ndarray | list | tuple):
        return ", ".join(figure(item, digits) for item in value)
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3f}" if 1e3 <= abs(value) < 1e12 else f"{value + 0:.{digits}g}"


def counted(count: int, noun: str) -> str:
    """Such as "1 image" or "3,000 images"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
