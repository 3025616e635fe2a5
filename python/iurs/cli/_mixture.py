"""``iurs mixture``."""

from __future__ import annotations

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Argument, Option

from .._arguments import Floats
from .._atomic import replacing
from .._mixture import GaussianMixture
from . import _options as shared
from ._console import columns as aligned
from ._console import counted, figure, naming, report
from ._inputs import measured_columns, named_columns
from ._outputs import (
    FIGURE_SUFFIXES,
    check_suffix,
    claim,
    drawing,
    legend_beside,
    prepared,
    write_text,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..io import Table

_SAMPLED_PIXELS = 20_000  # enough to place a few components well within one grey level
_SEGMENTS = range(2, 7)  # tried for an image, whose colours would justify any number


class Covariance(StrEnum):
    FULL = "full"
    TIED = "tied"
    DIAG = "diag"
    SPHERICAL = "spherical"


def mixture(
    data: Annotated[Path, Argument(metavar="DATA", help="A table, or an image to segment.")],
    components: Annotated[
        str, Option("--components", "-k", metavar="K", help="A number, a range as 2-6, or auto.")
    ] = "auto",
    columns: shared.Columns = None,
    counts: Annotated[
        str | None, Option(metavar="COLUMN", help="How often each row counts, as in a histogram.")
    ] = None,
    covariance: Annotated[Covariance, Option(help="The components' form.")] = Covariance.FULL,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            "-o",
            metavar="FILE",
            help="The table with each row's component added, or a .png of each pixel's.",
        ),
    ] = None,
    plot: shared.Plot = None,
    as_json: shared.Json = False,
    force: shared.Force = False,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
) -> None:
    """Find clusters in a table, or segment an image by colour.

    It fits a mixture of Gaussians to the columns of numbers. An empty cell is a missing value.

    \b
    Examples:
      iurs mixture sizes.csv --plot clusters.png --out clusters.csv
      iurs mixture leaf.jpg -k 3 --out segments.png
    """
    from ..io import read_image, read_table
    from ..io._images import CAMERA_SUFFIXES, IMAGE_SUFFIXES

    is_image = data.suffix.lower() in IMAGE_SUFFIXES | CAMERA_SUFFIXES
    check_suffix(out, (".png",) if is_image else (".csv", ".tsv", ".txt"))
    check_suffix(plot, FIGURE_SUFFIXES)
    claim([out, plot], [data], force)
    count = _SEGMENTS if is_image and components == "auto" else _count(components)
    model = GaussianMixture(count, covariance_type=str(covariance), random_state=seed, n_jobs=jobs)
    weights = None
    if is_image:
        if columns or counts:
            raise ValueError(f"{data} is an image; leave out --columns and --counts")
        image = read_image(data)
        titles = ["red", "green", "blue"] if image.ndim == 3 else ["grey"]
        values = _sampled(image, seed)
        heading = f"{data}: {image.shape[1]} × {image.shape[0]} pixels"
    else:
        table = read_table(data, decimal=decimal, encoding=encoding)
        used, weights = _chosen(table, columns, counts)
        titles, values = [table.title(index) for index in used], table.numbers(used)
        heading = f"{data}: {counted(len(table), 'row')} of {', '.join(titles)}"
        if unused := [name for i, name in enumerate(table.names) if name and i not in used]:
            heading += f" (not fitted: {', '.join(unused)})"
    with naming(titles):
        model.fit(values, sample_weight=weights)
    segments = _segmented(model, image) if is_image and (out or plot) else None

    if out and segments:
        with replacing(prepared(out)) as file:
            segments.save(file, "PNG", compress_level=1)
    elif out:
        chances = model.predict_proba(values)
        added = {"component": chances.argmax(axis=1) + 1, "probability": chances.max(axis=1)}
        write_text(out, table.extended({name: column.tolist() for name, column in added.items()}))
    if plot:
        _draw(plot, model, values, weights, titles, segments)
    facts = _facts(model, values, weights, titles)
    report(as_json, facts, [heading, *_described(facts)])


def _count(text: str) -> int | range | str:
    if text.lower() == "auto":
        return "auto"
    if not (match := re.fullmatch(r"([1-9]\d{0,8})(?:-([1-9]\d{0,8}))?", text)):
        raise ValueError(f"-k is {text!r}; give a number such as 3, a range such as 2-6, or auto")
    if not match[2]:
        return int(match[1])
    low, high = sorted(map(int, match.groups()))
    return range(low, high + 1)


def _chosen(
    table: Table, columns: str | None, counts: str | None
) -> tuple[list[int], Floats | None]:
    """The columns to fit, and the rows' weights."""
    counters = named_columns(table, counts)[:1] if counts else []
    weights = table.numbers(counters)[:, 0] if counters else None
    if weights is not None and not (valid := weights >= 0).all():
        raise table.error(int(valid.argmin()), f"{counts} is empty or negative; give a count")
    if columns:
        return named_columns(table, columns), weights
    used = [index for index in measured_columns(table, 1 + len(counters)) if index not in counters]
    filled = ~np.isnan(table.numbers(used)).all(axis=0) if used else np.array([], bool)
    if not filled.any():
        raise table.source.error("no column of numbers is left to fit; choose with --columns")
    return np.array(used)[filled].tolist(), weights


def _sampled(image: NDArray[Any], seed: int) -> Floats:
    generator = np.random.default_rng(seed)
    pixels = image.reshape(image.shape[0] * image.shape[1], -1)
    if len(pixels) > _SAMPLED_PIXELS:
        pixels = pixels[generator.integers(len(pixels), size=_SAMPLED_PIXELS)]
    values = pixels.astype(float)
    if image.dtype.kind != "f":  # undo the rounding, or a flat area would collapse a component
        values += generator.uniform(-0.5, 0.5, values.shape)
    return values


def _segmented(model: GaussianMixture, image: NDArray[Any]) -> Any:
    """A palette image: each pixel holds its component, from 1, and shows that one's mean colour."""
    from PIL import Image

    if model.n_components_ > 255:
        raise ValueError(f"-k is {model.n_components_}; a .png holds at most 255 segments")
    labels = model.predict(image.reshape(image.shape[0] * image.shape[1], -1))
    segments = Image.fromarray(labels.astype(np.uint8).reshape(image.shape[:2]) + np.uint8(1))
    colours = np.broadcast_to(model.means_, (model.n_components_, 3))
    if image.dtype != np.uint8:
        colours = 255 * (colours - min(colours.min(), 0)) / (colours.max() - min(colours.min(), 0))
    segments.putpalette(bytes(3) + colours.clip(0, 255).round().astype(np.uint8).tobytes())
    return segments


def _facts(
    model: GaussianMixture, values: Floats, weights: Floats | None, titles: list[str]
) -> dict[str, Any]:
    spreads = [model.marginal([index]).covariances_.ravel() for index in range(len(titles))]
    facts = {
        "columns": titles,
        "n_rows": len(values),
        "n_components": model.n_components_,
        "covariance_type": model.covariance_type,
        "weights": model.weights_,
        "means": model.means_,
        "deviations": np.broadcast_to(np.sqrt(spreads).T, model.means_.shape),
        "covariances": model.covariances_,
        "log_likelihood": model.lower_bound_ * (len(values) if weights is None else weights.sum()),
        "bic": model.bic(values, weights),
        "converged": model.converged_,
    }
    if selection := model.selection_:
        facts["selection"] = {"n_components": selection.n_components, "bic": selection.scores}
    return facts


def _described(facts: dict[str, Any]) -> list[str]:
    headline = counted(facts["n_components"], "component")
    if "selection" in facts:
        tried = facts["selection"]["n_components"]
        headline += f", the best of {tried[0]} to {tried[-1]} by BIC"
    rows = [["component", "share", *facts["columns"]]]
    for number, (weight, means, deviations) in enumerate(
        zip(facts["weights"], facts["means"], facts["deviations"]), 1
    ):
        cells = [f"{figure(mean)} ± {figure(sd, 3)}" for mean, sd in zip(means, deviations)]
        rows.append([str(number), f"{weight:.1%}", *cells])
    return [
        f"{headline} (mean ± standard deviation)",
        "",
        *aligned(zip(*rows) if len(facts["columns"]) > max(4, len(rows)) else rows),
        "",
        f"log-likelihood {facts['log_likelihood']:.2f}, BIC {facts['bic']:.2f}",
    ]


def _draw(
    path: Path,
    model: GaussianMixture,
    values: Floats,
    weights: Floats | None,
    titles: list[str],
    segments: Any,
) -> None:
    from .. import plot
    from ..plot._style import literal

    panels = 1 + bool(model.selection_) + bool(segments)
    with drawing(path, 5.5 * panels + 2, 4.5) as canvas:
        axes = list(canvas.subplots(1, panels, squeeze=False)[0])
        if segments:
            segments.thumbnail((1000, 1000))
            axes[0].imshow(segments.convert("RGB"))
            axes.pop(0).set_axis_off()
        if len(titles) == 1:
            plot.mixture_histogram(model, values, sample_weight=weights, ax=axes[0])
        else:
            plot.mixture_regions(model, values, ax=axes[0])
        axes[0].set(**{f"{axis}label": literal(title) for axis, title in zip("xy", titles)})
        legend_beside(axes[0])
        if model.selection_:
            plot.mixture_selection(model, ax=axes[1])
