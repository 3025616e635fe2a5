"""``iurs train``."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from .._locate import ActiveShapeModel
from . import _options as shared
from ._console import counted, naming, report
from ._inputs import read_training_set, titles_of, warn_if_flipped
from ._outputs import check_suffix, claim, prepared
from ._pictures import MARKED, MOST_TILES, SHEET_SUFFIXES, TILE, overlay, save_sheet
from ._workers import in_order

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..io import Dataset


def train(
    landmarks: shared.LandmarkFile,
    images: shared.ImagePaths,
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="The model to write: .iurs.")],
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="The contact sheet. [default: the model's name with .png]"),
    ] = None,
    search: shared.SearchKind = shared.Search.CASCADE,
    y_up: shared.YUp = None,
    exif: shared.Exif = True,
    as_json: shared.Json = False,
    force: shared.Force = False,
    curves: shared.Curves = False,
    group: shared.Group = None,
    missing: shared.Missing = "auto",
    layout: shared.Layout = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
) -> None:
    """Learn landmarks from marked images.

    It also draws a contact sheet of the landmarks as it read them. Look at it: if they are upside
    down, train again with --y-up or --y-down.

    \b
    Example:
      iurs train marked.tps photos -o wings.iurs
    """
    plot = plot or out.with_suffix(".png")
    check_suffix(plot, SHEET_SUFFIXES)
    options = {"group": group, "layout": layout, "decimal": decimal, "encoding": encoding}
    dataset, inputs = read_training_set(landmarks, images, y_up, exif, curves, missing, **options)
    claim([out, plot], inputs, force)
    check_suffix(out, (".iurs",))
    warn_if_flipped(dataset, jobs)

    contours = dataset.landmarks.contours
    model = ActiveShapeModel(
        str(search), contours=contours, random_state=seed, n_jobs=jobs, verbose=1
    )
    with naming(titles_of(dataset.landmarks)):
        model.fit(_inspected(dataset, plot, jobs), dataset.shapes)
    model.save(prepared(out))
    count, size, _ = dataset.shapes.shape
    facts = {"n_shapes": count, "n_landmarks": size, "model": out, "contact_sheet": plot}
    lines = [
        f"Learned {size} landmarks from {counted(count, 'shape')}, and wrote {out}.",
        f"Look at {plot}: the landmarks must lie where you placed them.",
    ]
    report(as_json, facts, lines)


def _inspected(dataset: Dataset, sheet: Path, jobs: int | None) -> Iterator[NDArray[Any]]:
    """The images, of which a contact sheet is drawn as they pass."""
    count = len(dataset.shapes)
    shown = set(np.linspace(0, count - 1, MOST_TILES).round().astype(int).tolist())

    def read(index: int) -> tuple[NDArray[Any], Any]:
        image, shape = dataset.images[index], dataset.shapes[index]
        if index not in shown:
            return image, None
        name = dataset.images.paths[index].name
        tile = overlay(image, [(shape, [MARKED] * len(shape))], name, TILE, close_up=True)
        return image, tile

    tiles = []
    for image, tile in in_order(read, range(count), jobs):
        tiles += [tile] if tile else []
        yield image
    save_sheet(tiles, sheet)
