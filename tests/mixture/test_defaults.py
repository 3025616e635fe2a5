"""The defaults reach the best optimum, in any units, and say so when they cannot."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import iurs
from reference.mixture import COVARIANCE_TYPES, clusters, fitted, in_order


def blobs():
    rng = np.random.default_rng(0)
    return np.r_[rng.normal(0, 1, (500, 1)), rng.normal(10, 1, (500, 1))]


@pytest.mark.parametrize("seed", range(5))
def test_the_example_in_one_dimension_reaches_the_optimum_near_the_truth(seed):
    X = iurs.datasets.mixture_1d(random_state=seed)
    model = fitted(X, 3, random_state=seed)
    truth = {"means_init": [10, 20, 30], "precisions_init": [1 / 4, 1 / 25, 1]}
    best = fitted(X, 3, tol=1e-13, accelerate=False, max_iter=10_000, **truth)
    assert 1000 * (best.score(X) - model.score(X)) < 1e-4
    weights, means, covariances = in_order(model)
    assert_allclose(weights, [0.2, 0.5, 0.3], atol=0.08)
    assert_allclose(means.ravel(), [10, 20, 30], atol=1.2)
    assert_allclose(covariances.ravel(), [4, 25, 1], rtol=0.5)


def test_the_example_in_two_dimensions_leaves_about_50_points_outside():
    X = iurs.datasets.mixture_2d(random_state=0)
    model = fitted(X, 2)
    _, means, covariances = in_order(model)
    assert_allclose(means, [[0, 0], [30, 10]], atol=1.5)
    assert_allclose(covariances, [[[104, 50], [50, 109]], [[25, 0], [0, 9]]], rtol=0.2, atol=2)
    assert 35 <= (np.exp(model.score_samples(X)) < model.density_level(0.95)).sum() <= 65


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 0), (np.float64, 1e9)])
def test_a_distant_origin_costs_no_digits(kind, dtype, shift):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(10000, 1, (500, 2)), rng.normal(10020, 1, (500, 2))]
    variances = np.array([[0.96897, 0.93596], [1.10213, 0.98721]])
    averages = {"tied": variances.mean(0), "spherical": variances.mean(1, keepdims=True)}
    found = in_order(fitted((X + shift).astype(dtype), 2, covariance_type=kind))[2].diagonal(
        0, 1, 2
    )
    assert_allclose(found, np.broadcast_to(averages.get(kind, variances), (2, 2)), atol=5e-5)


@pytest.mark.parametrize("seed", range(3))
def test_heavy_overlap_is_climbed_to_the_top(seed):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 1, 17000), rng.normal(2.5, 1, 3000)][:, None]
    model = fitted(X, 2, random_state=seed)
    weights, means, _ = in_order(model)
    assert_allclose([*weights, *means.ravel()], [0.858, 0.142, 0.021, 2.543], atol=1.5e-3)
    assert_allclose(model.score(X) * len(X), -33484.252, rtol=0, atol=1e-3)


@pytest.mark.parametrize("unit", [1e-5, 1e-120, 1e120])
def test_small_and_large_units_meet_no_floor(unit):
    _, means, covariances = in_order(fitted(blobs() * unit, 2))
    assert_allclose(means.ravel() / unit, [-0.0269, 9.9308], atol=1e-4)
    assert_allclose(covariances.ravel() ** 0.5 / unit, [1.0136, 0.9380], atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "kmeans", "k-means++", "random", "random_from_data"])
@pytest.mark.parametrize("n_init", ["auto", 1])
def test_no_start_ends_between_two_blobs(method, n_init):
    for seed in range(20):
        model = fitted(blobs(), 2, init_params=method, n_init=n_init, random_state=seed)
        assert_allclose(in_order(model)[1].ravel(), [-0.0269, 9.9308], atol=1e-4)


def test_the_reported_fit_is_that_of_the_returned_parameters():
    X = np.random.default_rng(0).uniform(size=(400, 3))
    model = iurs.GaussianMixture(4, n_init=6, random_state=0)
    assert_array_equal(model.fit_predict(X), model.predict_proba(X).argmax(axis=1))
    assert_allclose([model.lower_bound_, model.lower_bounds_[-1]], model.score(X), rtol=1e-12)


def test_the_first_start_is_k_means_with_each_clusters_own_covariance():
    X = np.c_[blobs(), np.random.default_rng(1).normal(size=1000) + blobs()[:, 0]] * [1, 1e6]
    _, means, covariances = in_order(fitted(X, 2, n_init=1, max_iter=0))
    assert_allclose(means, [X[:500].mean(0), X[500:].mean(0)])
    assert_allclose(covariances, [np.cov(X[:500].T, bias=True), np.cov(X[500:].T, bias=True)])


@given(
    kind=st.sampled_from(COVARIANCE_TYPES),
    powers=st.lists(st.floats(-30, 30), min_size=3, max_size=3),
    shift=st.sampled_from([0, -1e4, 1e9]),
    seed=st.integers(0, 100),
)
def test_a_fit_follows_the_units_and_the_origin(kind, powers, shift, seed):
    X = clusters(300, 3, 3, seed)
    units = 10.0 ** np.array(powers[:1] * 3 if kind == "spherical" else powers)
    plain, moved = (fitted(it, 3, covariance_type=kind) for it in (X, (X + shift) * units))
    weights, means, covariances = in_order(moved)
    found = weights, means / units - shift, covariances / np.outer(units, units)
    for own, expected in zip(found, in_order(plain)):
        assert_allclose(own, expected, atol=3e-3)


@given(kind=st.sampled_from(COVARIANCE_TYPES), seed=st.integers(0, 100))
def test_weights_equal_repeated_rows_in_any_order(kind, seed):
    rng, X = np.random.default_rng(seed), clusters(200, 2, 3, seed, spread=2)
    counts = rng.integers(0, 4, len(X))
    repeated = rng.permutation(X.repeat(counts, axis=0))
    weighted, plain = (
        fitted(X, 3, counts, covariance_type=kind),
        fitted(repeated, 3, covariance_type=kind),
    )
    for own, expected in zip(in_order(weighted), in_order(plain)):
        assert_allclose(own, expected, atol=1e-3)
    assert_allclose(weighted.bic(X, counts), weighted.bic(repeated))


@pytest.mark.parametrize("scale", [1, 1 / 16, 1e-50, 1e50])
def test_a_histogram_is_fitted_at_any_scale_of_its_weights(scale):
    model = fitted([[0], [1], [2], [10], [11], [12]], 2, np.array([1, 2, 1, 3, 6, 3]) * scale)
    assert_allclose(np.concatenate(in_order(model), axis=None), [0.25, 0.75, 1, 11, 0.5, 0.5])


@pytest.mark.parametrize(
    ("n", "d", "k", "kind"),
    [(1000, 30, 2, "full"), (5000, 30, 2, "tied"), (2000, 15, 4, "full"), (1000, 60, 2, "diag")],
)
def test_clusters_in_one_column_among_many_of_noise_are_found(n, d, k, kind):
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(n, d))
        X[:, 0] += 8 * (np.arange(n) % k)
        means = in_order(fitted(X, k, covariance_type=kind, random_state=seed))[1]
        assert_allclose(means[:, 0], 8 * np.arange(k), atol=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_rows_far_from_many_are_a_cluster(seed):
    rng = np.random.default_rng(seed)
    X = np.r_[rng.normal(0, 1, (5000, 2)), rng.normal(6, 1, (5000, 2)), rng.normal(-20, 1, (3, 2))]
    assert_allclose(in_order(fitted(X, 3, random_state=seed))[0][0] * len(X), 3)


def test_a_small_remote_cluster_in_large_data_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300_000, 2))
    X[:150_000] += 6
    X[-30:] += 300
    for seed in range(3):
        assert_allclose(in_order(fitted(X, 3, random_state=seed))[0][2], 1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_faint_split_in_large_data_beats_chance_in_the_sample(seed):
    means = [[0, 0, 0], [1.8, 0, 0], [9, 5, 0], [-7, 0, 6]]
    truth = iurs.GaussianMixture.from_parameters([0.2, 0.2, 0.3, 0.3], means, np.ones(4))
    X, _ = truth.sample(200_000, seed)
    assert fitted(X, 4, random_state=seed).lower_bound_ > truth.score(X)


def test_clusters_far_narrower_than_the_data_keep_their_width():
    rng = np.random.default_rng(0)
    groups = rng.normal(size=(3, 12, 1)) + np.array([0, 1e5, 3e5])[:, None, None]
    assert_allclose(in_order(fitted(groups.reshape(-1, 1), 3))[2].ravel(), groups.var(1).ravel())


def test_a_fit_with_missing_values_is_unbiased_where_dropping_rows_is_not():
    truth = [[[1, 0.8], [0.8, 1]], [[1, -0.5], [-0.5, 1]]]
    X, _ = iurs.GaussianMixture.from_parameters([0.5, 0.5], [[0, 0], [6, 6]], truth).sample(
        40_000, 0
    )
    X[(X[:, 0] > 0.5) & (X[:, 0] < 3), 1] = np.nan
    _, means, covariances = in_order(fitted(X, 2))
    assert_allclose(means, [[0, 0], [6, 6]], atol=0.03)
    assert_allclose(covariances, truth, atol=0.04)


def test_stopping_short_warns_and_a_warm_start_goes_on():
    X = iurs.datasets.mixture_1d(random_state=0)
    with pytest.warns(iurs.ConvergenceWarning, match="max_iter=2"):
        model = fitted(X, 3, max_iter=2, n_init=1, warm_start=True)
    assert (model.converged_, model.n_iter_) == (False, 2)
    reached = model.lower_bound_
    assert model.set_params(max_iter=100).fit(X).converged_
    assert model.lower_bounds_[0] > reached


def test_real_data_reach_their_best_known_optima(data):
    for best in json.loads((data / "mixtures/reference.json").read_text())["best_known"]:
        if best["probably_global"]:
            table = np.loadtxt(
                data / "mixtures" / best["file"], str, delimiter=",", skiprows=1, ndmin=2
            )
            X = table[:, : best["d"]].astype(float)
            weights = table[:, 1].astype(float) if "histogram" in best["file"] else None
            options = {"covariance_type": best["covariance"]}
            fits = [fitted(X, best["k"], weights, random_state=s, **options) for s in range(20)]
            gaps = np.array([fit.lower_bound_ * best["n"] - best["loglik"] for fit in fits])
            assert (abs(gaps) < 0.02).sum() >= 16, best["file"]
