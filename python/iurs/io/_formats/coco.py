"""COCO keypoints: annotations of x, y and visibility, with tables of images and categories."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._landmarks import Landmarks, contours_from_links, labels_from, links_of
from .._names import stem
from .._options import Options
from .._source import Source

_VISIBLE = 2
_SCALE = "units_per_pixel"  # some data sets have a "scale", which is the size of the object


def read_json(source: Source, document: dict[str, Any], options: Options) -> Landmarks:
    categories = {category["id"]: category for category in document.get("categories") or ()}

    def category_of(annotation: dict[str, Any]) -> dict[str, Any]:
        key = annotation.get("category_id")
        return {"name": key, **categories.get(key, {})}

    annotations = [entry for entry in document["annotations"] if entry.get("keypoints")]
    groups: dict[str, list[dict[str, Any]]] = {}
    for annotation in annotations:
        groups.setdefault(str(category_of(annotation)["name"]), []).append(annotation)
    # Categories with the same keypoints, such as the species of one data set, make one set.
    kinds = {
        (len(g[0]["keypoints"]), str(category_of(g[0]).get("keypoints"))) for g in groups.values()
    }
    if len(kinds) != 1 or options.group is not None:
        annotations = options.choose(source, groups)

    category = category_of(annotations[0])
    count = len(category.get("keypoints") or ()) or len(annotations[0]["keypoints"]) // 3
    for annotation in annotations:
        if len(annotation["keypoints"]) != 3 * count:
            raise source.error(
                f"annotation {annotation.get('id')} has {len(annotation['keypoints'])} numbers "
                f"where {count} keypoints need {3 * count}; correct it"
            )
    triples = source.points([entry["keypoints"] for entry in annotations], (3 * count,))
    triples = triples.reshape(len(annotations), count, 3)
    if options.missing is not None:
        triples[triples[..., 2] == 0] = np.nan

    files = {image["id"]: image.get("file_name") for image in document.get("images") or ()}
    images = [files.get(entry.get("image_id")) for entry in annotations]
    skeleton = category.get("skeleton") or []
    first = 0 if any(0 in link for link in skeleton) else 1  # imitations of COCO count from 0
    attributes = [entry.get("attributes") for entry in annotations]
    labels = labels_from([facts if isinstance(facts, dict) else {} for facts in attributes])
    if len(set(names := [str(category_of(entry)["name"]) for entry in annotations])) > 1:
        labels["category"] = names
    return Landmarks(
        triples[..., :2],
        [
            entry.get("name") or stem(image or "") or str(entry.get("id", row + 1))
            for row, (entry, image) in enumerate(zip(annotations, images))
        ],
        images,
        contours_from_links([(a - first, b - first) for a, b in skeleton], count),
        scales=np.array([entry.get(_SCALE, np.nan) for entry in annotations], float),
        landmark_names=list(map(str, category.get("keypoints") or ())) or None,
        labels=labels,
    )


def write(batches: Iterable[Landmarks]) -> Iterator[str]:
    images: dict[str | int, int] = {}  # by file name, or by annotation for a shape without one
    category: dict[str, Any] = {"id": 1, "name": "object"}
    written = 0
    yield '{"annotations": ['
    for landmarks in batches:
        numbers = map(str, range(1, landmarks.points.shape[1] + 1))
        category["keypoints"] = landmarks.landmark_names or list(numbers)
        category["skeleton"] = [[a + 1, b + 1] for a, b in links_of(landmarks.contours)]
        for row, shape in enumerate(landmarks.points):
            written += 1
            placed = np.isfinite(shape).all(axis=1)
            inside = shape[placed] if placed.any() else np.zeros((1, 2))
            corner, size = inside.min(axis=0).tolist(), np.ptp(inside, axis=0).tolist()
            triples = zip(shape.tolist(), placed.tolist())
            annotation = {
                "id": written,
                "image_id": images.setdefault(landmarks.images[row] or written, len(images) + 1),
                "category_id": 1,
                "name": landmarks.names[row],
                "keypoints": [
                    v for xy, on in triples for v in ((*xy, _VISIBLE) if on else (0, 0, 0))
                ],
                "num_keypoints": int(placed.sum()),
                "bbox": corner + size,
                "area": size[0] * size[1],
                "iscrowd": 0,
            }
            if np.isfinite(scale := landmarks.scales[row]):
                annotation[_SCALE] = float(scale)
            if landmarks.labels:
                annotation["attributes"] = {k: texts[row] for k, texts in landmarks.labels.items()}
            yield ("\n" if written == 1 else ",\n") + json.dumps(annotation)
    listing = [
        {"id": number, "file_name": name if isinstance(name, str) else ""}
        for name, number in images.items()
    ]
    yield f'\n],\n"images": {json.dumps(listing)},\n"categories": {json.dumps([category])}}}\n'
