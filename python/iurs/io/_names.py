"""File names, and the order that people expect of names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from pathlib import Path

_DIGITS = re.compile(r"(\d{1,18})")


def natural(name: object) -> list[str | int]:
    """A sort key that puts hand.2 before hand.10."""
    parts = _DIGITS.split(str(name).casefold())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)]


def is_series(names: Iterable[str]) -> bool:
    """Whether names differ only in their numbers, which then give their order."""
    return len({_DIGITS.sub("", name) for name in names}) == 1


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The folder's visible files with one of the suffixes, in numeric name order."""
    files = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and not path.is_dir()
    )
    return sorted(files, key=lambda path: (natural(path.name), path.name))


def base_name(path: str) -> str:
    """The last part of a path that was written on any system."""
    return path.replace("\\", "/").rpartition("/")[2]


def stem(path: str) -> str:
    """``base_name`` without its extension."""
    name = base_name(path)
    return name.rpartition(".")[0] or name


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
