"""Image files as arrays."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._atomic import FilePath
from .._errors import DataWarning, warn

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.ImageFile import ImageFile

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".gif", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
# Pictures that Pillow cannot read. They are listed all the same, so that they are reported.
CAMERA_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".heic", ".nef"})
_ORIENTATION = 0x0112
# What each EXIF orientation does to show the picture: swap the axes, then step along each.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_AS_STORED = (False, 1, 1)


def read_image(path: FilePath, exif: bool = True) -> NDArray[Any]:
    """An image as ``(height, width)`` if grey or ``(height, width, 3)`` if in colour.

    The bit depth is kept, and transparency is dropped. A camera's orientation tag is applied, so
    that the picture is as viewers display it; ``exif=False`` gives it as stored.

    >>> import PIL.Image
    >>> PIL.Image.fromarray(np.zeros((4, 6), np.uint16)).save("scan.png")
    >>> image = iurs.io.read_image("scan.png")
    >>> image.shape, image.dtype
    ((4, 6), dtype('uint16'))
    """
    with _opened(path) as image:
        swap, down, right = _turn(image)
        is_tiff = image.format == "TIFF"
        if is_tiff and (pages := getattr(image, "n_frames", 1)) > 1:
            warn(f"{path} holds {pages} pages; only the first is read", DataWarning)
        pixels = _pixels(image, path)
    if exif and not is_tiff:
        pixels = (pixels.swapaxes(0, 1) if swap else pixels)[::down, ::right]
    elif is_tiff and not exif:  # Pillow has turned it already
        pixels = pixels[::down, ::right].swapaxes(0, 1) if swap else pixels[::down, ::right]
    return np.require(pixels, pixels.dtype.newbyteorder("="), ["C", "W"])


def image_size(path: FilePath, exif: bool = True) -> tuple[int, int]:
    """The width and height that ``read_image`` would give, from the header alone."""
    with _opened(path) as image:
        width, height = image.size
        if image.format == "TIFF":
            width, height = (image.tag_v2[tag] for tag in (256, 257))  # type: ignore[attr-defined]
        return (height, width) if exif and _turn(image)[0] else (width, height)


@contextmanager
def _opened(path: FilePath) -> Iterator[ImageFile]:
    from PIL import Image, UnidentifiedImageError

    with Path(path).open("rb") as file:
        try:
            with Image.open(file) as image:
                yield image
        except UnidentifiedImageError:
            cause = "is not an image that can be read; export it as PNG, TIFF or JPEG"
            raise ValueError(f"{path} {cause}") from None
        except Image.DecompressionBombError as error:
            raise ValueError(f"{path} is too large ({error}); crop or shrink it") from None
        except (OSError, SyntaxError, ValueError, EOFError) as error:
            raise ValueError(f"{path} is damaged or cut short ({error}); copy it again") from None


def _turn(image: ImageFile) -> tuple[bool, int, int]:
    if image.format == "PNG" and "exif" not in image.info:  # asking would decode the picture
        return _AS_STORED
    return _TURNS.get(image.getexif().get(_ORIENTATION, 1), _AS_STORED)


def _pixels(image: ImageFile, path: FilePath) -> NDArray[Any]:
    if image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[:1]):
        return _deep_colour(image, path)
    if image.mode in ("1", "L", "RGB", "I", "F") or image.mode.startswith("I;16"):
        return np.asarray(image)
    return np.asarray(image.convert("L" if image.mode == "LA" else "RGB"))


def _deep_colour(image: ImageFile, path: FilePath) -> NDArray[np.uint16]:
    """16-bit colour, of which Pillow keeps the high bytes. Told the other byte order, the low."""
    other_order = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

    def swapped(arguments: Any) -> Any:
        if not isinstance(arguments, str):
            return (swapped(arguments[0]), *arguments[1:])
        # Grey with transparency has no other order, but its four bytes can be had as they are.
        return "RGBA" if arguments == "LA;16B" else arguments[:-1] + other_order[arguments[-1]]

    is_grey = "LA;16B" in str(image.tile[0])
    with _opened(path) as again:
        again.tile = [tile._replace(args=swapped(tile.args)) for tile in again.tile]
        low = np.asarray(again)
    high = np.asarray(image).astype(np.uint16) << 8
    pixels: NDArray[np.uint16] = high[..., 0] | low[..., 1] if is_grey else (high | low)[..., :3]
    return pixels
