"""``iurs locate``."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from typer import Argument, Option

from .._atomic import replacing
from .._locate import ActiveShapeModel, ShapeFit
from . import _options as shared
from ._console import columns, complain, counted, explained, report
from ._inputs import load_locator, photographs
from ._marks import marks_of, protect_landmarks
from ._outputs import check_suffix, claim, prepared
from ._pictures import DOUBTFUL, SURE, overlay, save_picture
from ._workers import in_order

if TYPE_CHECKING:
    from ..io import Landmarks

_OVERLAY_SIDES = 720, 1600


def locate(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model from `iurs train`.")],
    images: shared.ImagePaths,
    out: Annotated[
        Path,
        Option("--out", "-o", metavar="FILE", help="The landmarks: .tps, .csv, .json or .xml."),
    ],
    overlays: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for pictures of the fits.")
    ] = None,
    scale: Annotated[
        float | None, Option(metavar="S", help="Real units per pixel, to be noted in the file.")
    ] = None,
    y_up: shared.YUp = None,
    exif: shared.Exif = True,
    as_json: shared.Json = False,
    force: shared.Force = False,
    jobs: shared.Jobs = None,
) -> int:
    """Find the landmarks in new images, and list the fits to check.

    Results are written as they come, so Ctrl-C keeps those that are finished. An image that cannot
    be read is reported, and the others go on. Landmarks that you placed or corrected are never
    replaced, even with --force.

    \b
    Example:
      iurs locate wings.iurs photos -o all.tps --overlays checks
    """
    from ..io._write import writer_for

    check_suffix(out, (".tps", ".csv", ".json", ".xml"))
    if out.name.lower().endswith(".mrk.json"):
        raise ValueError(f"{out} would be Slicer's, without images or doubts; leave out .mrk")
    if scale is not None and not 0 < scale < np.inf:
        raise ValueError(f"--scale is {scale:g}; give the size of a pixel, above 0")
    files = photographs(images)
    if not files:
        raise ValueError(f"{images[0]} holds no images; give the folder that they are directly in")
    y_up = out.suffix.lower() == ".tps" if y_up is None else y_up
    run = _Run(load_locator(model), _names(files), overlays, exif, y_up, scale)
    folders = {file.parent for file in files}
    if overlays and overlays.resolve() in map(Path.resolve, folders):
        raise ValueError(f"{overlays} holds the images themselves; give --overlays another folder")
    # An earlier result stays until the new one is complete.
    draft = out.with_stem(f"{out.stem}.partial") if out.is_file() else out
    outputs = dict.fromkeys([out, draft])
    for path in outputs:
        protect_landmarks(path)
    claim([*outputs, *map(run.overlay_of, files)], [model, *files], force)

    with _stopping() as stop:
        results = run.results(jobs, stop)
        if first := next(results, None):  # without any result, an earlier file stays
            with prepared(draft).open("wb" if force else "xb") as file:
                for text in writer_for(out, 2).write(chain([first], results)):
                    file.write(text.encode(errors="backslashreplace"))
                    file.flush()
    if stop.is_set():
        out = draft
    elif run.located and draft != out:
        with replacing(out) as whole:
            whole.write(draft.read_bytes())
        draft.unlink()

    facts = {
        "n_images": len(files),
        "n_located": run.located,
        "out": out if run.located else None,
        "doubtful": [{"image": name, "confidence": value} for value, name in sorted(run.doubtful)],
        "unreadable": run.unreadable,
        "interrupted": stop.is_set(),
    }
    report(as_json, facts, _described(run, out, stop.is_set()))
    return 130 if stop.is_set() else int(bool(run.unreadable))


@dataclass
class _Run:
    """A pass over the images, which remembers only those that need attention."""

    model: ActiveShapeModel
    names: dict[Path, str]
    overlays: Path | None
    exif: bool
    y_up: bool
    scale: float | None
    located: int = 0
    doubtful: list[tuple[float, str]] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    def overlay_of(self, path: Path) -> Path | None:
        name = self.names[path].replace("/", "_")
        return self.overlays and self.overlays / (name if name.endswith(".jpg") else f"{name}.jpg")

    def results(self, jobs: int | None, stop: threading.Event) -> Iterator[Landmarks]:
        paths = list(self.names)
        for outcome, path in zip(in_order(self._search, paths, jobs, "locating"), paths):
            if isinstance(outcome, Exception):
                self.unreadable.append(str(path))
                cause = explained(outcome)
                complain("error", cause if path.name in cause else f"{path}: {cause}")
            else:
                fit, height = outcome
                self.located += 1
                self.doubtful += [] if fit.ok else [(fit.confidence, self.names[path])]
                yield self._record(self.names[path], fit, height)
            if stop.is_set():
                return

    def _search(self, path: Path) -> tuple[ShapeFit, int] | Exception:
        from ..io import read_image

        try:
            image = read_image(path, self.exif)
            fit = self.model.locate(image)
        except (OSError, ValueError, MemoryError) as error:
            return error
        if picture := self.overlay_of(path):
            colours = [
                SURE if sure else DOUBTFUL for sure in fit.ok & (fit.landmark_confidence >= 0.5)
            ]
            size = int(np.clip(max(image.shape), *_OVERLAY_SIDES))
            caption = f"{self.names[path]}: {_verdict(fit)}"
            try:
                save_picture(overlay(image, [(fit.shape, colours)], caption, size), picture)
            except OSError as error:  # the landmarks matter more than their picture
                complain("warning", explained(error))
        return fit, len(image)

    def _record(self, name: str, fit: ShapeFit, height: int) -> Landmarks:
        from ..io import Landmarks

        record = Landmarks(
            fit.shape,
            names=[os.path.splitext(name)[0]],  # noqa: PTH122
            images=[name],
            scales=np.array([self.scale or np.nan]),
        )
        record = record.flipped(height) if self.y_up else record
        record.points = record.points.round(3)
        record.labels = marks_of(fit, record.points)
        return record


def _verdict(fit: ShapeFit) -> str:
    return f"{'ok' if fit.ok else 'doubtful'}, confidence {fit.confidence:.2f}"


def _names(files: list[Path]) -> dict[Path, str]:
    """Each image once, with its path from the folder that holds them all."""
    whole = {Path(os.path.abspath(path)): path for path in files}  # noqa: PTH100
    root = os.path.commonpath([path.parent for path in whole])
    return {given: path.relative_to(root).as_posix() for path, given in whole.items()}


@contextmanager
def _stopping() -> Iterator[threading.Event]:
    """An event that Ctrl-C or a closing terminal sets, so that the file can be finished first."""
    stop = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    names = ("SIGINT", "SIGTERM", "SIGHUP") if is_main else ()
    wanted = [getattr(signal, name) for name in names if hasattr(signal, name)]
    heeded = [number for number in wanted if signal.getsignal(number) is not signal.SIG_IGN]
    earlier = [signal.signal(number, lambda *_: stop.set()) for number in heeded]
    try:
        yield stop
    finally:
        for number, handler in zip(heeded, earlier):
            signal.signal(number, handler)


def _described(run: _Run, out: Path, interrupted: bool) -> list[str]:
    total = counted(len(run.names), "image")
    written = f"wrote {out}" if run.located else "wrote nothing"
    lines = [f"{'Interrupted. ' * interrupted}Located {run.located:,} of {total}, and {written}."]
    if run.doubtful:
        lines += [f"{counted(len(run.doubtful), 'doubtful fit')} to check, the worst first:", ""]
        rows = [[name, f"{confidence:.2f}"] for confidence, name in sorted(run.doubtful)]
        lines += columns([["image", "confidence"], *rows])
    elif run.located:
        lines += ["No fit is doubtful."]
    if run.unreadable:
        lines += ["", f"{counted(len(run.unreadable), 'image')} could not be read:", ""]
        lines += columns([name] for name in run.unreadable)
    return lines
