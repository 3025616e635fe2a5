"""asf, the format of IMM's AAM-API: paths of points in fractions of the image's size."""

from __future__ import annotations

from pathlib import Path

from .._images import IMAGE_SUFFIXES, image_size
from .._landmarks import Landmarks, contours_from_links
from .._names import base_name, stem
from .._options import Options
from .._source import Lines, Source


def recognises(source: Source) -> bool:
    return "AAM Shape File" in source.opening or source.path.suffix.lower() == ".asf"


def read(source: Source, options: Options) -> Landmarks:
    lines = Lines(source)
    count = lines.count(0, "".join(lines.text[:1]))
    last = lines.text[-1]
    image = last if len(lines.text) > 1 and last[-1].isalpha() else None
    indices = range(1, len(lines.text) - (image is not None))
    rows = lines.numbers(indices, (7, 10))
    lines.check_count(0, count, len(rows), "points")
    points = rows[:, 2:4] * _size(source, image, options)
    contours = contours_from_links(enumerate(rows[:, 6].tolist()), count)
    return Landmarks(points, [source.name], [image], contours)


def _size(source: Source, image: str | None, options: Options) -> tuple[float, float]:
    if isinstance(options.image_size, tuple):
        return options.image_size
    names = [base_name(image)] if image else []
    for name in [*map(stem, names), source.name]:
        names += [name + case(end) for end in sorted(IMAGE_SUFFIXES) for case in (str, str.upper)]
    for folder in filter(None, (options.image_size, source.path.parent)):
        for path in (Path(folder, name) for name in names):
            if path.is_file():
                return image_size(path)
    raise source.error(
        f"its points are fractions of the size of {image or 'an image'}, which is not beside it; "
        "put the image there, or give image_size=(width, height)"
    )
