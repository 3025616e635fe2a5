"""Tables as people and spreadsheets save them."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import iurs
from iurs.io import read_landmarks, read_table

CLEAN = "id,x,y\na,1.5,2\nb,-3.25,1400.5\nc,5,6\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace("1400.5", '"1,400.5"').replace("-", "−"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1400", "1.400"),
        CLEAN.replace("\nb", "\n# a note, in passing\nid,x,y\nb"),
        CLEAN.replace("y\n", "y\n,(mm),(mm)\n"),
        CLEAN.replace("y\n", "y\n-,-,-\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Wings of 2024,,\nSamples,3,\n,,\n" + CLEAN,
        "Wings; left side\n\n" + CLEAN,
        "# " + CLEAN.replace(",", " "),
        '"id","x","y"\n"a","1,5","2"\n"b","-3,25","1400,5"\n"c","5","6"\n',
    ],
)
def test_one_table_saved_in_many_ways(saved, content):
    table = read_table(saved(content))
    assert table.names == ["id", "x", "y"]
    assert table.text("ID") == ["a", "b", "c"]
    assert table.numbers().tolist() == [[1.5, 2], [-3.25, 1400.5], [5, 6]]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("Title\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("speed\n1.5\n2\n", [[1.5], [2]]),
        ("0,1\n.5,.25\n.1,.2\n.3,.4\n", [[0.5, 0.25], [0.1, 0.2], [0.3, 0.4]]),
        ("0,1\n1,5\n2,7\n3,9\n", [[0, 1], [1, 5], [2, 7], [3, 9]]),
        ("x,y\nNA,\n1,#N/A\n2,3\n", [[nan, nan], [1, nan], [2, 3]]),
        ("x;y\n1,234;5,678\n", [[1.234, 5.678]]),
        ('note,x\n"two\nlines",1\nb,2\n', [[1], [2]]),
        ("id,x,y\na,NA,NA\nb,1,2\nc,3,4\n", [[nan, nan], [1, 2], [3, 4]]),
        ("x,y\nmm,mm\n1,2\n", [[1, 2]]),
        ("x,note\n" + "1,\n" * 201 + "1,torn\n1,\n", [[1]] * 203),
        ("id,x\n#1,1\n#2,2\n", [[1], [2]]),
    ],
)
def test_numbers(saved, content, values):
    assert_array_equal(read_table(saved(content)).numbers(), values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n3,4x\n5,6\n", "line 4: under y, '4x' is not a finite number"),
        ("id,x,y\na,lost,lost\nb,1,2\nc,3,4\n", "line 2: under x, 'lost'"),
        ("1,2x\n3,4\n5,6\n", "line 1: under column 2, '2x'"),
        ("x,y\n1,2\n3,1e999\n", "line 3: under y, '1e999'"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: this row has 3 cells where 2"),
        ("x,y\n1,2\n3,4\n5", "line 4: this row has 1 cells where 2"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2: this row has 4 cells where 2"),
        ("x\ty\n1\t2\n1,234\t5\n", "line 3: the comma in 1,234 could mark"),
        ("x;y\n1,5;2,5\n3.5;4\n", "line 3: under x, '3.5'"),
        ("speed\n1,5\n2,25\n", "either two columns or one with decimal commas"),
        ('id,x\na,1\n"b,2\nc,3\nd,4\n', 'line 3: a " opens here'),
        ("x,y\n", "no rows of numbers"),
    ],
)
def test_faults_and_ambiguities_are_named(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(content)).numbers()


def test_the_caller_settles_the_decimal_mark(saved):
    path = saved("x\ty\n1,234\t5\n")
    assert [read_table(path, decimal=mark).numbers()[0, 0] for mark in ".,"] == [1234, 1.234]
    assert read_table(saved("v\n1,5\n2\n"), decimal=",").numbers().tolist() == [[1.5], [2]]


@pytest.mark.parametrize("footer", ["Total,3.25,1408.5", "Measured in May,,", "3 rows"])
def test_a_footer_is_left_out_aloud(saved, footer):
    with pytest.warns(iurs.DataWarning, match="line 5"):
        assert len(read_table(saved(CLEAN + footer))) == 3


def test_an_odd_cell_far_down_a_long_table(saved):
    table = read_table(saved("x,y\n" + "1,2\n" * 9000 + "3,\n" + "1,2\n" * 50))
    assert np.argwhere(np.isnan(table.numbers())).tolist() == [[9000, 1]]


SHAPES = [[[10, 2], [30, 4], [50, 9]], [[11, 3], [31, 5], [52, 8]]]


@pytest.mark.parametrize(
    "content",
    [
        "id,x1,y1,x2,y2,x3,y3\n1,10,2,30,4,50,9\n2,11,3,31,5,52,8",
        "id,X1,X2,X10,Y1,Y2,Y10\n1,10,30,50,2,4,9\n2,11,31,52,3,5,8",
        "id,sex,a_x,a_y,c_x,c_y,b_x,b_y,family\n1,f,10,2,30,4,50,9,k\n2,m,11,3,31,5,52,8,k",
        "id,x,y,x,y,x,y\n1,10,2,30,4,50,9\n2,11,3,31,5,52,8",
        "id,pos.x1,pos.y1,pos.x2,pos.y2,pos.x3,pos.y3\n1,10,2,30,4,50,9\n2,11,3,31,5,52,8",
        '"x1" "y1" "x2" "y2" "x3" "y3"\n"1" 10 2 30 4 50 9\n"2" 11 3 31 5 52 8',
        "shape,landmark,x,y\n2,3,52,8\n1,1,10,2\n2,1,11,3\n1,3,50,9\n1,2,30,4\n2,2,31,5",
        "X (mm),Y (mm),Specimen\n10,2,1\n30,4,1\n50,9,1\n11,3,2\n31,5,2\n52,8,2",
        ",Area,X,Y,Slice\n1,0,10,2,1\n2,0,30,4,1\n3,0,50,9,1\n4,0,11,3,2\n5,0,31,5,2\n6,0,52,8,2",
        "fish,n,x,y\n1,1,10,2\n1,3,50,9\n1,2,30,4\n2,1,11,3\n2,2,31,5\n2,3,52,8",
        "1,10,2\n1,30,4\n1,50,9\n2,11,3\n2,31,5\n2,52,8",
        "Id,Size,C1,C2,C3,C4,C5,C6\n1,77,10,2,30,4,50,9\n2,78,11,3,31,5,52,8",
        "part,a,a,b,b,c,c\nid,x,y,x,y,x,y\n1,10,2,30,4,50,9\n2,11,3,31,5,52,8",
        "1,1,10,2\n1,2,30,4\n1,3,50,9\n2,1,11,3\n2,2,31,5\n2,3,52,8",
        "1,10,2,30,4,50,9\n2,11,3,31,5,52,8",
    ],
)
def test_layouts_of_landmarks(saved, content):
    landmarks = read_landmarks(saved(content), dim=2)
    assert landmarks.points.tolist() == SHAPES
    assert landmarks.names == ["1", "2"]


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n10,2\n30,4\n50,9",
        "10 2\n30 4\n50 9",
        "1,10,2\n2,30,4\n3,50,9",
        "c,10,2\na,30,4\nb,50,9",
    ],
)
def test_a_single_shape(saved, content):
    assert read_landmarks(saved(content)).points.tolist() == SHAPES[:1]


def test_long_table_with_an_absent_row_and_labels(saved):
    content = "site,specimen,landmark,x,y\nbay,007,1,1,2\nbay,007,2,3,4\nreef,08,2,5,6\n"
    landmarks = read_landmarks(saved(content))
    assert_array_equal(landmarks.points, [[[1, 2], [3, 4]], [[nan, nan], [5, 6]]])
    assert (landmarks.names, landmarks.labels) == (["007", "08"], {"site": ["bay", "reef"]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,10,2,30,4,50,9\nb,11,3,31,5,52,8", "dim=2 or dim=3"),
        ("age,weight,row,col\n1,2,3,4", "do not say which columns are coordinates"),
        ("1,10,2\n1,30,4\n1,50,9\n2,11,3\n2,31,5\n2,52,8", "number 2-D shapes or be the x"),
        ("x1,y1,x2,y2,x3\n1,2,3,4,5", "x3 lacks a partner"),
        ("shape,landmark,x,y\n1,1,1,2\n1,2,3,4\n2,1,5,6\n2,1,7,8", "line 5: landmark 1 comes a"),
        ("shape,landmark,x,y\na,1,1,2\n,2,3,4\nb,1,5,6\n,2,7,8", "line 3: shape is empty"),
        ("shape,x,y\na,1,2\na,3,4\nb,5,6", "line 4: b has 1 points and a has 2"),
    ],
)
def test_unclear_layouts_are_refused(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read_landmarks(saved(content))


@pytest.mark.parametrize("layout", ["xxyy", "columns-xxyy", "columns-xyxy"])
def test_other_layouts_without_headings(tmp_path, layout):
    shapes = iurs.datasets.hand_shapes(20, 0)
    rows = (shapes.transpose(0, 2, 1) if "xxyy" in layout else shapes).reshape(20, -1)
    np.savetxt(path := tmp_path / "bare.txt", rows.T if "columns" in layout else rows)
    with pytest.raises(ValueError, match="layout="):
        read_landmarks(path, dim=2)
    assert_array_equal(read_landmarks(path, dim=2, layout=layout).points, shapes)


def long_table(header, row, sides="LR"):
    """Four flies with a wing of four points on each side. The x of a point is its row."""
    cells = [(fly, side, point) for fly in "abcd" for side in sides for point in range(4)]
    return "\n".join([header, *(row.format(*cell) + f",{x},0" for x, cell in enumerate(cells))])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,side,x,y", "{0},{1}"),
        ("id,side,n,x,y", "{0},{1},{2}"),
        ("id,wing,landmark,x,y", "{0},{1},{2}"),
    ],
)
def test_two_columns_name_a_shape(saved, header, row):
    landmarks = read_landmarks(saved(long_table(header, row)))
    assert_array_equal(landmarks.points[..., 0], np.arange(32).reshape(8, 4))
    assert landmarks.names[:3] == ["a L", "a R", "b L"]
    assert landmarks.labels[header.split(",")[1]] == list("LRLRLRLR")


def test_parts_that_could_be_shapes_are_refused(saved):
    with pytest.raises(ValueError, match="curve could tell shapes apart"):
        read_landmarks(saved(long_table("id,curve,x,y", "{0},{1}")))


def test_slips_in_the_names_of_a_long_table(saved):
    content = long_table("id,landmark,x,y", "{0},p{2}", "L")
    clean = read_landmarks(saved(content))
    for slip in ("B,p2", "b,P2"):
        read = read_landmarks(saved(content.replace("b,p2", slip)))
        assert_array_equal(read.points, clean.points)
        assert (read.names, read.landmark_names) == (clean.names, clean.landmark_names)
    assert read_landmarks(saved(content.replace("p2", "P1"))).points.shape == (4, 4, 2)
    with pytest.warns(iurs.DataWarning, match="line 8: landmark q2 is on no other row"):
        read_landmarks(saved(content.replace("b,p2", "b,q2")))


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ("Mean,2,3\nC,5,6", "ABC"),
        ("Mittelwert,2,3", "AB"),
        ("Max,3,4", "AB"),
        ("SD,1,1\nC,5,6", ["A", "B", "SD", "C"]),
        (",4,6", ["A", "B", ""]),
    ],
)
def test_no_summary_row_passes_in_silence(saved, rows, labels):
    with pytest.warns(iurs.DataWarning, match="line 4"):
        assert read_table(saved(f"id,x,y\nA,1,2\nB,3,4\n{rows}")).text(0) == list(labels)


def test_years_as_headings(saved):
    table = read_table(saved("Site,2020,2021\nbay,1,2\nreef,3,4\n"))
    assert (table.names, table.numbers().tolist()) == (["Site", "2020", "2021"], [[1, 2], [3, 4]])
    assert len(read_table(saved("a,2020,2021\nb,1990,1995\n"))) == 2


def test_identifiers_need_not_be_numbers(saved):
    assert read_table(saved("id,x\n#1,5\n2b,6\n3,7\n4,8\n")).numbers().tolist() == [
        [5],
        [6],
        [7],
        [8],
    ]
