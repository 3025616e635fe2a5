"""Landmarks paired with their images."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from .._arguments import Floats
from .._atomic import FilePath
from .._errors import DataWarning, warn
from ._images import CAMERA_SUFFIXES, IMAGE_SUFFIXES, image_size, read_image
from ._landmarks import Landmarks
from ._names import base_name, files_in, listed, stem
from ._read import paths_of, read_landmarks

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class ImageFiles(Sequence["NDArray[Any]"]):
    """Images that are read when asked for, and not kept."""

    paths: list[Path]
    exif: bool = True

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        return f"ImageFiles({len(self)} images)"

    @overload
    def __getitem__(self, index: int) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice) -> ImageFiles: ...
    def __getitem__(self, index: int | slice) -> NDArray[Any] | ImageFiles:
        if isinstance(index, slice):
            return replace(self, paths=self.paths[index])
        return read_image(self.paths[index], self.exif)


@dataclass(frozen=True)
class Dataset:
    """Images and their landmarks in pixels. It unpacks as ``images, shapes``.

    Attributes
    ----------
    images
        A sequence that reads each image when asked; ``images.paths`` are the files.
    landmarks
        The ``Landmarks``, with y counted down from the top row.

    >>> import PIL.Image
    >>> PIL.Image.new("L", (60, 40)).save("leaf.png")
    >>> iurs.io.read_dataset(iurs.io.Landmarks([[5, 10]], ["leaf"]), ".").images[0].shape
    (40, 60)
    """

    images: ImageFiles
    landmarks: Landmarks

    @property
    def shapes(self) -> Floats:
        """The landmarks' points, ``(M, N, 2)``."""
        return self.landmarks.points

    def __iter__(self) -> Iterator[Any]:
        return iter((self.images, self.shapes))


def read_dataset(
    landmarks: Landmarks | FilePath | Iterable[FilePath],
    images: FilePath | Iterable[FilePath],
    y_up: bool | None = None,
    exif: bool = True,
) -> Dataset:
    """Pair landmarks with their images, in pixel coordinates.

    ``landmarks`` is what ``read_landmarks`` takes or gives, and ``images`` a folder or a list of
    files. A shape finds its image by the image name in its file, or else by its own name. Shapes
    without any landmark are left out. ``y_up`` says whether y counts up from the bottom row; by
    default it does in TPS files only. ``exif`` is as in ``read_image``.

    >>> import PIL.Image
    >>> PIL.Image.new("L", (60, 40)).save("wing.png")
    >>> iurs.io.write_landmarks("wing.tps", [[5, 10], [50, 30]], images=["wing.png"])
    >>> images, shapes = iurs.io.read_dataset("wing.tps", ".")
    >>> images[0].shape, shapes[0].tolist()
    ((40, 60), [[5.0, 29.0], [50.0, 9.0]])
    """
    images = paths_of(images, "images")
    if not isinstance(landmarks, Landmarks):
        landmarks = read_landmarks(landmarks, image_size=folder_of(images))
    if landmarks.points.shape[2] != 2:
        raise ValueError("the landmarks are 3-D; give 2-D landmarks, in the pixels of the images")
    if not landmarks.marked.any():
        raise ValueError("no shape has any landmark; place the landmarks and save the file again")
    landmarks = landmarks.select(landmarks.marked)
    paths = _paired(landmarks, images)
    sizes = np.array([image_size(path, exif) for path in paths])
    if landmarks.y_up if y_up is None else y_up:
        landmarks = landmarks.flipped(sizes[:, 1])
    beyond = ((landmarks.points < -1) | (landmarks.points > sizes[:, None])).any(axis=2)
    if strays := [paths[row].name for row in np.flatnonzero(2 * beyond.sum(1) > beyond.shape[1])]:
        warn(
            f"most landmarks lie outside the image in {listed(strays)}; "
            "give landmarks in the pixels of these very images",
            DataWarning,
        )
    return Dataset(ImageFiles(paths, exif), replace(landmarks, y_up=False))


def image_files(images: FilePath | Iterable[FilePath]) -> list[Path]:
    """The files named, and the images in the folders named, each once."""
    suffixes = IMAGE_SUFFIXES | CAMERA_SUFFIXES
    paths = paths_of(images, "images")
    groups = (files_in(path, suffixes) if path.is_dir() else [path] for path in paths)
    return list(dict.fromkeys(file for group in groups for file in group))


def folder_of(images: list[Path]) -> Path:
    """The folder that holds the first of the images."""
    return images[0] if images[0].is_dir() else images[0].parent


def _paired(landmarks: Landmarks, given: list[Path]) -> list[Path]:
    folders = [path for path in given if path.is_dir()]
    for path in given:
        path.stat()  # a mistyped folder is reported as such
    by_name: dict[str, list[Path]] = {}
    for file in image_files(given):
        if file.suffix.lower() in CAMERA_SUFFIXES:  # the twin of a JPEG
            continue
        for name in {_folded(file.name), _folded(file.stem)}:
            by_name.setdefault(name, []).append(file)

    def candidates(name: str) -> list[Path]:
        written = name.replace("\\", "/")
        if exact := [path for folder in folders if os.path.isfile(path := folder / written)]:  # noqa: PTH113
            return exact
        found = by_name.get(_folded(base_name(name)), [])
        if not found and Path(written).suffix.lower() in IMAGE_SUFFIXES | CAMERA_SUFFIXES:
            found = by_name.get(_folded(stem(name)), [])
        return [path for path in found if f"/{path.as_posix()}".endswith(f"/{written}")] or found

    wanted = [image or name for image, name in zip(landmarks.images, landmarks.names)]
    matches = [candidates(name) for name in wanted]
    if not (folders or any(landmarks.images) or all(matches)) and len(given) == len(wanted):
        return given  # a list of files, in the order of the shapes
    if absent := [name for name, found in zip(wanted, matches) if not found]:
        raise ValueError(
            f"{len(absent)} of {len(wanted)} shapes have no image in {listed(given, 2)}: "
            f"{listed(absent, 5)}; add the images, or correct their names in the landmark file"
        )
    claims: dict[Path, str] = {}
    for name, found in zip(wanted, matches):
        if len(found) > 1:
            raise ValueError(f"{name} could be {listed(found)}; give only one of these images")
        if _folded(other := claims.setdefault(found[0], name)) != _folded(name):
            raise ValueError(f"{other} and {name} both lead to {found[0]}; rename them apart")
    return [found[0] for found in matches]


def _folded(name: str) -> str:
    """A name as it compares across systems, which differ in case and in how they store accents."""
    return unicodedata.normalize("NFC", name).casefold()
