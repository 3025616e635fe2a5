"""``iurs evaluate``."""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from .._locate import ActiveShapeModel, ShapeFit
from .._progress import progress
from . import _options as shared
from ._console import columns, counted, naming, report
from ._inputs import load_locator, read_training_set, titles_of, warn_if_flipped
from ._outputs import check_suffix, claim, prepared
from ._pictures import MARKED, SHEET_SUFFIXES, SURE, TILE, overlay, save_sheet
from ._workers import in_order

if TYPE_CHECKING:
    from ..io import Dataset

_LISTED = 6


def evaluate(
    landmarks: shared.LandmarkFile,
    images: shared.ImagePaths,
    folds: Annotated[
        int, Option(metavar="N", min=2, help="The parts that are held out in turn.")
    ] = 5,
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="Test this model, on images that it was not trained on."),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FILE", help="A .csv of every image's error and landmarks."),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the worst images: .png, .jpg or .pdf.")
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
    """Measure the accuracy to expect, and name the worst images.

    Each part of the marked images is searched by a model trained on the other parts. An image with
    a large error is often one that was marked wrongly.

    \b
    Example:
      iurs evaluate marked.tps photos --plot worst.png
    """
    from ..io import write_landmarks

    check_suffix(out, (".csv",))
    check_suffix(plot, SHEET_SUFFIXES)
    options = {"group": group, "layout": layout, "decimal": decimal, "encoding": encoding}
    dataset, inputs = read_training_set(landmarks, images, y_up, exif, curves, missing, **options)
    claim([out, plot], inputs, force)
    warn_if_flipped(dataset, jobs)
    everything = list(range(len(dataset.shapes)))
    if model:
        locator = load_locator(model)
        if len(locator.mean_) != dataset.shapes.shape[1]:
            raise ValueError(
                f"{model} has {len(locator.mean_)} landmarks and {landmarks} has "
                f"{dataset.shapes.shape[1]}; give a model of the same landmarks"
            )
        fits, method = _located(locator, dataset, everything, jobs, "locating"), f"Test of {model}"
    else:
        parts = _parts(dataset, folds, seed)
        fits = _cross_validated(dataset, parts, str(search), seed, jobs)
        method = f"{len(parts)}-fold cross-validation"

    facts = _facts(dataset, fits)
    if out:
        keys = "error_pixels", "error_percent", "worst_landmark", "ok", "confidence"
        labels = {key: [entry[key] for entry in facts["images"]] for key in keys}
        points = np.array([fit.shape for fit in fits])
        write_landmarks(prepared(out), dataset.landmarks, points=points, labels=labels)
    worst = sorted(everything, key=lambda index: -facts["images"][index]["error_percent"])[:_LISTED]
    if plot:
        save_sheet([_tile(dataset, i, fits[i], facts["images"][i]) for i in worst], plot)
    report(as_json, facts, _described(method, facts, [facts["images"][i] for i in worst]))


def _parts(dataset: Dataset, folds: int, seed: int) -> list[list[int]]:
    """The shapes in random parts. Those of one image stay together."""
    paths = list(dict.fromkeys(dataset.images.paths))
    if len(paths) < 3:
        raise ValueError(f"only {counted(len(paths), 'image')} marked; mark 10 or more")
    places = dict(zip(paths, np.random.default_rng(seed).permutation(len(paths)).tolist()))
    parts: list[list[int]] = [[] for _ in range(min(folds, len(paths)))]
    for index, path in enumerate(dataset.images.paths):
        parts[places[path] % len(parts)].append(index)
    return parts


def _cross_validated(
    dataset: Dataset, parts: list[list[int]], search: str, seed: int, jobs: int | None
) -> list[ShapeFit]:
    fits: dict[int, ShapeFit] = {}
    with progress(1, "evaluating") as show:
        for part in parts:
            if show:
                show(len(fits), len(dataset.shapes), math.nan)
            others = sorted(set(range(len(dataset.shapes))) - set(part))
            contours = dataset.landmarks.contours
            model = ActiveShapeModel(search, contours=contours, random_state=seed, n_jobs=jobs)
            with naming(titles_of(dataset.landmarks.select(others))):
                model.fit(
                    in_order(dataset.images.__getitem__, others, jobs), dataset.shapes[others]
                )
            model.n_jobs = 1
            fits.update(zip(part, _located(model, dataset, part, jobs)))
        if show:
            show(len(fits), len(fits), math.nan)
    return [fits[index] for index in sorted(fits)]


def _located(
    model: ActiveShapeModel, dataset: Dataset, indices: list[int], jobs: int | None, task: str = ""
) -> list[ShapeFit]:
    """Fits without a start, as `locate` makes them. Only one of several objects gets its box."""
    objects = Counter(dataset.images.paths)

    def locate(index: int) -> ShapeFit:
        shape = dataset.shapes[index]
        box = np.r_[np.nanmin(shape, axis=0), np.nanmax(shape, axis=0)]
        is_alone = objects[dataset.images.paths[index]] == 1
        return model.locate(dataset.images[index], None if is_alone else box)

    return list(in_order(locate, indices, jobs, task))


def _facts(dataset: Dataset, fits: list[ShapeFit]) -> dict[str, Any]:
    truth, found = dataset.shapes, np.array([fit.shape for fit in fits])
    errors = np.linalg.norm(found - truth, axis=2)
    extents = np.ptp(np.where(np.isnan(truth), found, truth), axis=1)
    pixels = np.nanmean(errors, axis=1)
    percents = 100 * pixels / np.linalg.norm(extents, axis=1).clip(1)
    return {
        "n_shapes": len(fits),
        "mean_error_pixels": pixels.mean(),
        "mean_error_percent": percents.mean(),
        "median_error_pixels": np.median(pixels),
        "median_error_percent": np.median(percents),
        "landmark_error_pixels": np.ma.masked_invalid(errors).mean(axis=0).filled(np.nan),
        "images": [
            {
                "image": dataset.images.paths[index].name,
                "error_pixels": pixels[index],
                "error_percent": percents[index],
                "worst_landmark": int(np.nanargmax(errors[index])) + 1,
                "ok": fit.ok,
                "confidence": fit.confidence,
            }
            for index, fit in enumerate(fits)
        ],
    }


def _described(method: str, facts: dict[str, Any], worst: list[dict[str, Any]]) -> list[str]:
    def error(source: dict[str, Any], prefix: str = "") -> list[str]:
        return [f"{source[f'{prefix}error_{unit}']:.2f}" for unit in ("pixels", "percent")]

    by_landmark = np.nan_to_num(facts["landmark_error_pixels"])
    hardest = (f"{k + 1} ({by_landmark[k]:.2f} pixels)" for k in np.argsort(-by_landmark)[:3])
    doubtful = sum(not entry["ok"] for entry in facts["images"])
    return [
        f"{method} on {counted(facts['n_shapes'], 'shape')}: "
        f"{counted(doubtful, 'doubtful fit')}. The error of a landmark:",
        "",
        *columns(
            [
                ["", "pixels", "% of diagonal"],
                ["mean", *error(facts, "mean_")],
                ["median image", *error(facts, "median_")],
            ]
        ),
        "",
        f"Hardest landmarks: {', '.join(hardest)}",
        "Worst images:",
        "",
        *columns(
            [["image", "pixels", "% of diagonal", "worst landmark", "fit"]]
            + [
                [e["image"], *error(e), e["worst_landmark"], "ok" if e["ok"] else "doubtful"]
                for e in worst
            ]
        ),
    ]


def _tile(dataset: Dataset, index: int, fit: ShapeFit, entry: dict[str, Any]) -> Any:
    count = len(fit.shape)
    layers = [(dataset.shapes[index], [MARKED] * count), (fit.shape, [SURE] * count)]
    caption = (
        f"{entry['image']}: {entry['error_pixels']:.1f} pixels off. Yellow: marked. Blue: found."
    )
    return overlay(dataset.images[index], layers, caption, 2 * TILE, close_up=True)
