"""Models made of Python functions."""

import numpy as np
import pytest
from skimage.measure import CircleModel
from skimage.transform import AffineTransform

import iurs
from iurs.models import Custom, Line, from_skimage
from reference.scenes import scene


def through(sample):
    slope, intercept = np.polyfit(*sample.T, 1)
    return slope, intercept


def distance(points, line):
    return abs(points[:, 1] - line[0] * points[:, 0] - line[1])


def half_on_a_line():
    rng, x = np.random.default_rng(0), np.arange(50)
    return np.r_[np.c_[x, 2 * x + 1], np.c_[rng.uniform(0, 50, 50), rng.uniform(150, 300, 50)]]


def test_the_textbook_loop_stops_exactly_when_the_count_says():
    points = half_on_a_line()
    for seed in range(50):
        samples = []

        def fit(sample, samples=samples):
            samples.append(sample)
            return through(sample)

        model = Custom(2, fit, inliers=lambda data, line: distance(data, line) < 1e-3)
        result = iurs.ransac(points, model, confidence=0.99, random_state=seed)
        first_clean = 1 + [sample[:, 1].max() < 150 for sample in samples].index(True)
        assert result.n_inliers == 50
        assert result.n_trials == len(samples) == max(17, first_clean)
    assert iurs.ransac(points, Line(), 1e-3, confidence=0.99, random_state=0).n_trials <= 20


def test_samples_are_distinct_rows_drawn_evenly():
    counts = np.zeros((5, 7))

    def fit(sample):
        assert len(set(sample)) == 5
        counts[range(5), sample] += 1

    with pytest.raises(iurs.NoModelError, match="degenerate"):
        iurs.ransac(np.arange(7), Custom(5, fit, inliers=print), max_trials=7000, random_state=0)
    np.testing.assert_allclose(counts, 1000, atol=120)


@pytest.mark.parametrize("threshold", [1e-6, 1e-3, 0.05])
def test_support_under_the_sample_size_is_no_consensus(threshold):
    points = np.random.default_rng(0).uniform(0, 100, (30, 2))
    with pytest.raises(iurs.NoModelError, match=f"best support is .* threshold {threshold:g}"):
        iurs.ransac(points, Custom(10, through, residuals=distance), threshold, max_trials=200)


def test_a_model_that_misses_its_own_sample_warns_once():
    def inliers(data, line):
        return (distance(data, line) < 1e-3) & (data[:, 1] < 150)

    with pytest.warns(iurs.DataWarning, match="fewer inliers than its sample") as caught:
        iurs.ransac(half_on_a_line(), Custom(2, through, inliers=inliers), random_state=0)
    assert len(caught) == 1


def test_residuals_see_few_rows_of_hopeless_models(simd_level):
    points, rows = iurs.datasets.line(0.1, 50_000, random_state=0), []

    def counted(data, line):
        rows.append(len(data))
        return distance(data, line)

    result = iurs.ransac(points, Custom(2, through, residuals=counted), 3, random_state=0)
    np.testing.assert_array_equal(result.inliers, distance(points, result.parameters) <= 3)
    assert result.parameters[0] == pytest.approx(0.3, abs=0.03)
    assert sum(rows) < 0.15 * result.n_trials * len(points)


def test_refit_polishes_within_the_rule():
    points = iurs.datasets.line(0.5, random_state=0)
    model = Custom(2, through, residuals=distance, refit=through)
    result = iurs.ransac(points, model, 3, random_state=0)
    assert result.parameters == pytest.approx(through(points[result.inliers]), rel=5e-3)
    ruled = iurs.ransac(points, model, 3, random_state=0, is_valid=lambda line: line[0] < 0.28)
    assert 0.2 < ruled.parameters[0] < 0.28


@pytest.mark.parametrize("judge", ["residuals", "inliers"])
@pytest.mark.parametrize("pack", [tuple, np.transpose])
def test_vectorized_callbacks_take_stacks(judge, pack):
    points = iurs.datasets.line(0.2, 5000, random_state=0).round()

    def fit(samples):
        (x0, y0), (x1, y1) = samples.transpose(1, 2, 0)
        slope = (y1 - y0) / np.where(x0 == x1, np.nan, x1 - x0)
        return pack([slope, y0 - slope * x0])

    def measure(data, lines):
        slope, intercept = lines if pack is tuple else lines.T
        distances = abs(data[:, 1] - slope[:, None] * data[:, 0] - intercept[:, None])
        return distances if judge == "residuals" else distances <= 3

    model = Custom(
        2, fit, refit=lambda rows: pack(through(rows)), vectorized=True, **{judge: measure}
    )
    result = iurs.ransac(points, model, 3, random_state=0, is_valid=lambda line: line[0] > 0)
    assert result.parameters[0] == pytest.approx(0.3, abs=0.02)
    np.testing.assert_array_equal(result.inliers, distance(points, result.parameters) <= 3)


def test_data_may_be_a_tuple_of_any_dtypes_and_shapes():
    words, patches = np.array(["a"] * 7 + list("bcd")), np.zeros((10, 2, 3), np.uint8)
    model = Custom(1, lambda s: (s[0][0], s[1].shape), inliers=lambda d, p: list(d[0] == p[0]))
    result = iurs.ransac((words, patches), model, random_state=0)
    assert result.parameters == ("a", (1, 2, 3)) and result.n_inliers == 7


@pytest.mark.parametrize("place", ["fit", "residuals", "refit", "is_valid", "built-in"])
@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_a_callback_s_exception_reaches_the_caller_unchanged(place, error):
    def fail(*_):
        raise error

    functions = {"fit": through, "residuals": distance, "refit": through}
    model = Custom(2, **{name: fail if name == place else f for name, f in functions.items()})
    rule = None if place in functions else fail
    with pytest.raises(type(error)) as caught:
        iurs.ransac(half_on_a_line(), Line() if place == "built-in" else model, 1, is_valid=rule)
    assert caught.value is error


@pytest.mark.parametrize(
    "judge, error, message",
    [
        ({"inliers": distance}, TypeError, "inliers returned dtype float64"),
        (
            {"residuals": lambda d, p: distance(d, p) < 1},
            TypeError,
            "residuals returned dtype bool",
        ),
        (
            {"residuals": lambda d, p: distance(d, p)[1:]},
            ValueError,
            r"shape \(99,\), not \(100,\)",
        ),
        ({"residuals": lambda d, p: None}, ValueError, r"residuals returned shape \(\)"),
    ],
)
def test_a_wrong_answer_is_named(judge, error, message):
    with pytest.raises(error, match=message):
        iurs.ransac(half_on_a_line(), Custom(2, through, **judge), 1)


@pytest.mark.parametrize("name, kind", [("Circle", CircleModel), ("Affine2", AffineTransform)])
def test_scikit_image_models(name, kind):
    result = iurs.ransac(scene(name).data, from_skimage(kind, 3), 2, random_state=0)
    assert isinstance(result.parameters, kind) and result.inliers[:180].sum() >= 178


def test_large_data_are_ranked_and_refitted_on_all_rows():
    model = Custom(1, np.mean, residuals=lambda x, level: abs(x - level), refit=np.mean)
    for seed in range(20):
        values = np.random.default_rng(seed).normal(np.repeat([0, 9], [150_500, 149_500]), 0.1)
        result = iurs.ransac(values, model, 1, max_trials=100, random_state=seed)
        assert result.n_inliers == 150_500
        assert result.parameters == pytest.approx(values[:150_500].mean(), abs=1e-12)
