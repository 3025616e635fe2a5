"""The XML of dlib and imglab: images, boxes in them, and named parts in those.

dlib takes whole pixels only and sorts parts by name. What that would lose is written to further
attributes, which dlib passes over: ``exact`` on a part and ``landmarks`` on the list of images.
So are a box's ``labels`` and ``units_per_pixel``.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from html import escape
from xml.parsers import expat

import numpy as np

from .._landmarks import Landmarks, labels_from
from .._names import natural, stem
from .._source import Source

_OPENING = re.compile(rb"[\xef\xbb\xbf\xfe\xff\0\s]*<[\0?!a-zA-Z]")


def recognises(source: Source) -> bool:
    return bool(_OPENING.match(source.content))


class _Boxes:
    """What the parser has met so far."""

    def __init__(self) -> None:
        self.image: str | None = None
        self.images: list[str | None] = []
        self.parts: list[dict[str, tuple[float, float]]] = []
        self.names: list[str] = []
        self.scales: list[float] = []
        self.labels: list[dict[str, object]] = []
        self.landmark_names: list[str] | None = None
        self.current: dict[str, tuple[float, float]] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "part":
            if attributes["name"] in self.current:
                raise ValueError(f"part {attributes['name']} occurs twice in its box")
            x, y = float(attributes["x"]), float(attributes["y"])
            if "exact" in attributes:
                exact_x, exact_y = map(float, attributes["exact"].split())
                if abs(exact_x - x) <= 0.5 >= abs(exact_y - y):  # else it has since been moved
                    x, y = exact_x, exact_y
            self.current[attributes["name"]] = x, y
        elif tag == "box":
            self.current = {}
            if attributes.get("ignore", "0") == "0":
                self.parts.append(self.current)
                self.images.append(self.image)
                self.names.append(attributes.get("name") or stem(self.image or ""))
                self.scales.append(float(attributes.get("units_per_pixel", "nan")))
                self.labels.append(dict(json.loads(attributes.get("labels", "{}"))))
        elif tag == "image":
            self.image = attributes.get("file")
        elif tag == "images" and "landmarks" in attributes:
            self.landmark_names = [str(name) for name in json.loads(attributes["landmarks"])]


def read(source: Source) -> Landmarks:
    boxes, parser = _Boxes(), expat.ParserCreate()
    parser.StartElementHandler = boxes.start
    try:
        parser.Parse(source.content.lstrip(), True)
    except (expat.ExpatError, LookupError, TypeError, ValueError) as error:
        cause = (
            f"it lacks {error}" if isinstance(error, KeyError) else str(error).split(": line")[0]
        )
        raise source.error(
            f"the XML is damaged or cut short ({cause}); correct it or export it again",
            parser.CurrentLineNumber,
        ) from None
    keys = sorted({key for parts in boxes.parts for key in parts}, key=lambda k: (natural(k), k))
    names = boxes.landmark_names
    if names and set(keys) <= set(numbered := _part_names(len(names))):
        keys = numbered
    else:
        names = keys
    if not keys:
        line = source.content.count(b"\n", 0, max(source.content.find(b"<box"), 0)) + 1
        raise source.error("no box has any <part>; place the landmarks in imglab first", line)
    points = source.all_missing(len(boxes.parts), len(keys), 2)
    for shape, parts in zip(points, boxes.parts):
        shape[:] = [parts.get(key, (math.nan, math.nan)) for key in keys]
    scales, labels = np.array(boxes.scales), labels_from(boxes.labels)
    return Landmarks(
        points, boxes.names, boxes.images, scales=scales, landmark_names=names, labels=labels
    )


def _part_names(count: int) -> list[str]:
    digits = max(2, len(str(count - 1)))
    return [f"{index:0{digits}}" for index in range(count)]


def write(batches: Iterable[Landmarks]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<dataset>\n'
    opened, image = False, None
    for landmarks in batches:
        keys = _part_names(landmarks.points.shape[1])
        if not opened:
            yield f"<images landmarks={_quoted(json.dumps(landmarks.landmark_names or keys))}>\n"
        for row, (file, shape) in enumerate(zip(landmarks.images, landmarks.points.tolist())):
            if not opened or file != image:
                yield ("  </image>\n" if opened else "") + f"  <image file={_quoted(file or '')}>\n"
            opened, image = True, file
            parts = {key: xy for key, xy in zip(keys, shape) if not any(map(math.isnan, xy))}
            yield _box(_facts(landmarks, row), parts)
    yield ("  </image>\n</images>\n" if opened else "") + "</dataset>\n"


def _facts(landmarks: Landmarks, row: int) -> str:
    """The attributes that describe a shape."""
    facts = {"name": landmarks.names[row]}
    if math.isfinite(scale := float(landmarks.scales[row])):
        facts["units_per_pixel"] = repr(scale)
    if landmarks.labels:
        facts["labels"] = json.dumps({name: texts[row] for name, texts in landmarks.labels.items()})
    return " ".join(f"{name}={_quoted(text)}" for name, text in facts.items())


def _box(facts: str, parts: dict[str, list[float]]) -> str:
    xs, ys = ([round(point[axis]) for point in parts.values()] or [0] for axis in (0, 1))
    text = (
        f'    <box top="{min(ys)}" left="{min(xs)}" width="{max(xs) - min(xs) + 1}" '
        f'height="{max(ys) - min(ys) + 1}" {facts}>\n'
    )
    for (key, (x, y)), column, row in zip(parts.items(), xs, ys):
        exact = "" if (x, y) == (column, row) else f' exact="{x!r} {y!r}"'
        text += f'      <part name="{key}" x="{column}" y="{row}"{exact}/>\n'
    return text + "    </box>\n"


def _quoted(text: str) -> str:
    """An attribute's value. dlib decodes no entities, so only those that XML demands are used."""
    text = escape(re.sub(r"[\x00-\x1f]", " ", text), quote=False)
    return f"'{text}'" if "'" not in text else '"{}"'.format(text.replace('"', "&quot;"))
