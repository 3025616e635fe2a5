"""The labels that `iurs locate` gives each fit, and what later commands learn from them."""

from __future__ import annotations

import re
import warnings
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from .._arguments import Floats
from .._locate import ShapeFit

if TYPE_CHECKING:
    from ..io import Landmarks


def marks_of(fit: ShapeFit, written: Floats) -> dict[str, list[str]]:
    """The labels of one fit, whose points go into the file as ``written``."""
    return {
        "fit": ["ok" if fit.ok else "doubtful"],
        "confidence": [f"{fit.confidence:.3f}"],
        "checksum": [_checksum(written)],
    }


def read_mark(landmarks: Landmarks, name: str) -> list[str]:
    """Each shape's mark, or "". It is a label of its own, or part of a TPS comment."""
    pattern, blanks = re.compile(rf"\b{name}: (\w+)"), [""] * len(landmarks)
    pairs = zip(landmarks.labels.get(name, blanks), landmarks.labels.get("comment", blanks))
    return [label or "".join(pattern.findall(comment)[:1]) for label, comment in pairs]


def protect_landmarks(path: Path) -> None:
    """Refuse a file that may hold landmarks which somebody placed or corrected."""
    if path.is_file() and re.search(rb"\d", path.read_bytes()) and not _is_as_located(path):
        raise ValueError(
            f"{path} exists and may hold landmarks that you placed or corrected, which are never "
            "replaced; choose another name"
        )


def _is_as_located(path: Path) -> bool:
    from ..io import read_landmarks

    try:
        with warnings.catch_warnings(action="ignore"):
            landmarks = read_landmarks(path, missing=None)
    except ValueError:
        return False
    checksums = list(map(_checksum, landmarks.points))
    return read_mark(landmarks, "checksum") == checksums and not any(landmarks.curves)


def _checksum(points: Floats) -> str:
    return str(zlib.crc32((points + 0.0).astype("<f8").tobytes()))  # adding 0 clears the sign of -0
