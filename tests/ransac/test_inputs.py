"""Layouts that must work, bad input that must be named, and the figures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import iurs
from iurs import models
from reference.scenes import NAMES, K, scene

POINTS = scene("Line2").data.round()


def unaligned(array):
    buffer = np.zeros(array.nbytes + 1, np.uint8)
    buffer[1:] = array.ravel().view(np.uint8)
    return buffer[1:].view(np.float64).reshape(array.shape)


LAYOUTS = {
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable": lambda a: pd.DataFrame(a).astype("Int64"),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "unaligned": unaligned,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "opencv": lambda a: a[:, None].astype(np.float32),
    **{dtype: lambda a, dtype=dtype: a.astype(dtype) for dtype in ("i2", "u8", "f2", ">f8", "g")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bits(layout):
    expected = iurs.ransac(POINTS, models.Line(), 2, random_state=0).parameters
    result = iurs.ransac(LAYOUTS[layout](POINTS), models.Line(), 2, random_state=0)
    np.testing.assert_array_equal(result.parameters, expected)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, np.int32])
def test_every_kind_of_seed_repeats(make):
    first, second = (iurs.ransac(POINTS, models.Line(), 2, random_state=make(3)) for _ in "12")
    np.testing.assert_array_equal(first.parameters, second.parameters)


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"threshold": None}, ValueError, "threshold is missing"),
        ({"threshold": 0}, ValueError, "threshold is 0"),
        ({"threshold": np.nan}, ValueError, "threshold is NaN"),
        ({"threshold": "3"}, TypeError, "threshold is '3'"),
        ({"confidence": 1}, ValueError, "confidence is 1"),
        ({"max_trials": 0}, ValueError, "max_trials is 0"),
        ({"max_trials": 2.5}, TypeError, "max_trials is 2.5"),
        ({"inlier_ratio": 30}, ValueError, "inlier_ratio is 30"),
        ({"min_inliers": -1}, ValueError, "min_inliers is -1"),
        ({"quality": [1, 2]}, ValueError, "quality has 2 values for 300 rows"),
        ({"quality": np.full(300, np.nan)}, ValueError, "quality holds NaN"),
        ({"is_valid": 3}, TypeError, "is_valid is 3"),
        ({"n_jobs": 0}, ValueError, "n_jobs is 0"),
        ({"random_state": 1.5}, TypeError, "random_state is 1.5"),
        ({"model": models.Line}, TypeError, "give an instance"),
        ({"model": models.Plane()}, ValueError, r"shape \(300, 2\); Plane takes \(N, 3\)"),
        ({"model": models.Affine()}, ValueError, r"give \(source, target\)"),
        ({"model": models.Affine(), "data": (POINTS, POINTS[1:])}, ValueError, "300 and 299 rows"),
        ({"model": models.Linear(), "data": (POINTS, POINTS)}, ValueError, "y has shape"),
        ({"model": models.Linear(), "data": (np.eye(999), range(999))}, ValueError, "1 to 200"),
        ({"data": POINTS[:, 0]}, ValueError, "one point a row"),
        ({"data": POINTS * 1j}, TypeError, "dtype complex128"),
        ({"data": POINTS * 1e200}, ValueError, "rescale"),
        ({"data": POINTS[:0]}, iurs.NoModelError, "needs 2 points, but data has 0"),
        ({"data": np.r_[POINTS, [[1, np.nan]]]}, ValueError, "NaN in row 300"),
        ({"data": np.r_[POINTS[:1], [[np.inf, 1]]]}, ValueError, "inf in row 1"),
        ({"data": np.ma.masked_equal(POINTS, POINTS[0, 0])}, ValueError, "NaN in row 0"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        iurs.ransac(**{"data": POINTS, "model": models.Line(), "threshold": 2} | change)


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: models.Circle((3, 2)), "radius_range is"),
        (lambda: models.Sphere(3), "radius_range has shape"),
        (lambda: models.Plane((0, 0, 0), 0.1), "normal is"),
        (lambda: models.Plane((0, 0, 1), 10), "give radians"),
        (lambda: models.Plane(max_angle=0.1), "give normal too"),
        (lambda: models.AbsolutePose(K.T), "K is"),
        (lambda: models.Essential(K, np.eye(2)), "K2 has shape"),
        (lambda: models.Custom(2, print), "either inliers or residuals"),
        (lambda: models.Line().residuals(POINTS, ([0, 0, 0], [1, 0, 0])), "hold 6 numbers"),
        (lambda: models.Affine().residuals((POINTS, POINTS), np.ones((3, 3))), "last row"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.filterwarnings("ignore::iurs.IursWarning")
@given(st.sampled_from(NAMES), st.integers(0, 12), st.data())
def test_any_numbers_give_a_finite_model_or_a_value_error(name, rows, source):
    model, sample, _ = scene(name, 10)
    elements = st.sampled_from([0, 1, -1, 2, 0.5, 1e-300, 1e300, 1e90]) | st.floats(-9, 9)
    sides = [
        source.draw(arrays(float, (rows, side.shape[1]), elements=elements))
        for side in (sample if isinstance(sample, tuple) else [sample])
    ]
    data = tuple(sides) if len(sides) == 2 else sides[0]
    for fit in (model.fit, lambda data: iurs.ransac(data, model, 0.5, max_trials=50).parameters):
        try:
            parameters = fit(data)
        except ValueError:
            continue
        assert all(np.isfinite(part).all() for part in parameters)


def test_verbose_reports_on_standard_error(capsys):
    iurs.ransac(POINTS, models.Line(), 2, verbose=2, random_state=0)
    iurs.ransac_batch([POINTS] * 3, models.Line(), 2, verbose=1)
    output = capsys.readouterr()
    assert output.out == "" and "inliers 18" in output.err and "3/3" in output.err


@pytest.mark.parametrize("name", NAMES)
def test_plots_show_every_row_and_the_model(name):
    model, data, _ = scene(name)
    result = iurs.ransac(data, model, 2, random_state=0)
    ax = iurs.plot.ransac(data, model, result)
    assert f"inliers ({result.n_inliers})" in [text.get_text() for text in ax.get_legend().texts]
    assert len(ax.lines) >= 3
    found = iurs.ransac_multi(data, model, 2, 1, random_state=0)
    assert iurs.plot.structures(data, model, found, ax=ax) is ax
