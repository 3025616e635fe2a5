"""NTS, the matrix format of NTSYS: a header, perhaps labels, and numbers in free format."""

from __future__ import annotations

import re

import numpy as np

from ..._arguments import Floats
from .._landmarks import Landmarks
from .._options import Options
from .._source import Lines, Source

_HEADER = re.compile(
    r"1[ \t]+(?P<rows>\d+)(?P<row_labels>[LBE]?)[ \t]+(?P<columns>\d+)(?P<column_labels>L?)"
    r"[ \t]+(?P<flag>[01])(?:[ \t]+(?P<code>[-+]?[\d.,]+))?(?:[ \t]+DIM *= *(?P<dim>\d))?",
    re.IGNORECASE,
)
_TOUCHING = re.compile(r"-(?<=[\d.]-)")  # fixed-width columns leave no room before a minus


def recognises(source: Source) -> bool:
    if source.path.suffix.lower() in (".nts", ".dta"):
        return True
    lines = (line for line in map(str.strip, source.opening.split("\n")) if line)
    header = _HEADER.fullmatch(next((line for line in lines if line[0] != '"'), ""))
    # A header of bare numbers might be a table's first row, unless comments precede it.
    return bool(header and (re.search("[a-zA-Z]", header[0]) or source.opening.startswith('" ')))


def read(source: Source, options: Options) -> Landmarks:
    lines = Lines(source, comment='"')
    header = _HEADER.fullmatch("".join(lines.text[:1]))
    if not header:
        raise lines.error(0, "an NTS header such as '1 30L 24 0 DIM=2' belongs here; restore it")
    rows, columns = lines.count(0, header["rows"]), lines.count(0, header["columns"])
    if not rows * columns:
        raise lines.error(0, "the header declares no numbers; correct it")
    names, text = _set_labels_apart(lines, header, rows, columns)
    values = _numbers(lines, text)
    if len(values) != rows * columns:
        raise lines.error(
            len(lines.text),
            f"the file ends after {len(values)} numbers, but line {lines.numbering[0]} declares "
            f"{rows} rows of {columns}; correct the count or restore the data",
        )
    if header["flag"] == "1" and header["code"] and options.missing == "auto":
        values[values == lines.values(0, [header["code"]])[0]] = np.nan
    dim = int(header["dim"] or 0) or options.dim or _shown_dimension(text)
    if dim not in (2, 3) or columns % dim:
        dim = options.dimension(source, columns, lines.numbering[0])
    names = names or [source.name_of(row, rows) for row in range(rows)]
    return Landmarks(values.reshape(rows, -1, dim), names)


def _set_labels_apart(
    lines: Lines, header: re.Match[str], rows: int, columns: int
) -> tuple[list[str], list[str]]:
    """The rows' labels, and the lines after the header without any label."""
    place = header["row_labels"].upper()
    leading = rows * (place == "L") + columns * bool(header["column_labels"])
    labels: list[str] = []
    text = lines.text[1:]
    until_label = {"B": 0, "E": columns}.get(place)
    for index, line in enumerate(text):
        if len(labels) >= leading and until_label is None:
            break
        words, kept = line.split(), []
        for word in words:
            if len(labels) < leading:
                labels.append(word)
            elif until_label is not None and until_label <= 0:
                labels.append(word)
                until_label = columns
            else:
                kept.append(word)
                if until_label is not None:
                    until_label -= 1 + len(_TOUCHING.findall(word))
        text[index] = " ".join(kept)
    names = labels[:rows] if place == "L" else labels[leading:]
    if place and len(names) != rows:
        raise lines.error(
            len(lines.text),
            f"the file ends after {len(names)} labels, but line {lines.numbering[0]} declares "
            f"{rows}; correct the count or restore the data",
        )
    return names, text


def _numbers(lines: Lines, text: list[str]) -> Floats:
    text[:] = _TOUCHING.sub(" -", "\n".join(text)).split("\n")
    return lines.stream(range(1, len(lines.text)), text)


def _shown_dimension(text: list[str]) -> int | None:
    """The dimension, if the file has one point on every line."""
    widths = {len(line.split()) for line in text if line}
    return widths.pop() if len(widths) == 1 else None
