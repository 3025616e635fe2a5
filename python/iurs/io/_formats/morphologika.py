"""Morphologika: sections with names in square brackets."""

from __future__ import annotations

import re

from .._landmarks import Landmarks, contours_from_links
from .._options import Options
from .._source import Lines, Source

_OPENING = re.compile(
    r"^[ \t]*\[(individuals|landmarks|dimensions)\]", re.IGNORECASE | re.MULTILINE
)


def recognises(source: Source) -> bool:
    return bool(_OPENING.search(source.opening))


def read(source: Source, options: Options) -> Landmarks:
    lines = Lines(source, comment=None)
    text = lines.text
    starts = [index for index, line in enumerate(text) if line[0] == "[" and line[-1] == "]"]
    sections = {
        text[start][1:-1].strip().lower(): range(start + 1, stop)
        for start, stop in zip(starts, [*starts[1:], len(text)])
    }

    def entries(name: str) -> list[int]:
        return [index for index in sections.get(name, ()) if text[index][0] != "'"]

    def declared(name: str) -> tuple[int, int]:
        if not entries(name):
            raise source.error(f"the section [{name}] is absent or empty; restore it")
        return entries(name)[0], lines.count(entries(name)[0], text[entries(name)[0]])

    (shapes_line, shapes), (count_line, count) = declared("individuals"), declared("landmarks")
    dim_line, dim = declared("dimensions")
    if dim not in (2, 3):
        raise lines.error(dim_line, f"the points have {dim} dimensions; give 2 or 3")
    raw = sections.get("rawpoints", range(0))
    points = lines.numbers(entries("rawpoints"), (dim,))
    if not len(points):
        raise source.error("the section [rawpoints] is absent or empty; restore it")
    marks = [index for index in raw if text[index][0] == "'"]
    if len(marks) == shapes:
        for mark, following in zip(marks, [*marks[1:], raw.stop]):
            lines.check_count(mark, count, following - mark - 1, "landmarks")
    lines.check_count(shapes_line if marks else count_line, shapes * count, len(points), "points")

    names = [text[index] for index in entries("names")]
    if names:
        lines.check_count(shapes_line, shapes, len(names), "names")
    elif len(marks) == shapes:
        names = [text[mark].lstrip("'# ") for mark in marks]
    links = lines.numbers(entries("wireframe"), (2,)) - 1
    return Landmarks(
        points.reshape(shapes, count, dim),
        names,
        contours=contours_from_links(links.tolist(), count),
        labels=_labels(lines, entries("labels"), entries("labelvalues"), shapes),
    )


def _labels(
    lines: Lines, headings: list[int], values: list[int], shapes: int
) -> dict[str, list[str]]:
    """The table of labels, if it is a whole one. The points do not depend on it."""
    for separator in ("\t", None):
        names = [name for index in headings for name in lines.text[index].split(separator)]
        rows = [lines.text[index].split(separator) for index in values]
        if len(rows) == shapes and all(len(row) == len(names) for row in rows):
            return dict(zip(names, map(list, zip(*rows))))
    return {}
