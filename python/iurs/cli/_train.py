"""``iurs train``."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from .._arguments import Floats
from .._errors import DataWarning, warn
from .._locate import ActiveShapeModel
from . import _options as shared
from ._console import counted, naming, report
from ._inputs import read_training_set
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

    contours = dataset.landmarks.contours
    model = ActiveShapeModel(
        str(search), contours=contours, random_state=seed, n_jobs=jobs, verbose=1
    )
    with naming(dataset.landmarks.names):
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

    def read(index: int) -> tuple[NDArray[Any], Any, bool]:
        image, shape = dataset.images[index], dataset.shapes[index]
        if index not in shown:
            return image, None, False
        name = dataset.images.paths[index].name
        tile = overlay(image, [(shape, [MARKED] * len(shape))], name, TILE, close_up=True)
        return image, tile, seems_flipped(image, shape)

    tiles, flipped = [], 0
    for image, tile, is_flipped in in_order(read, range(count), jobs):
        tiles += [tile] if tile else []
        flipped += is_flipped
        yield image
    save_sheet(tiles, sheet)
    if flipped > 0.7 * len(tiles):
        warn(
            f"the landmarks would lie on more detail upside down; look at {sheet}, and if they "
            "are misplaced train again with --y-up or --y-down",
            DataWarning,
        )


def seems_flipped(image: NDArray[Any], shape: Floats) -> bool:
    """Whether the image has clearly more contrast at the landmarks once y is turned over."""
    points = shape[np.isfinite(shape).all(axis=1)]
    offsets = np.linspace(-1, 1, 7) * max(3, 0.02 * np.ptp(points, axis=0).max())

    def contrast(x: Floats, y: Floats) -> float:
        rows = np.clip(y[:, None, None] + offsets[:, None], 0, image.shape[0] - 1).astype(int)
        columns = np.clip(x[:, None, None] + offsets, 0, image.shape[1] - 1).astype(int)
        return float(image[rows, columns].astype(float).std(axis=(1, 2)).mean())

    x, y = points.T
    return contrast(x, len(image) - 1 - y) > 1.2 * contrast(x, y)
