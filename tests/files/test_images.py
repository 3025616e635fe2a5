"""Images, and their pairing with landmarks."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import iurs
from iurs.io import read_dataset, read_image, write_landmarks

NOISE = np.random.default_rng(0).integers(0, 2**16, (6, 9, 4), dtype=np.uint16)


def tagged(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", NOISE[..., 0].astype(np.uint8)),
        ("a.png", NOISE[..., :3].astype(np.uint8)),
        ("a.png", NOISE[..., 0] > 2**15),
        ("a.png", NOISE[..., 0]),
        ("a.tif", NOISE[..., 0].astype(">u2")),
        ("a.tif", NOISE[..., 0].astype(np.float32) / 3),
    ],
)
def test_bit_depth_is_kept(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image.dtype == pixels.dtype.newbyteorder("=")
    assert image.flags.writeable
    assert_array_equal(image, pixels)


@pytest.mark.parametrize(("colour_type", "channels"), [(2, 3), (4, 2), (6, 4)])
def test_sixteen_bit_png_with_several_channels(saved, colour_type, channels):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in NOISE[..., :channels])
    header = b"IHDR" + struct.pack(">IIBBBBB", 9, 6, 16, colour_type, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    )
    assert_array_equal(read_image(saved(png)), NOISE[..., 0] if channels == 2 else NOISE[..., :3])


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}])
def test_sixteen_bit_colour_tiff(tmp_path, options):
    pytest.importorskip("tifffile").imwrite(tmp_path / "a.tif", NOISE[..., :3], **options)
    assert_array_equal(read_image(tmp_path / "a.tif"), NOISE[..., :3])


@pytest.mark.parametrize("mode", ["P", "RGBA", "CMYK"])
def test_other_modes_become_colour(tmp_path, mode):
    Image.new("RGB", (3, 2), (255, 0, 51)).convert(mode).save(tmp_path / "a.tif")
    assert read_image(tmp_path / "a.tif").tolist() == [[[255, 0, 51]] * 3] * 2


def test_a_turned_photograph_as_displayed_and_as_stored(tmp_path):
    pixels = np.zeros((40, 80), np.uint8)
    pixels[8:16, 16:24] = 255
    Image.fromarray(pixels).save(path := tmp_path / "a.jpg", exif=tagged(6))
    assert_allclose(np.argwhere(read_image(path) > 128).mean(0)[::-1], (27.5, 19.5))
    assert_allclose(np.argwhere(read_image(path, exif=False) > 128).mean(0)[::-1], (19.5, 11.5))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation(tmp_path, name, orientation):
    stored = Image.fromarray(NOISE[..., 0].astype(np.uint8))
    stored.save(path := tmp_path / name, exif=tagged(orientation))
    assert_array_equal(read_image(path, exif=False), stored)
    stored.info["exif"] = tagged(orientation).tobytes()
    stored.getexif()[0x0112] = orientation
    assert_array_equal(read_image(path), ImageOps.exif_transpose(stored))
    write_landmarks(tmp_path / "a.tps", [[0, 0]], images=[name])
    for exif in (True, False):
        images, shapes = read_dataset(tmp_path / "a.tps", tmp_path, exif=exif)
        assert shapes[0, 0, 1] == len(images[0]) - 1


def test_unreadable_images_are_named(saved, tmp_path):
    Image.fromarray(NOISE[..., 0]).save(path := tmp_path / "whole.png")
    with pytest.raises(ValueError, match=r"cut\.png is damaged"):
        read_image(saved(path.read_bytes()[:-60], "cut.png"))
    with pytest.raises(ValueError, match=r"text\.jpg is not an image"):
        read_image(saved("words", "text.jpg"))


@pytest.fixture
def folder(tmp_path):
    for name, height in [("A.JPG", 40), ("b.png", 50), ("unused.png", 9)]:
        Image.new("L", (60, height)).save(tmp_path / name)
    return tmp_path


def test_pairing_by_name_flips_tps_only(folder):
    points = [[[5, 10]], [[np.nan, np.nan]], [[5, 10]]]
    names = ["D:\\scans\\b.tif", "unmarked.jpg", "a.jpg"]
    for suffix, rows in [(".tps", [39, 29]), (".csv", [10, 10])]:
        write_landmarks(path := folder / f"marks{suffix}", points, images=names)
        dataset = read_dataset(path, folder)
        assert [path.name for path in dataset.images.paths] == ["b.png", "A.JPG"]
        assert dataset.shapes[:, 0, 1].tolist() == rows
        assert not dataset.landmarks.y_up
    assert read_dataset(folder / "marks.csv", folder, y_up=True).shapes[1, 0, 1] == 29
    assert read_dataset(folder / "marks.tps", folder, y_up=False).shapes[1, 0, 1] == 10


def test_unnamed_shapes_pair_with_a_list_but_not_with_a_folder(folder):
    landmarks = iurs.io.Landmarks(np.ones((2, 1, 2)))
    files = [folder / "b.png", folder / "A.JPG"]
    assert read_dataset(landmarks, files).images.paths == files
    with pytest.raises(ValueError, match="2 of 2 shapes have no image"):
        read_dataset(landmarks, folder)


def test_doubtful_pairings_are_refused(folder):
    with pytest.raises(ValueError, match="both lead to"):
        read_dataset(iurs.io.Landmarks(np.ones((2, 1, 2)), images=["l/b.png", "r/b.png"]), folder)
    Image.new("L", (9, 9)).save(folder / "b.tif")
    with pytest.raises(ValueError, match="b could be"):
        read_dataset(iurs.io.Landmarks([[1, 1]], ["b"]), folder)


def test_landmarks_of_a_larger_copy_are_reported(folder):
    with pytest.warns(iurs.DataWarning, match=r"outside the image in b\.png"):
        read_dataset(iurs.io.Landmarks([[500, 100]], ["b"]), folder)
