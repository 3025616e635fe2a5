"""Every built-in model: its solver, its residuals, its fit and its limits."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import iurs
from iurs import models
from reference import scenes
from reference.scenes import NAMES, scene

every_model = pytest.mark.parametrize("name", NAMES)


def mapped(data, function):
    return tuple(map(function, data)) if isinstance(data, tuple) else function(data)


@every_model
def test_the_model_is_found_and_its_residuals_match_the_twin(name, simd_level):
    model, data, clean = scene(name, seed=1)
    result = iurs.ransac(data, model, 2, random_state=0)
    residuals = model.residuals(data, result.parameters)
    twin = scenes.residuals(model, data, result.parameters)
    np.testing.assert_allclose(residuals, twin, rtol=1e-4 if name == "Ellipse" else 1e-7, atol=1e-7)
    np.testing.assert_array_equal(result.inliers, residuals <= 2)
    assert result.n_inliers == result.inliers.sum() >= 176
    assert model.residuals(clean, result.parameters).mean() < 0.2
    assert result.converged and result.confidence >= 0.999


@every_model
def test_one_sample_of_exact_data_gives_the_model(name, simd_level):
    misses = 0
    for seed in range(60):
        model, data, _ = scene(name, 40, ratio=1, noise=0, seed=seed)
        try:
            result = iurs.ransac(
                data, model, 1e-4, max_trials=1, confidence=0.05, random_state=seed
            )
            misses += model.residuals(data, result.parameters).max() > 1e-6
        except iurs.NoModelError:
            misses += 1
    assert misses <= (name == "Essential")  # one sample in a thousand is too ill-conditioned


@every_model
def test_fit_is_no_worse_than_the_truth_or_any_robust_fit(name):
    for seed in range(10):
        model, data, clean = scene(name, 60, ratio=1, noise=1, seed=seed)
        rivals = model.fit(clean), iurs.ransac(data, model, 2.5, random_state=seed).parameters
        least, *others = (np.sum(model.residuals(data, p) ** 2) for p in (model.fit(data), *rivals))
        assert least <= min(others) * (1 + 1e-9)


@every_model
@pytest.mark.parametrize("scale, shift", [(1e-7, 0), (1e9, 0), (1, 3e7)])
def test_results_follow_a_change_of_units_and_origin(name, scale, shift):
    model, data, _ = scene(name, seed=2)
    before = iurs.ransac(data, model, 2, random_state=0)
    moved, other = mapped(data, lambda array: array * scale + shift), model
    frame = np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]])
    if name == "Cylinder":
        moved = moved[0], data[1]
    elif name in ("Essential", "AbsolutePose"):
        other = type(model)(*(frame @ matrix for matrix in vars(model).values()))
    after = iurs.ransac(moved, other, 2 * scale, random_state=0)
    np.testing.assert_array_equal(after.inliers, before.inliers)
    residuals = other.residuals(moved, after.parameters)[:180] / scale
    np.testing.assert_allclose(residuals, model.residuals(data, before.parameters)[:180], atol=2e-3)


@every_model
def test_models_and_results_pickle_and_have_short_reprs(name):
    model, data, _ = scene(name)
    model, result = pickle.loads(pickle.dumps((model, iurs.ransac(data, model, 2, random_state=0))))
    np.testing.assert_array_equal(model.residuals(data, result.parameters) <= 2, result.inliers)
    assert len(repr(result)) < 80 and len(repr(model)) < 200


@every_model
@pytest.mark.parametrize("far", [1e12, 1e300])
def test_a_far_outlier_costs_no_precision(name, far):
    model, data, clean = scene(name, noise=0)
    mapped(data, lambda array: array[-3:].fill(far))
    result = iurs.ransac(data, model, 1e-5, random_state=0)
    assert result.inliers[:180].all() and model.residuals(clean, result.parameters).max() < 1e-7
    assert not np.isnan(model.residuals(data, result.parameters)).any()


@given(st.sampled_from(NAMES), st.integers(0, 2**32), st.floats(0.45, 1), st.integers(60, 700))
def test_any_scene_is_solved(name, seed, ratio, n):
    model, data, clean = scene(name, n, ratio, noise=0.3, seed=seed)
    result = iurs.ransac(data, model, 1.5, random_state=seed)
    assert np.median(model.residuals(clean, result.parameters)) < 0.4


@pytest.mark.parametrize("name", ["Line2", "Plane", "Linear4", "Homography", "Translation3"])
def test_large_data_are_refined_on_every_row_with_the_same_bits_on_any_threads(name):
    model, data, clean = scene(name, 150_001, ratio=0.5)
    first, second = (iurs.ransac(data, model, 2, random_state=0, n_jobs=jobs) for jobs in (1, 3))
    assert pickle.dumps(first) == pickle.dumps(second)
    np.testing.assert_array_equal(first.inliers, model.residuals(data, first.parameters) <= 2)
    assert model.residuals(clean, first.parameters).mean() < 0.01


def test_the_larger_of_two_near_equal_lines_wins_in_large_data():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        points = rng.uniform(0, 100, (100_000, 2))
        points[:30_500, 1], points[30_500:60_000, 0] = 20, 70
        result = iurs.ransac(points, models.Line(), 0.01, random_state=seed)
        assert result.inliers[:30_500].all()


def test_a_circle_on_a_short_arc_minimises_the_geometric_error():
    t = np.linspace(0, np.pi / 4, 200)
    points = 10 * np.c_[np.cos(t), np.sin(t)] + np.random.default_rng(0).normal(0, 0.2, (200, 2))
    circle = models.Circle()
    for fit in (circle.fit(points), iurs.ransac(points, circle, 1, random_state=0).parameters):
        np.testing.assert_allclose(
            [*fit.center, fit.radius], [-0.2787, -0.1404, 10.2851], atol=1e-4
        )
        assert np.sum(circle.residuals(points, fit) ** 2) == pytest.approx(7.7577, abs=1e-4)


def test_a_homography_fit_is_a_minimum_for_a_general_solver():
    model, data, _ = scene("Homography", 50, ratio=1, noise=3)
    fit = model.fit(data)

    def misses(values):
        return (scenes.project(np.append(values, 1).reshape(3, 3), data[0]) - data[1]).ravel()

    best = least_squares(misses, fit.ravel()[:8], x_scale="jac")
    assert np.sum(model.residuals(data, fit) ** 2) == pytest.approx(2 * best.cost, rel=1e-9)


def test_regression_is_least_squares_on_the_clean_rows():
    x = np.arange(100)
    flat = iurs.ransac((x, np.full(100, 0.1)), models.Linear(), 1)
    assert flat.n_inliers == 100
    assert (*flat.parameters.coef, flat.parameters.intercept) == pytest.approx((0, 0.1))
    y = 10 * x + np.random.default_rng(0).normal(0, 0.1, 100)
    y[::5] += 100
    result = iurs.ransac((x, y), models.Linear(), 1, random_state=0)
    np.testing.assert_array_equal(result.inliers, x % 5 != 0)
    assert result.parameters.coef[0] == pytest.approx(10.00005, abs=1e-5)
    assert result.parameters.intercept == pytest.approx(0.011, abs=5e-4)


@pytest.mark.parametrize("name", ["Affine2", "Affine3", "Homography", "Rigid2", "Similarity3"])
def test_only_rigid_maps_and_similarities_exclude_mirrors(name):
    model, (source, target), _ = scene(name)
    target[:, 0] *= -1
    if name.startswith(("Rigid", "Similarity")):
        assert np.linalg.det(model.fit((source[:180], target[:180]))) > 0
    else:
        assert iurs.ransac((source, target), model, 2, random_state=0).n_inliers >= 178


@pytest.mark.parametrize("name, small", [("Circle", 90), ("Sphere", 90), ("Cylinder", 45)])
@pytest.mark.parametrize("slack", [10, 0])
def test_a_radius_range_picks_the_smaller_structure(name, small, slack):
    model, large, _ = scene(name, 400, ratio=1, noise=0.2)
    data = mapped(large, lambda array: np.r_[array, array[:150] * 0.45])
    limited = type(model)(radius_range=(small - slack, small + slack))
    result = iurs.ransac(data, limited, 1, random_state=0)
    assert small - slack <= result.parameters.radius <= small + slack
    assert result.inliers[400:].all()


@pytest.mark.parametrize("max_angle", [0.0, 0.02, 0.3])
def test_a_plane_keeps_within_its_cone(max_angle):
    rng = np.random.default_rng(0)
    floor, wall = rng.uniform(0, 10, (200, 3)), rng.uniform(0, 10, (600, 3))
    floor[:, 2], wall[:, 0] = 0.04 * floor[:, 0] + rng.normal(0, 0.01, 200), 5
    model = models.Plane(normal=(0, 0, -2), max_angle=max_angle)
    result = iurs.ransac(np.r_[floor, wall], model, 0.3, random_state=0)
    assert result.inliers[:200].all()
    for fit in (result.parameters, model.fit(floor)):
        angle = np.arctan2(np.hypot(*fit.normal[:2]), -fit.normal[2])
        assert angle <= max_angle and angle == pytest.approx(min(max_angle, 0.04), abs=5e-3)


def views(world, shift=(1.0, 0, 0), seed=0):
    rng = np.random.default_rng(seed)
    cameras = (scenes.K @ np.c_[np.eye(3), offset] for offset in ([0, 0, 0], shift))
    return tuple(scenes.project(P, world) + rng.normal(0, 0.3, (len(world), 2)) for P in cameras)


def test_a_dominant_plane_does_not_mislead_the_fundamental_matrix():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        world = rng.uniform([-3, -2, 4], [3, 2, 9], (500, 3))
        world[20:, 2] = 7 + 0.3 * world[20:, 0]
        x1, x2 = views(world, seed=seed)
        x2[400:] = rng.uniform(0, 900, (100, 2))
        result = iurs.ransac((x1, x2), models.Fundamental(), 1.2, random_state=seed)
        assert result.inliers[:20].sum() >= 18


@pytest.mark.parametrize("model", [models.Fundamental(), models.Essential(scenes.K)], ids=repr)
def test_views_without_parallax_warn(model):
    world = np.random.default_rng(0).uniform([-3, -2, 4], [3, 2, 9], (200, 3))
    with pytest.warns(iurs.DataWarning, match="do not fix"):
        iurs.ransac(views(world, shift=(0, 0, 0)), model, 1, random_state=0)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("shift", [(1, 0, 0), (0, -1, 0), (0.96, 0, 0.28), (-0.6, 0.8, 0)])
def test_the_relative_pose_puts_the_scene_in_front(shift, flat):
    world = np.random.default_rng(0).uniform([-4, -4, 4], [4, 4, 9], (200, 3))
    world[:, 2] = 4 if flat else world[:, 2]
    pose = iurs.ransac(
        views(world, shift), models.Essential(scenes.K), 1, random_state=0
    ).parameters
    np.testing.assert_allclose(pose.translation, shift, atol=0.02)
    np.testing.assert_allclose(pose.rotation, np.eye(3), atol=0.01)


def test_a_point_behind_the_camera_is_no_inlier():
    pose = models.CameraPose(np.eye(3), np.zeros(3))
    data = [[1, 1, 2], [-1, -1, -2]], [[0.5, 0.5], [0.5, 0.5]]
    assert models.AbsolutePose(np.eye(3)).residuals(data, pose) == pytest.approx([0, np.inf])


def test_a_flat_scene_that_two_poses_explain_warns():
    world = np.random.default_rng(0).uniform([-2, -2, 4], [2, 2, 4], (200, 3))
    with pytest.warns(iurs.DataWarning, match="two poses"):
        iurs.ransac(views(world, (0.6, 0, 0.8)), models.Essential(scenes.K), 1, random_state=0)


def test_a_small_baseline_keeps_its_sign():
    for seed in range(30):
        world = np.random.default_rng(seed).uniform([-2, -1.5, 4], [2, 1.5, 9], (200, 3))
        model, data = models.Essential(scenes.K), views(world, (0.1, 0, 0), seed)
        assert iurs.ransac(data, model, 1, random_state=seed).parameters.translation[0] > 0.9
        assert model.fit(data).translation[0] > 0.9


def test_a_distant_flat_target_gets_the_better_of_its_two_poses():
    model = models.AbsolutePose(scenes.K)
    for seed in range(60):
        rng = np.random.default_rng(seed)
        world = rng.uniform([-1, -1, 0], [1, 1, 0], (60, 3))
        tilted = Rotation.from_rotvec(rng.normal(0, 0.35, 3)).apply(world)
        data = world, views(tilted + np.array([0, 0, 20]), seed=seed)[0]
        fits = iurs.ransac(data, model, 2, random_state=seed).parameters, model.fit(data)
        found, least = (np.sum(model.residuals(data, fit) ** 2) for fit in fits)
        assert found < 1.02 * least


def test_regression_on_categories():
    levels = np.eye(30)[np.arange(2000) % 30]
    y = levels @ np.arange(30) + np.where(np.arange(2000) < 100, 50, 0)
    fit = iurs.ransac((levels[:, 1:], y), models.Linear(), 0.1, random_state=0).parameters
    np.testing.assert_allclose(fit.coef, np.arange(1, 30))
    np.testing.assert_allclose(models.Linear().fit((levels[100:, 1:], y[100:])).coef, fit.coef)
    with pytest.raises(iurs.NoModelError, match="a column of X is constant or follows from others"):
        iurs.ransac((levels, y), models.Linear(), 0.1)


def test_a_rare_category_is_not_fitted_to_one_of_its_outliers():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = np.c_[rng.normal(size=200), np.arange(200) < 8]
        y = rng.normal(x @ [1, 5], 0.1)
        y[::4] += rng.uniform(10, 50, 50)
        fit = iurs.ransac((x, y), models.Linear(), 0.3, random_state=seed).parameters
        assert fit.coef == pytest.approx([1, 5], abs=0.2)


def test_a_long_pipe_with_noisy_normals():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        turn = rng.uniform(0, np.pi, 500)
        normals = np.c_[np.cos(turn), np.sin(turn), 0 * turn]
        points = rng.normal(normals + np.outer(rng.uniform(0, 40, 500), [0, 0, 1]), 0.01)
        data = points, rng.normal(normals, 0.1)
        fit = iurs.ransac(data, models.Cylinder(), 0.03, random_state=seed).parameters
        assert fit.radius == pytest.approx(1, abs=0.01)
