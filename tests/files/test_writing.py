"""Round trips, and readers faced with damaged copies of what was written."""

import csv
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import iurs
from iurs.io import Landmarks, read_landmarks, write_landmarks

# Each format, with a dimension and a number of shapes that it holds.
FORMATS = [
    ("tps", 2, 3),
    ("tps", 3, 3),
    ("csv", 2, 3),
    ("csv", 3, 1),
    ("slicer", 2, 1),
    ("slicer", 3, 3),
    ("coco", 2, 3),
    ("dlib", 2, 3),
    ("ibug", 2, 1),
    ("idav", 3, 1),
    ("count-first", 2, 1),
    ("count-first", 3, 1),
]
OTHER_FORMATS = [
    '" note\n1 2L 4 1 999 DIM=2\na b\n1 2 3 4\n5.0-6.0 999 8\n',
    "1 2B 4 0\na 1 2 3 4\nb 5 6 7 8\n",
    "# AAM Shape File\n2\n0 0 .5 .25 0 0 1\n0 0 .1 .5 1 0 1\nleaf.bmp\n",
    "[individuals]\n1\n[landmarks]\n1\n[dimensions]\n2\n[rawpoints]\n'a\n1 2\n[wireframe]\n1 2",
    "# Markups fiducial file\n# CoordinateSystem = 0\n# columns = id,x,y,z,label\n1,1,2,3,a\n",
    '{"version": 2, "landmarks": {"points": [[1, 2], [3, 4]], "connectivity": [[0, 1]]}}',
    "shape;landmark;x;y\na;1;1,5;2\na;2;3;4\nb;1;5;6\nb;2;7;8\n",
    "LM=1\n1 2\nCURVES=1\nPOINTS=2\n3 4\n5 6\nSCALE=0.5\nCOMMENT=a\n",
    "1 1 10 2\n1 2 30 4\n1 3 50 9\n2 1 11 3\n2 2 31 5\n2 3 52 8\n",
]
DEBRIS = [b"", b"\n", b" ", b",", b'"', b"-", b"=", b"#", b"0", b"9" * 14, b"1e999", b"null", b"[]"]
reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize(("format", "dim", "count"), FORMATS)
@settings(reusing_the_folder, max_examples=15)
@given(drawn=st.data())
def test_points_come_back_exactly(tmp_path, format, dim, count, drawn):
    numbers = st.floats(-1e15, 1e15).filter(lambda value: value != -1)
    points = drawn.draw(
        arrays(float, (count, drawn.draw(st.integers(2, 5)), dim), elements=numbers)
    )
    points[:, drawn.draw(st.sampled_from([[], [0], [-1]]))] = np.nan
    write_landmarks(path := tmp_path / "shapes.pts", points, format=format)
    assert_array_equal(read_landmarks(path, dim=dim).points, points)


@pytest.mark.parametrize("suffix", [".tps", ".csv", ".json", ".xml", ".mrk.json"])
def test_awkward_names_come_back(tmp_path, suffix):
    names = ["=1+1", 'a, "b" & <c>\'s', "#7", "'@é", "007", "nan", "mean"]
    path = tmp_path / f"shapes{suffix}"
    write_landmarks(path, iurs.datasets.hand_shapes(len(names), 0), names=names)
    assert read_landmarks(path).names == names


def test_a_spreadsheet_finds_no_formula(tmp_path):
    write_landmarks(path := tmp_path / "a.csv", np.ones((2, 2, 2)), names=["=A1", "-2+3"])
    assert [row[0] for row in csv.reader(path.read_text().splitlines())][1:] == ["'=A1", "'-2+3"]


@pytest.mark.parametrize(
    ("suffix", "kept"),
    [
        (".tps", ["images", "scales", "curves", "labels"]),
        (".csv", ["images", "scales", "landmark_names", "labels"]),
        (".json", ["images", "contours", "landmark_names"]),
        (".xml", ["images", "landmark_names"]),
    ],
)
def test_facts_come_back(tmp_path, suffix, kept):
    original = Landmarks(
        np.arange(12.0).reshape(2, 3, 2) / 7,
        names=["a", "b"],
        images=["a.jpg", "b c.png"],
        contours=[iurs.Contour([0, 1, 2], closed=True)],
        scales=[0.1, np.nan],
        curves=[[np.ones((2, 2)) / 3], []],
        landmark_names=["tip", "x ray", "base"],
        labels={"comment": ["torn", ""]},
    )
    write_landmarks(path := tmp_path / f"shapes{suffix}", original)
    read = read_landmarks(path)
    for name in kept:
        np.testing.assert_equal(getattr(read, name), getattr(original, name))


def test_ibug_counts_from_one(tmp_path):
    write_landmarks(path := tmp_path / "a.pts", [[0, 0], [29.5, 19]])
    assert path.read_text() == "version: 1\nn_points: 2\n{\n1.0 1.0\n30.5 20.0\n}\n"


def test_dlib_reads_what_is_written(tmp_path):
    metadata = pytest.importorskip("dlib").image_dataset_metadata
    write_landmarks(path := tmp_path / "a.xml", [[1.4, 2.6], [30, 40]], images=["a.jpg"])
    [image] = metadata.load_image_dataset_metadata(str(path)).images
    parts = {name: (point.x, point.y) for name, point in image.boxes[0].parts.items()}
    assert (image.filename, parts) == ("a.jpg", {"00": (1, 3), "01": (30, 40)})


def test_a_part_moved_in_imglab_is_read_where_it_now_is(tmp_path):
    write_landmarks(path := tmp_path / "a.xml", [[1.4, 2.6], [30, 40]])
    path.write_text(path.read_text().replace('x="1"', 'x="9"'))
    assert read_landmarks(path).points[0, 0].tolist() == [9, 3]


def test_a_folder_gets_a_file_a_shape(tmp_path):
    shapes = iurs.datasets.hand_shapes(11, 0)
    write_landmarks(tmp_path, shapes, format="count-first")
    assert_array_equal(read_landmarks(tmp_path).points, shapes)


@pytest.mark.parametrize(
    ("name", "points", "facts", "message"),
    [
        ("a.pts", np.ones((2, 3, 2)), {}, "holds one shape"),
        ("a.xml", np.ones((3, 3)), {}, "cannot hold 3-D"),
        ("a.doc", np.ones((3, 2)), {}, "names no landmark format"),
        ("a.tps", np.ones((3, 4)), {}, "points has shape"),
        ("a.tps", np.ones((0, 2)), {}, "at least one point"),
        ("a.tps", [[np.inf, 1]], {}, "infinite"),
        ("a.tps", np.ones((2, 3, 2)), {"names": ["a"]}, "names has 1 entries"),
    ],
)
def test_a_refused_write_leaves_the_old_file(saved, name, points, facts, message):
    path = saved("precious", name)
    with pytest.raises(ValueError, match=message):
        write_landmarks(path, points, **facts)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("kind", FORMATS + OTHER_FORMATS, ids=lambda kind: str(kind)[:16])
@reusing_the_folder
@given(edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 9), st.sampled_from(DEBRIS))))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, kind, edits):
    path = tmp_path / "shapes.txt"
    if isinstance(kind, str):
        path.write_text(kind)
    else:
        format, dim, count = kind
        write_landmarks(path, np.arange(count * 3 * dim).reshape(count, 3, dim) / 4, format=format)
    content = path.read_bytes()
    for place, length, debris in edits[:3]:
        place %= len(content) + 1
        content = content[:place] + debris + content[place + length :]
    path.write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore", category=iurs.DataWarning):
            points = read_landmarks(path, image_size=(8, 8)).points
    except ValueError as error:
        assert "shapes.txt" in str(error)
    else:
        assert points.ndim == 3
        assert not np.isinf(points).any()
