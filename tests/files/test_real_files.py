"""Files that other programs wrote."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from iurs.io import read_landmarks


@pytest.fixture
def samples(data):
    return json.loads((data / "formats/expected.json").read_text())["files"]


def as_read(name, facts, point):
    """A point as written, after the conventions of its format."""
    if name.startswith("pts_ibug"):
        return np.subtract(point, 1)
    if name.startswith("asf"):
        return np.multiply(point, (640, 480))
    if name.startswith("ljson") and len(point) == 2:
        return point[::-1]
    if facts.get("coordinate_system") in ("0", "RAS"):
        return np.multiply(point, (-1, -1, 1))
    return point


def test_whole_samples_give_their_values(data, samples):
    for name, facts in samples.items():
        if facts.get("refuse") or isinstance(facts["landmarks"], list):
            continue
        read = read_landmarks(data / "formats" / name, image_size=(640, 480))
        assert read.points.shape == (facts["shapes"], facts["landmarks"], facts["dim"]), name
        assert np.isnan(read.points).any(axis=2).sum() == facts.get("missing", 0), name
        if facts["landmarks"]:
            ends = [as_read(name, facts, facts[key]) for key in ("first_point", "last_point")]
            assert_allclose(read.points[[0, -1], [0, -1]], ends, rtol=1e-14, err_msg=name)
        assert np.isfinite(read.scales).sum() == facts.get("records_with_scale", 0), name
        assert_array_equal(read.scales[0], facts.get("first_scale") or np.nan)
        if "curve_points" in facts:
            assert [list(map(len, curves)) for curves in read.curves] == facts["curve_points"]
            assert read.curves[0][0][0].tolist() == facts["first_curve_point"]
        if "paths" in facts:
            assert (len(read.contours), read.images) == (facts["paths"], [facts["image"]])


def test_damaged_samples_are_refused_with_file_and_line(data, samples):
    damaged = [name for name, facts in samples.items() if facts.get("refuse")]
    assert len(damaged) == 4
    for name in damaged:
        with pytest.raises(ValueError, match=re.escape(name.split("/")[1]) + r", line \d+: .+; "):
            read_landmarks(data / "formats" / name, image_size=(640, 480))


def test_unequal_groups_are_listed_and_picked(data):
    path = data / "formats/ljson/face2d_v3.ljson"
    with pytest.raises(ValueError, match="'LJSON', 'pupils'"):
        read_landmarks(path)
    assert read_landmarks(path, group="pupils").points[0, -1].tolist() == [328, 265]
    face = read_landmarks(path, group="LJSON")
    assert face.points[0, 0].tolist() == [200.534483, 268.62069]
    assert [contour.closed for contour in face.contours].count(True) == 4


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("formats/slicer/gorilla_ras.fcsv", "formats/slicer/gorilla_lps.json"),
        ("formats/tps/mlmorph_wings.tps", "formats/csv/wide_mlmorph.csv"),
        ("formats/nts/RohlfSlice1990Mosq.nts", "formats/csv/long_mosquito.csv"),
        ("formats/tps/made_geomorph_scallops_lm3.tps", "shapes/scallops3d/scallops.csv"),
    ],
)
def test_the_same_points_in_two_formats(data, one, other):
    assert_allclose(read_landmarks(data / one).points, read_landmarks(data / other).points, 1e-5)


def test_shapes_in_columns_are_not_taken_for_rows(data):
    folder = data / "shapes/imm_hands"
    with pytest.raises(ValueError, match="layout="):
        read_landmarks(folder / "shapes.txt")
    assert_array_equal(
        read_landmarks(folder / "shapes.txt", layout="columns-xxyy").points,
        read_landmarks(folder / "hands.csv").points,
    )
