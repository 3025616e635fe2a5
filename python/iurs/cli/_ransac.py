"""``iurs ransac``."""

from __future__ import annotations

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Argument, Option

from .. import _ransac
from .._arguments import Floats
from .._errors import DataWarning, warn
from . import _options as shared
from ._console import columns as aligned
from ._console import counted, figure, report
from ._inputs import measured_columns, named_columns
from ._outputs import FIGURE_SUFFIXES, check_suffix, claim, drawing, write_text

if TYPE_CHECKING:
    from ..io import Table

_MATCHES = ((2, 2), (3, 3))
# For each model, the ways in which it can divide the columns among its arrays.
_WIDTHS: dict[str, tuple[tuple[int, ...], ...]] = {
    "line": ((2,), (3,)),
    "linear": (),  # any number, and then y
    "plane": ((3,),),
    "circle": ((2,),),
    "ellipse": ((2,),),
    "sphere": ((3,),),
    "cylinder": ((3, 3),),
    **dict.fromkeys(("translation", "rigid", "similarity", "affine"), _MATCHES),
    **dict.fromkeys(("homography", "fundamental", "essential"), _MATCHES[:1]),
    "absolute-pose": ((3, 2),),
}
Kind = StrEnum("Kind", {name: name for name in _WIDTHS})  # type: ignore[misc]


def ransac(
    model: Annotated[
        Kind, Argument(metavar="MODEL", case_sensitive=False, help=f"One of {', '.join(_WIDTHS)}.")
    ],
    points: Annotated[
        Path, Argument(metavar="POINTS", help="A table with a point or match a row.")
    ],
    threshold: Annotated[
        float,
        Option("--threshold", "-t", metavar="T", help="The largest error of an inlier: 3 × noise."),
    ],
    columns: shared.Columns = None,
    several: Annotated[bool, Option("--all", help="Find every structure, not the best.")] = False,
    radius: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="Limits for a circle, sphere or cylinder."),
    ] = None,
    camera: Annotated[
        tuple[float, float, float, float] | None,
        Option(metavar="FX FY CX CY", help="Intrinsics, for essential and absolute-pose."),
    ] = None,
    confidence: Annotated[float, Option(metavar="P", help="When to stop searching.")] = 0.999,
    max_trials: Annotated[int | None, Option(metavar="N", help="The cap on samples.")] = None,
    min_inliers: Annotated[int | None, Option(metavar="N", help="The least support.")] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FILE", help="The table, with residuals and inliers added."),
    ] = None,
    plot: shared.Plot = None,
    as_json: shared.Json = False,
    force: shared.Force = False,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
) -> None:
    """Fit a line, plane, circle or map despite outliers.

    A row holds x, y and perhaps z. A match is a source point and then its target. For linear, the
    last column is y. For cylinder, a point is followed by its normal.

    \b
    Example:
      iurs ransac line points.csv --threshold 3 --plot line.png
    """
    from ..io import read_table

    check_suffix(out, (".csv", ".tsv", ".txt"))
    check_suffix(plot, FIGURE_SUFFIXES)
    claim([out, plot], [points], force)
    estimator = _estimator(model, radius, camera)
    table = read_table(points, decimal=decimal, encoding=encoding)
    used = named_columns(table, columns) if columns else _usual_columns(table, model)
    values = table.numbers(used)
    whole = ~np.isnan(values).any(axis=1)
    data = _divided(table, used, values[whole], model)
    if not whole.all():
        cause = f"left out {counted(int((~whole).sum()), 'row')} with an empty cell, this one first"
        warn(table.source.describe(cause, table.lines[whole.argmin()]), DataWarning)

    options: dict[str, Any] = {"confidence": confidence, "random_state": seed, "n_jobs": jobs}
    options |= {"max_trials": max_trials, "min_inliers": min_inliers}
    result: Any
    if several:
        result = _ransac.ransac_multi(data, estimator, threshold, **options)
        found, labels = result.models, result.labels
        facts: dict[str, Any] = {}
        if not found:
            raise ValueError(f"no {model} has enough support; check --threshold and the model")
    else:
        result = _ransac.ransac(data, estimator, threshold, **options)
        found, labels = [result.parameters], result.inliers - 1
        facts = {"n_trials": result.n_trials, "confidence": result.confidence}
    distances = np.array([estimator.residuals(data, parameters) for parameters in found])
    residuals = np.where(labels < 0, distances.min(axis=0), distances[labels, range(len(labels))])

    if out:
        added = np.full((2, len(table)), None)
        added[:, whole] = np.array([residuals.tolist(), (labels + 1).tolist()], object)
        headings = "residual", "structure" if several else "inlier"
        write_text(out, table.extended(dict(zip(headings, added.tolist()))))
    titles = [table.title(index) for index in used]
    if plot:
        _draw(plot, titles, data, estimator, result)

    models = [_facts(parameters, residuals[labels == k]) for k, parameters in enumerate(found)]
    facts = {
        "model": str(model),
        "columns": titles,
        "n_rows": len(labels),
        "threshold": threshold,
        **({"models": models} if several else models[0]),
        **facts,
        "converged": result.converged,
    }
    lines = [f"{points}: {counted(len(labels), 'row')} of {', '.join(titles)}"]
    for number, one in enumerate(models, 1):
        lines += _described(f"{model} {number}" if several else model, one, len(labels))
    if not several:
        lines += ["", f"{counted(result.n_trials, 'trial')}, confidence {result.confidence:.4g}"]
    report(as_json, facts, lines)


def _estimator(kind: str, radius: Any, camera: Any) -> Any:
    from .. import models

    build = getattr(models, kind.title().replace("-", ""))
    if radius and kind not in ("circle", "sphere", "cylinder"):
        raise ValueError(f"{kind} has no radius; leave out --radius")
    if kind in ("essential", "absolute-pose"):
        if not camera:
            raise ValueError(f"{kind} needs the camera's intrinsics; give --camera FX FY CX CY")
        fx, fy, cx, cy = camera
        return build([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    if camera:
        raise ValueError(f"{kind} needs no intrinsics; leave out --camera")
    return build(radius_range=radius) if radius else build()


def _usual_columns(table: Table, kind: str) -> list[int]:
    """The columns that the headings call coordinates, or else all that hold measurements."""
    measured = measured_columns(table, min(map(sum, _WIDTHS[kind]), default=np.inf))
    names = [re.sub(r"\s*[(\[].*", "", name.lower()) for name in table.names]
    if kind == "linear":
        return sorted(measured, key=lambda index: names[index] == "y")
    for widths in sorted(_WIDTHS[kind], reverse=True):
        axes = [["xyz"[axis] for axis in range(width)] for width in widths]
        if len(axes) == 1:
            spellings = [axes[0]]
        else:
            marks = ("{}1", "{}2"), ("{}0", "{}1"), ("{}_1", "{}_2"), ("{}", "n{}")
            spellings = [
                [mark.format(axis) for mark, part in zip(pair, axes) for axis in part]
                for pair in marks
            ]
        for wanted in spellings:
            if all(names.count(name) == 1 for name in wanted):
                return [names.index(name) for name in wanted]
    return measured


def _divided(table: Table, used: list[int], values: Floats, kind: str) -> Any:
    if kind == "linear" and len(used) > 1:
        return values[:, :-1], values[:, -1]
    for widths in _WIDTHS[kind]:
        if sum(widths) == len(used):
            return tuple(np.hsplit(values, widths[:1])) if widths[1:] else values
    wanted = " or ".join(str(sum(widths)) for widths in _WIDTHS[kind]) or "2 or more"
    raise table.source.error(
        f"{kind} takes {wanted} columns of numbers, not {', '.join(map(table.title, used))}; "
        "choose them with --columns"
    )


def _facts(parameters: Any, residuals: Floats) -> dict[str, Any]:
    named = {"matrix": parameters} if isinstance(parameters, np.ndarray) else parameters._asdict()
    error = float(np.sqrt(np.mean(residuals**2)))
    return {"parameters": named, "n_inliers": len(residuals), "rms_residual": error}


def _described(title: str, facts: dict[str, Any], rows: int) -> list[str]:
    count, parameters = facts["n_inliers"], dict(facts["parameters"])
    if len(parameters.get("direction", ())) == 2 and parameters["direction"][0]:
        (x, y), (run, rise) = parameters["point"], parameters["direction"]
        parameters |= {"slope": rise / run, "intercept": y - x * rise / run}
    width = max(map(len, parameters))
    lines = [
        "",
        f"{title}: {counted(count, 'inlier')} ({count / rows:.1%}), "
        f"with a root-mean-square residual of {facts['rms_residual']:.4g}",
    ]
    for name, value in parameters.items():
        body = (
            aligned(["", *row] for row in value) if np.ndim(value) == 2 else [f"  {figure(value)}"]
        )
        lines += [f"  {'' if i else name:{width}}{line}" for i, line in enumerate(body)]
    return lines


def _draw(path: Path, titles: list[str], data: Any, estimator: Any, result: Any) -> None:
    from .. import models, plot
    from ..plot._style import literal

    is_flat = isinstance(estimator, models.Linear | models.AbsolutePose)
    dim = 2 if is_flat else (data[0] if isinstance(data, tuple) else data).shape[1]
    with drawing(path, 8.5, 5.5) as canvas:
        ax = canvas.add_subplot(projection="3d" if dim == 3 else None)
        draw = plot.structures if hasattr(result, "labels") else plot.ransac
        draw(data, estimator, result, ax=ax)
        if len(titles) == dim:
            ax.set(**{f"{axis}label": literal(title) for axis, title in zip("xyz", titles)})
