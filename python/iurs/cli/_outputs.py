"""Files that commands write. None replaces an input, and none an earlier result unasked."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from .._atomic import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FIGURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg")
TITLE = "iurs"  # marks the PNG files that commands draw
_NUMBERED = re.compile(r"(component|^model) (\d+)")


def claim(outputs: Iterable[Path | None], inputs: Iterable[Path], force: bool) -> None:
    """Check, before any work is done, that these files may be written."""
    protected = {_identity(path) for path in inputs if path.exists()}
    seen: set[str] = set()
    for path in filter(None, outputs):
        if (name := os.path.realpath(path).casefold()) in seen:
            raise ValueError(f"two results would go to {path}; give each a name of its own")
        seen.add(name)
        if path.is_dir():
            raise ValueError(f"{path} is a folder; give the name of a file in it")
        if path.exists() and _identity(path) in protected:
            raise ValueError(f"{path} is an input, and is never replaced; choose another name")
        if path.is_file() and not force:
            raise ValueError(f"{path} exists; choose another name, or give --force to replace it")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f"{folder} is not a folder that you may write to; choose another")


def check_suffix(path: Path | None, suffixes: Sequence[str]) -> None:
    """Refuse a name that promises another kind of file than will be written."""
    if path and path.suffix.lower() not in suffixes:
        raise ValueError(f"{path} cannot hold this result; end its name in {' or '.join(suffixes)}")


def is_drawn(path: Path, title: str = TITLE) -> bool:
    """Whether a command drew this picture, which is then nobody's photograph."""
    if path.suffix.lower() != ".png" or not os.access(path, os.R_OK) or path.is_dir():
        return False
    with path.open("rb") as file:
        return f"tEXtTitle\0{title}".encode() in file.read(512)


def prepared(path: Path) -> Path:
    """``path``, once its folder exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_text(path: Path, text: str) -> None:
    with replacing(prepared(path)) as file:
        file.write(text.encode(errors="backslashreplace"))


@contextmanager
def drawing(path: Path, width: float, height: float, title: str = TITLE) -> Iterator[Figure]:
    """A figure of this size in inches, which is saved at the end. No window opens."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=110, layout="constrained")
    yield figure
    for legend in filter(None, (ax.get_legend() for ax in figure.axes)):
        for label in legend.get_texts():  # the library counts from 0, and the commands from 1
            label.set_text(_NUMBERED.sub(lambda m: f"{m[1]} {int(m[2]) + 1}", label.get_text()))
    kind = path.suffix[1:].lower()
    with replacing(prepared(path)) as file:
        figure.savefig(file, format=kind, metadata={"Title": title} if kind == "png" else None)


def legend_beside(ax: Axes) -> None:
    """Move the legend to where it covers no data."""
    if legend := ax.get_legend():
        legend.set_loc("upper left")
        legend.set_bbox_to_anchor((1.15 if ax.name == "3d" else 1, 1))


def _identity(path: Path) -> object:
    """What a file is under any name, link or letter case."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
