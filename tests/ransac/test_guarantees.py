"""The trial count, the confidence, and the refusal of what chance explains."""

import math
import pickle
import warnings

import numpy as np
import pytest
from scipy.stats import binom

import iurs
from iurs import models
from reference.scenes import NAMES, project, scene


@pytest.mark.parametrize(
    "arguments, count",
    [
        ((0.9, 2), 5),
        ((0.156, 2), 281),
        ((0.1, 2), 688),
        ((0.1, 2, 0.999, 1000), 694),
        ((0.2, 4, 0.999, 50), 7573),
        ((0.004, 8, 0.999, None, 10_000), 10_000),
        ((0.1, 20, 0.99, 100, 500), 500),
        ((0.1, 20, 0.99, 100), math.inf),
        ((0, 2), math.inf),
        ((0.5, 2, 1e-20, 100), 1),
        ((1, 7), 1),
    ],
)
def test_trial_counts(arguments, count):
    assert iurs.ransac_trials(*arguments) == count


def test_a_tiny_chance_does_not_round_to_one_trial():
    assert iurs.ransac_trials(0.1, 20, 0.99) == pytest.approx(4.605e20, rel=1e-3)


def misses(name, n, ratio, runs, **options):
    """How often a search at 90% confidence misses the structure of exact data."""
    missed = 0
    for seed in range(runs):
        if seed % 100 == 0:
            model, data, _ = scene(name, n, ratio, noise=0, seed=seed)
        settings = {"confidence": 0.9, "min_inliers": 0, "random_state": seed} | options
        missed += not iurs.ransac(data, model, 1e-4, **settings).inliers[: round(n * ratio)].all()
    return missed


@pytest.mark.parametrize(
    "name, n, ratio, options",
    [
        ("Line2", 20, 0.25, {}),
        ("Plane", 30, 0.3, {}),
        ("Homography", 50, 0.2, {}),
        ("Homography", 1000, 0.2, {}),
        ("Fundamental", 30, 0.5, {}),
        ("Circle", 500, 0.15, {"inlier_ratio": 0.9}),
        ("Affine2", 400, 0.15, {"quality": np.arange(400)}),
        ("Line3", 12_000, 0.05, {}),
    ],
)
def test_misses_are_no_more_frequent_than_promised(name, n, ratio, options):
    runs = 1000 if n < 1000 else 300
    assert misses(name, n, ratio, runs, **options) <= binom.ppf(0.999, runs, 0.1)


@pytest.mark.parametrize("name, n, ratio", [("Line2", 3000, 0.1), ("Homography", 600, 0.3)])
def test_early_rejection_keeps_the_confidence_against_a_rival(name, n, ratio):
    """A slightly smaller structure makes the early test as strict as it gets."""
    missed, count = 0, round(n * ratio)
    model, first, _ = scene(name, n, ratio, noise=0, seed=1)
    rival = scene(name, count - 3, 1, noise=0, seed=2).data
    data = np.concatenate([first, rival], axis=-2)
    for seed in range(1000):
        result = iurs.ransac(data, model, 1e-4, confidence=0.9, random_state=seed)
        missed += not result.inliers[:count].all()
    assert binom.ppf(0.001, 1000, 0.03) <= missed <= binom.ppf(0.999, 1000, 0.1)


@pytest.mark.parametrize("name", NAMES)
def test_evenly_spread_points_give_no_model(name):
    accepted = 0
    for seed in range(30):
        model, data, _ = scene(name, 100 + 30 * seed, ratio=0, seed=seed)
        if isinstance(data, tuple):
            box = data[0].min(0), data[0].max(0), data[0].shape
            data = np.random.default_rng([1, seed]).uniform(*box), data[1]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            accepted += iurs.ransac_batch([data], model, 3, max_trials=500, random_state=seed) != [
                None
            ]
    assert accepted <= 1


def test_the_refusal_of_noise_states_the_support_and_carries_the_attempt():
    for seed in range(20):
        a, b = np.random.default_rng(seed).uniform(0, 500, (2, 100, 2))
        with pytest.raises(iurs.NoModelError, match="of 100 rows at threshold 3") as caught:
            iurs.ransac((a, b), models.Homography(), 3, max_trials=2000, random_state=seed)
        error = pickle.loads(pickle.dumps(caught.value))
        assert f"support is {error.best.n_inliers} " in str(error) and error.best.n_inliers < 7


def test_a_large_even_cloud_gives_no_plane_but_a_faint_plane_in_it_is_found():
    points = np.random.default_rng(0).uniform(0, 100, (200_000, 3))
    with pytest.raises(iurs.NoModelError, match="chance"):
        iurs.ransac(points, models.Plane(), 1, max_trials=5000, random_state=0)
    points[:10_000, 2] = 30
    assert iurs.ransac(points, models.Plane(), 1, random_state=0).inliers[:10_000].all()


def test_half_the_rows_are_never_refused():
    points = np.random.default_rng(0).uniform(0, 1, (40, 2))
    assert iurs.ransac(points, models.Line(), 0.25, random_state=0).n_inliers >= 20


def test_min_inliers_replaces_the_test_of_chance():
    model, data, _ = scene("Circle")
    with pytest.raises(iurs.NoModelError, match="min_inliers is 250"):
        iurs.ransac(data, model, 2, min_inliers=250, random_state=0)
    assert iurs.ransac(data[180:], model, 5, min_inliers=3, random_state=0).n_inliers < 30


@pytest.mark.parametrize("model", [models.Affine(), models.Homography()], ids=repr)
@pytest.mark.parametrize("call", ["ransac", "fit"])
def test_aligned_or_too_few_points_fix_nothing(model, call):
    run = model.fit if call == "fit" else lambda data: iurs.ransac(data, model, 1)
    a = np.outer(np.arange(10), [10, 10])
    with pytest.raises(iurs.NoModelError, match="degenerate"):
        run((a, a + np.array([3, 4])))
    with pytest.raises(iurs.NoModelError, match=r"degenerate|needs 4 points"):
        run((a[[0, 2, 7]], a[[0, 2, 7]] + [3, 4]))


def test_a_bare_sample_warns_that_nothing_checks_it():
    with pytest.warns(iurs.DataWarning, match="just one sample"):
        assert iurs.ransac([[0, 0], [1, 1]], models.Line(), 1).n_inliers == 2


def test_degenerate_samples_count_towards_the_cap_only():
    points = np.zeros((1000, 2))
    points[:10, 0] = np.arange(1, 11)
    result = iurs.ransac(points, models.Line(), 0.1, random_state=1)
    assert result.n_inliers == 1000 and result.n_trials > 8
    assert result.parameters.direction == pytest.approx([1, 0])


def pairs(seed, matrix):
    rng = np.random.default_rng(seed)
    a = rng.uniform(0, 500, (200, 2))
    b = project(np.array(matrix), a) + rng.normal(0, 1, (200, 2))
    b[140:] = rng.uniform(0, 500, (60, 2))
    return a, b


H = [[1.1, 0.1, 20], [-0.05, 0.9, 10], [1e-4, 2e-4, 1]]
A = [[1.1, 0.1, 20], [-0.1, 1.1, 10], [0, 0, 1]]


@pytest.mark.parametrize("name, matrix", [("Homography", H), ("Affine", A), ("Similarity", A)])
def test_the_mask_is_the_threshold_test_on_the_returned_model(name, matrix):
    for seed in range(20):
        a, b = pairs(seed, matrix)
        result = iurs.ransac((a, b), getattr(models, name)(), 2, random_state=seed)
        distances = np.linalg.norm(project(result.parameters, a) - b, axis=1)
        np.testing.assert_array_equal(result.inliers, distances <= 2)


def test_the_cap_warns_and_a_seed_fixes_the_result():
    seen = set()
    for seed in range(20):
        runs = set()
        for n_jobs in (1, 2, 8):
            options = {"max_trials": 5, "min_inliers": 4, "random_state": seed, "n_jobs": n_jobs}
            with pytest.warns(iurs.ConvergenceWarning, match="max_trials=5"):
                result = iurs.ransac(pairs(0, H), models.Homography(), 2, **options)
            assert result.n_trials == 5 and not result.converged and result.confidence < 0.999
            runs.add(pickle.dumps(result))
        assert len(runs) == 1
        seen |= runs
    assert len(seen) > 1


def test_a_long_search_has_the_same_bits_on_any_threads():
    model, data, _ = scene("Homography", 1000, 0.11)
    runs = {pickle.dumps(iurs.ransac(data, model, 2, random_state=0, n_jobs=n)) for n in (1, 2, 5)}
    assert len(runs) == 1


def test_is_valid_binds_the_refined_model():
    x = np.linspace(0, 10, 200)
    y = 0.2 * x + np.random.default_rng(0).normal(0, 0.3, 200)
    for seed in range(20):
        rule = {"is_valid": lambda line: abs(line.coef[0]) <= 0.15, "random_state": seed}
        result = iurs.ransac((x, y), models.Linear(), 1, **rule)
        assert abs(result.parameters.coef[0]) <= 0.15 and result.n_inliers == 200
    with pytest.raises(iurs.NoModelError, match="is_valid"):
        iurs.ransac((x, y), models.Linear(), 1, is_valid=lambda _: False, max_trials=50)


def test_quality_finds_a_rare_structure_in_few_trials():
    model, data, _ = scene("Homography", 2000, 0.05)
    quality = np.random.default_rng(0).normal(size=2000) + 3 * (np.arange(2000) < 100)
    result = iurs.ransac(data, model, 2, quality=quality, random_state=0)
    assert result.inliers[:100].sum() >= 98 and result.n_trials < 20_000


@pytest.mark.parametrize("ratio", [1, 0.5, 0.2, 0.1])
def test_the_textbook_line_is_found_where_least_squares_fails(ratio):
    data, linear = tuple(iurs.datasets.line(ratio, random_state=0).T), models.Linear()
    fit = iurs.ransac(data, linear, 3, random_state=0).parameters
    assert fit.coef[0] == pytest.approx(0.3, abs=0.015) and fit.intercept == pytest.approx(
        10, abs=1
    )
    assert (abs(linear.fit(data).intercept - 10) > 10) == (ratio < 1)


def test_real_pairs_with_few_inliers_give_a_homography(data):
    for path in sorted((data / "matches/evd").glob("*.npz")):
        pair = np.load(path)
        x, marked = (pair["x1"], pair["x2"]), pair["label"] > 0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", iurs.ConvergenceWarning)
            result = iurs.ransac(x, models.Homography(), 3, random_state=0)
        assert result.inliers[marked].mean() > 0.4, path.name


def test_a_ranking_that_favours_a_minor_structure_does_not_hide_the_major_one():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        points = rng.uniform(0, 100, (2000, 2))
        points[:30, 1], points[30:630, 0] = 80, 20
        quality = rng.random(2000) + (np.arange(2000) < 30)
        result = iurs.ransac(points, models.Line(), 0.03, quality=quality, random_state=seed)
        assert result.inliers[30:630].all()


def test_copies_of_rows_do_not_turn_noise_into_a_model():
    for seed in range(10):
        noise = np.random.default_rng(seed).uniform(0, 500, (2, 100, 2))
        with pytest.raises(iurs.NoModelError, match="chance"):
            iurs.ransac(np.hstack([noise, noise[:, :20]]), models.Homography(), 3, random_state=0)


@pytest.mark.parametrize("name", ["Similarity", "Affine", "Homography"])
@pytest.mark.parametrize("jitter", [0, 0.3])
def test_many_matches_to_one_spot_are_no_map(name, jitter):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        a, b = rng.uniform(0, 500, (2, 200, 2))
        b[:40], b[40:100] = rng.normal(0.9 * a[:40] + 20, 0.5), rng.normal(250, jitter, (60, 2))
        assert iurs.ransac((a, b), getattr(models, name)(), 3, random_state=seed).inliers[:40].all()
