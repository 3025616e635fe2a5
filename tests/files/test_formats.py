"""Each format's own rules, on small files."""

import json

import numpy as np
import PIL.Image
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import iurs
from iurs.io import read_landmarks

IBUG = "version: 1\nn_points:  3\n{\n1 1\n30.5 1\n1 20\n}"
TPS = "LM=5\n10 20\n-1 -1\n30 40\n-1 -1\n-2.5 7\nIMAGE=C:\\wings\\a b.JPG\nSCALE=0.5\n"
ASF = "# AAM Shape File\n3\n0 0 .5 .25 0 2 1\n0 0 .1 .5 1 0 2\n0 0 1 1 2 1 0\n# host\nleaf.bmp\n"
MORPHOLOGIKA = (
    "[Individuals]\n2\n[landmarks]\n2\n[DIMENSIONS]\n2\n[labels]\nsex\n[labelvalues]\nF\nM\n"
    "[rawpoints]\n'a\n1 2\n3 4\n\n'b\n5 6\n7 8\n[wireframe]\n1 2\n"
)
FCSV = (
    "# Markups fiducial file version = 5.6\n# CoordinateSystem = RAS\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    '1,1,2,3,0,0,0,1,1,1,1,"nose, tip",,\r,2,0\n2,0,0,0,0,0,0,1,1,1,1,chin,,,0,0\n'
)
PAIRS = [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]


@pytest.mark.parametrize(
    ("content", "points"),
    [
        (IBUG, [[[0, 0], [29.5, 0], [0, 19]]]),
        ("2\n1 2\n3 4\n", PAIRS[:1]),
        ("2\n1 2 3\n4 5 6\n", [[[1, 2, 3], [4, 5, 6]]]),
        ("Version 1.0\n1\nleft ear 1 2 3\n", [[[1, 2, 3]]]),
        (TPS, [[[10, 20], [nan, nan], [30, 40], [nan, nan], [-2.5, 7]]]),
        ("My wings\nlm = 2 a\n1,0 2,0\n3. 4E0\nLM=2\n5\t6\n7 8", PAIRS),
        ("LM=1\n1 2\nID=a\nLM=0\nID=b\n", [[[1, 2]], [[nan, nan]]]),
        ('" note\n1 2L 4 0\n7 b\n1 2 3\n4 5 6 7 8\n', PAIRS),
        ("1 2B 4 0\n7 1 2 3 4\n8 5 6 7 8\n", PAIRS),
        ("1 2E 4L 0\nx1 y1 x2 y2\n1 2 3 4 a\n5 6 7 8 b\n", PAIRS),
        ("1 1 4 1 999 DIM=2\n0.0-0.5 999 1e-3\n", [[[0, -0.5], [nan, nan]]]),
        (MORPHOLOGIKA, PAIRS),
        (FCSV, [[[-1, -2, 3], [nan, nan, nan]]]),
        ('{"version": 2, "landmarks": {"points": [[2, 1], [null, null]]}}', [[[1, 2], [nan] * 2]]),
        ('{"annotations": [{"keypoints": [1, 2, 1.0, 0, 0, 0]}]}', [[[1, 2], [nan, nan]]]),
    ],
)
@pytest.mark.parametrize("windows", [False, True])
def test_formats_are_known_by_content(saved, content, points, windows):
    content = "\ufeff" + content.replace("\n", " \r\n") if windows else content
    assert_array_equal(read_landmarks(saved(content)).points, points)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (IBUG.replace("  3", " 4"), "line 2: 4 points are declared but 3 follow"),
        (IBUG[:-2], "line 6: the closing }"),
        ("3\n1 2\n3 4\n", "line 1: 3 points are declared but 2"),
        ("2\n1 2\n3 4\n5 6\n", "line 1: 2 points are declared but 3"),
        ("LM=99999999999999\n1 2\n", "line 1: 99999999999999 points are declared but 1"),
        ("LM=2\n1 2\n\n3 x4\n", "line 4: 'x4' is not a finite number"),
        ("LM=2\n1 2\n3 inf\n", "line 3: 'inf' is not a finite number"),
        ("LM=2\n1 2\n3 4 5\n", "line 3: 2 numbers, .* belong here, not 3"),
        ("1 2\nLM=1\n1 2\n", "line 1: points come before"),
        ("LM=1\n1 2\nID=a\n3 4\n", "line 4: no LM= or POINTS= line"),
        ("LM=1\n1 2\nCURVES=2\nPOINTS=1\n1 2\n", "line 3: 2 curves are declared but 1"),
        ("LM=1\n1 2\nLM=1\n1 2\nLM=2\n1 2\n3 4", "line 5: this record has 2 .* group=1"),
        ("LM=0\nIMAGE=a.jpg\n", "no landmarks"),
        ("1 999999999999L 4 0\na b\n", "line 2: the file ends after 2 labels"),
        ("1 1L 12 0\na\n1 2 3 4 5 6\n1 2 3 4 5 6\n", "line 1: .*dim=2 or dim=3"),
        ("1 2L 1 0\na b\n1.5\n2.5\n", "do not make 2-D or 3-D points"),
        (MORPHOLOGIKA.replace("3 4\n", ""), "line 13: 2 landmarks are declared but 1"),
        (ASF, "leaf.bmp, which is not beside it"),
        ('{"markups": [\n{"controlPoints": [', "line 2: the JSON is damaged"),
        ('{"markups": [{"controlPoints": [{}]}]}', "lacks 'position'"),
        ('{"colour": 1}', "not Slicer markups"),
        ("<dataset>\n<images><image><box>\n<part name='a' x='1'/>", "line 3: .*lacks 'y'"),
        (b"LM=1\n1 2\nID=Jos\xe9\n", "line 3: this is not utf-8 text.*cp1252"),
        (b"PK\x03\x04", "workbook"),
        ("", "the file is empty"),
    ],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(ValueError, match=f"file.txt.*{message}"):
        read_landmarks(saved(content))


def test_tps_keeps_its_facts_apart(saved):
    landmarks = read_landmarks(saved(TPS))
    assert (landmarks.names, landmarks.images) == (["a b"], ["C:\\wings\\a b.JPG"])
    assert landmarks.scales.tolist() == [0.5]
    assert landmarks.y_up
    assert read_landmarks(saved(TPS), missing=None).points[0, 1].tolist() == [-1, -1]


def test_an_empty_scale_is_reported_and_spoils_nothing(saved):
    with pytest.warns(iurs.DataWarning, match="line 8"):
        landmarks = read_landmarks(saved(TPS.replace("0.5", "")))
    assert np.isnan(landmarks.scales).all()
    assert landmarks.points[0, 0].tolist() == [10, 20]


def test_a_code_of_the_callers_marks_missing_points(saved):
    points = read_landmarks(saved("x,y\n-999,-999\n-999,2\n"), missing=-999).points
    assert_array_equal(points, [[[nan, nan], [-999, 2]]])


def test_another_encoding(saved):
    path = saved("LM=1\n1 2\nID=José\n".encode("cp1252"))
    assert read_landmarks(path, encoding="cp1252").names == ["José"]


def test_asf_takes_its_size_from_the_image(saved, tmp_path):
    PIL.Image.new("L", (80, 40)).save(tmp_path / "leaf.png")
    landmarks = read_landmarks(saved(ASF))
    assert landmarks.points.tolist() == [[[40, 10], [8, 20], [80, 40]]]
    assert landmarks.contours == [iurs.Contour([0, 1, 2], closed=True)]
    assert read_landmarks(saved(ASF), image_size=(8, 4)).points[0, 0].tolist() == [4, 1]


def test_morphologika_names_labels_and_wireframe(saved):
    landmarks = read_landmarks(saved(MORPHOLOGIKA))
    assert (landmarks.names, landmarks.labels) == (["a", "b"], {"sex": ["F", "M"]})
    assert landmarks.contours == [iurs.Contour([0, 1], closed=False)]


@pytest.mark.parametrize("spelling", ["{}", "{:02}", "p{}"])
def test_numbered_names_sort_as_numbers(saved, spelling):
    names = sorted((spelling.format(i), i) for i in range(120))
    parts = "".join(f"<part name='{name}' x='{i}' y='{2 * i}'/>" for name, i in names)
    rows = "".join(f"1,{name},{i},{2 * i}\n" for name, i in names)
    for content in (f"<dataset><box>{parts}</box></dataset>", f"shape,landmark,x,y\n{rows}"):
        assert read_landmarks(saved(content)).points[0].tolist() == [[i, 2 * i] for i in range(120)]


def test_dlib_absent_parts_and_ignored_boxes(saved):
    a, b = "<part name='a' x='1' y='2'/>", "<part name='b' x='3' y='4'/>"
    boxes = f"<box>{b}{a}</box><box ignore='1'>{a}</box><box>{b}</box>"
    xml = f"<?xml version='1.0' encoding='ISO-8859-1'?><image file='é.jpg'>{boxes}</image>"
    landmarks = read_landmarks(saved(xml.encode("latin-1")))
    assert_array_equal(landmarks.points, [[[1, 2], [3, 4]], [[nan, nan], [3, 4]]])
    assert landmarks.images == ["é.jpg"] * 2


def test_coco_categories_of_unequal_size_are_groups(saved):
    document = {
        "categories": [{"id": 1, "name": "ant"}, {"id": 2, "name": "bee"}],
        "annotations": [{"category_id": k, "keypoints": [1, 2, 2] * k} for k in (1, 2)],
    }
    path = saved(json.dumps(document))
    with pytest.raises(ValueError, match="'ant', 'bee'"):
        read_landmarks(path)
    assert read_landmarks(path, group="bee").points.shape == (1, 2, 2)


def test_a_folder_is_read_in_numeric_order(saved, tmp_path):
    for number in (10, 2, 1):
        saved(f"1 {number} 0", f"hand.{number}.PTS")
    saved(b"\0\5", "._hand.1.PTS")
    landmarks = read_landmarks(tmp_path)
    assert landmarks.names == ["hand.1", "hand.2", "hand.10"]
    assert landmarks.points[:, 0, 0].tolist() == [1, 2, 10]


def test_files_that_do_not_belong_together(saved):
    down = saved("1\n1 2\n", "a.pts")
    with pytest.raises(ValueError, match="y points up in one"):
        read_landmarks([down, saved("LM=1\n1 2\n", "b.tps")])
    with pytest.raises(ValueError, match=r"c\.pts has 2 landmarks"):
        read_landmarks([down, saved("2\n1 2\n3 4\n", "c.pts")])


def test_files_are_matched_by_landmark_name(saved):
    files = [saved("part,x,y\neye,1,2\nfin,3,4", "a.csv"), saved("part,x,y\nfin,7,8\neye,5,6")]
    assert read_landmarks(files).points.tolist() == PAIRS


def test_curves_become_landmarks(saved):
    record = "LM=1\n1 2\nCURVES=1\nPOINTS=2\n3 4\n5 6\n"
    landmarks = read_landmarks(saved(record * 2)).with_curves()
    assert landmarks.points.tolist() == [[[1, 2], [3, 4], [5, 6]]] * 2
    assert landmarks.contours == [iurs.Contour([1, 2], closed=False)]
