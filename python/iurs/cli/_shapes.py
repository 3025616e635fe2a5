"""``iurs shapes``."""

from __future__ import annotations

import re
from collections import Counter
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Argument, Option

from .._arguments import Floats
from .._errors import DataWarning, warn
from .._locate import Contour
from .._shape import PointDistributionModel, generalized_procrustes
from . import _options as shared
from ._console import columns, counted, naming, report
from ._inputs import read_shapes, titles_of
from ._marks import read_mark
from ._outputs import FIGURE_SUFFIXES, check_suffix, claim, drawing, prepared

if TYPE_CHECKING:
    from ..io import Landmarks

_LISTED_MODES, _LISTED_SHAPES = 12, 5
_OUTDATED = re.compile(r"PC\d+|checksum")  # labels that do not hold for the aligned shapes


def shapes(
    sources: Annotated[
        list[Path], Argument(metavar="LANDMARKS", help="Landmark files, or a folder of them.")
    ],
    modes: Annotated[
        float, Option(metavar="K", help="How many modes to keep, or what share of the variance.")
    ] = 0.95,
    by: Annotated[
        str | None, Option(metavar="LABEL", help="Colour the plot by a label, such as species.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            "-o",
            metavar="FILE",
            help="The aligned shapes: .tps, or .csv with sizes, distances and scores.",
        ),
    ] = None,
    skip_doubtful: Annotated[
        bool, Option("--skip-doubtful", help="Leave out the fits that `iurs locate` doubted.")
    ] = False,
    plot: shared.Plot = None,
    as_json: shared.Json = False,
    force: shared.Force = False,
    curves: shared.Curves = False,
    dim: shared.Dim = None,
    group: shared.Group = None,
    missing: shared.Missing = "auto",
    layout: shared.Layout = None,
    image_size: Annotated[
        tuple[float, float] | None,
        Option(metavar="WIDTH HEIGHT", help="For asf files without their images."),
    ] = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
) -> None:
    """Align shapes and find how they vary.

    This is a Procrustes analysis followed by principal components. It also names the shapes that
    are furthest from the mean, where a misplaced landmark would show.

    \b
    Example:
      iurs shapes wings.tps --plot wings.png --out scores.csv
    """
    from ..io._read import landmark_files

    check_suffix(out, (".csv", ".tps"))
    check_suffix(plot, FIGURE_SUFFIXES)
    claim([out, plot], landmark_files(sources), force)
    if not (0 < modes < 1 or (modes >= 1 and modes.is_integer())):
        raise ValueError(f"--modes is {modes:g}; give a count such as 5, or a share such as 0.95")
    options = {"dim": dim, "group": group, "layout": layout, "image_size": image_size}
    landmarks = read_shapes(sources, curves, missing, decimal=decimal, encoding=encoding, **options)
    landmarks, skipped = _without_doubtful(landmarks) if skip_doubtful else (landmarks, [])
    _warn_of_repeats(landmarks)
    if len(landmarks) < 2:
        raise ValueError(f"{sources[0]} holds 1 shape; give several files, or their folder")
    if by and by not in landmarks.labels:
        known = ", ".join(landmarks.labels) or "none"
        raise ValueError(f"--by is {by!r}; give one of the file's labels, which are: {known}")

    count, size, dim = landmarks.points.shape
    keep = modes if modes < 1 else min(int(modes), count - 1, size * dim)
    with naming(titles_of(landmarks)):
        model = PointDistributionModel(keep, frame="unit").fit(landmarks.points)
        facts = _facts(landmarks, model) | {"skipped": skipped}
    if out:
        _write(out, landmarks, model.aligned_, facts)
    if plot:
        _draw(plot, landmarks, model, landmarks.labels[by] if by else None)
    report(as_json, facts, _described(facts, titles_of(landmarks)))


def _without_doubtful(landmarks: Landmarks) -> tuple[Landmarks, list[str]]:
    """The shapes that `iurs locate` did not doubt, and the titles of the others."""
    marks = np.array(read_mark(landmarks, "fit"))
    doubtful = marks == "doubtful"
    if doubtful.all():
        raise ValueError("every fit is doubtful; check that the model suits the images")
    if "ok" not in marks and not doubtful.any():
        warn("no shape has the marks of `iurs locate`, so none is skipped", DataWarning)
    return landmarks.select(~doubtful), list(compress(titles_of(landmarks), doubtful))


def _warn_of_repeats(landmarks: Landmarks) -> None:
    from ..io._names import listed, stem

    pairs = zip(landmarks.names, landmarks.images)
    counts = Counter(stem(image) if image else name for name, image in pairs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        warn(
            f"found {counted(len(repeated), 'name')} more than once ({listed(repeated, 3)}); "
            "every shape counts, so remove any that repeat a specimen",
            DataWarning,
        )


def _facts(landmarks: Landmarks, model: PointDistributionModel) -> dict[str, Any]:
    count, size, dim = landmarks.points.shape
    gaps, scaled = np.isnan(landmarks.points[..., 0]).sum(), np.isfinite(landmarks.scales).sum()
    whole = model.complete(landmarks.points) if gaps else landmarks.points
    sizes = np.linalg.norm(whole - whole.mean(axis=1, keepdims=True), axis=(1, 2))
    return {
        "n_shapes": count,
        "n_landmarks": size,
        "dim": dim,
        "n_missing": gaps,
        "n_scaled": scaled,
        "n_doubtful": read_mark(landmarks, "fit").count("doubtful"),
        "n_components": model.n_components_,
        "explained_variance": model.explained_variance_,
        "explained_variance_ratio": model.explained_variance_ratio_,
        "mean": model.mean_,
        "names": landmarks.names,
        # Beside shapes with a scale, one without gets no size: units would be mixed.
        "centroid_sizes": sizes * landmarks.scales if scaled else sizes,
        "distances": generalized_procrustes(landmarks.points).distances,
        "furthest_landmarks": np.linalg.norm(model.aligned_ - model.mean_, axis=2).argmax(1) + 1,
        "scores": model.scores_,
    }


def _write(path: Path, landmarks: Landmarks, aligned: Floats, facts: dict[str, Any]) -> None:
    from ..io import write_landmarks

    measures = {"centroid_size": facts["centroid_sizes"], "distance": facts["distances"]}
    measures |= {f"PC{k}": scores for k, scores in enumerate(facts["scores"].T, 1)}
    labels = {key: texts for key, texts in landmarks.labels.items() if not _OUTDATED.fullmatch(key)}
    labels |= {name: values.tolist() for name, values in measures.items()}
    write_landmarks(prepared(path), landmarks, points=aligned, scales=[], curves=[], labels=labels)


def _described(facts: dict[str, Any], titles: list[str]) -> list[str]:
    from ..io._names import listed

    count, shares = facts["n_shapes"], facts["explained_variance_ratio"]
    lines = [f"{counted(count, 'shape')} of {facts['n_landmarks']} landmarks in {facts['dim']}-D"]
    if doubtful := facts["n_doubtful"]:
        lines += [f"This includes {counted(doubtful, 'doubtful fit')}; see --skip-doubtful."]
    if skipped := facts["skipped"]:
        lines += [
            f"Left out {counted(len(skipped), 'doubtful fit')}: {listed(skipped, 30)}",
            'To keep a fit that you have corrected, change its "doubtful" to "ok" in the file.',
        ]
    if facts["n_missing"]:
        lines += [f"Estimated {counted(facts['n_missing'], 'missing landmark')} from the others."]
    if 0 < facts["n_scaled"] < count:
        lines += [f"Only {facts['n_scaled']:,} shapes have a scale; the others get no size."]
    if not len(shares):
        return [*lines, "The shapes do not vary."]
    rows = [
        [number, f"{share:.2%}", f"{total:.2%}"]
        for number, (share, total) in enumerate(zip(shares, shares.cumsum()), 1)
    ]
    distances = facts["distances"]
    furthest = [
        [titles[row], f"{distances[row]:.4f}", facts["furthest_landmarks"][row]]
        for row in np.argsort(-distances)[:_LISTED_SHAPES]
    ]
    return [
        *lines,
        f"{shares.sum():.1%} of the variance is in {counted(len(shares), 'mode')}:",
        "",
        *columns([["mode", "variance", "cumulative"], *rows[:_LISTED_MODES]]),
        *(["  ..."] if rows[_LISTED_MODES:] else []),
        "",
        f"Furthest from the mean shape (the median distance is {np.median(distances):.4f}):",
        "",
        *columns([["shape", "distance", "furthest landmark"], *furthest]),
    ]


def _draw(
    path: Path, landmarks: Landmarks, model: PointDistributionModel, groups: list[str] | None
) -> None:
    from .. import plot

    if not model.n_components_:
        raise ValueError("the shapes do not vary, so there are no modes to draw; leave out --plot")
    space = "3d" if landmarks.points.shape[2] == 3 else None
    look: dict[str, Any] = {"contours": _contours(landmarks, model.mean_), "y_up": landmarks.y_up}
    look["first_number"] = 1
    with drawing(path, 14, 8.5) as canvas:
        sigmas = _visible_sigmas(model)
        for index in range(min(3, model.n_components_)):
            ax = canvas.add_subplot(2, 3, index + 1, projection=space)
            plot.mode(model, index, sigmas=sigmas, ax=ax, **look)
        plot.aligned_shapes(model, ax=canvas.add_subplot(234, projection=space), **look)
        plot.variance(model, ax=canvas.add_subplot(235))
        if model.n_components_ > 1:
            plot.scores(model, groups, ax=canvas.add_subplot(236))
        for ax in canvas.axes:
            ax.locator_params(nbins=5)


def _visible_sigmas(model: PointDistributionModel) -> int:
    """3, or a multiple of it if the first mode would move no landmark by 4% of the extent."""
    step = model.inverse_transform(np.sqrt(model.explained_variance_[None, :1]))[0] - model.mean_
    share = 3 * np.linalg.norm(step, axis=1).max() / np.ptp(model.mean_, axis=0).max()
    return 3 * int(np.ceil(0.04 / share))


def _contours(landmarks: Landmarks, mean: Floats) -> list[Contour] | None:
    """Curves (by default, None) for landmarks along an outline; else straight links, if any."""
    from ..io._landmarks import links_of

    steps = np.linalg.norm(np.diff(mean, axis=0), axis=1)
    if np.quantile(steps, 0.9) < 0.2 * np.linalg.norm(np.ptp(mean, axis=0)):
        return landmarks.contours
    return [Contour(link) for link in links_of(landmarks.contours)]
