"""Repeated values, redundant columns and the choice of the number of components."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import iurs
from reference.mixture import COVARIANCE_TYPES, clusters, fitted, full_covariances, in_order

flaws_allowed = pytest.mark.filterwarnings("ignore::iurs.DataWarning")


def two_clusters(seed=0):
    rng = np.random.default_rng(seed)
    return np.r_[rng.normal(0, 1, (450, 2)), rng.normal(7, 1, (450, 2))]


@pytest.mark.parametrize("criterion", ["bic", "aic", "icl"])
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_the_choice_is_the_count_with_the_lowest_criterion(criterion, kind):
    X = two_clusters()
    model = fitted(X, [3, 1, 2], criterion=criterion, covariance_type=kind)
    selection = model.selection_
    assert selection.n_components.tolist() == [1, 2, 3]
    assert model.n_components_ == selection.best == 1 + selection.scores.argmin()
    assert model.n_components_ == 2 or criterion == "aic"
    assert_allclose(selection.scores.min(), getattr(model, criterion)(X))
    assert model.converged_


@pytest.mark.parametrize("k", [1, 4, 12])
def test_an_open_search_finds_the_true_count(k):
    assert fitted(clusters(3000, 4, k, spread=8), "auto").n_components_ == k


def test_the_example_has_three_components_also_as_a_normalised_histogram():
    X = iurs.datasets.mixture_1d(random_state=0)
    assert fitted(X, "auto").n_components_ == 3
    assert fitted(X, "auto", np.full(1000, 1e-3)).n_components_ == 3
    assert fitted(X, 3).selection_ is None


@pytest.mark.parametrize("seed", range(4))
def test_a_collapsed_fit_wins_no_restart(seed):
    X = np.r_[two_clusters(seed), np.full((40, 2), 0.5)]
    model = fitted(X, 3, random_state=seed)
    assert np.linalg.eigvalsh(model.covariances_).min() > 1e-3


@flaws_allowed
@pytest.mark.parametrize("place", [0.5, 3.5, 20])
@pytest.mark.parametrize("seed", range(3))
def test_repeated_rows_do_not_inflate_the_count(place, seed):
    X = np.r_[two_clusters(seed), np.full((100, 2), place)]
    assert fitted(X, range(1, 9), random_state=seed).n_components_ in (2, 3)


@flaws_allowed
@pytest.mark.parametrize("seed", range(3))
def test_a_saturated_grey_level_does_not_inflate_the_count(seed):
    rng = np.random.default_rng(seed)
    grey = np.r_[rng.normal(60, 12, 4000), rng.normal(130, 15, 4000), rng.normal(235, 18, 4000)]
    model = fitted(grey.round().clip(0, 255).astype(np.uint8)[:, None], range(1, 11))
    assert model.n_components_ in (3, 4)
    assert model.covariances_.min() > 1 / 12 - 1e-9


@flaws_allowed
@pytest.mark.parametrize(("n", "d"), [(40, 5), (60, 10), (30, 20)])
def test_a_few_rows_near_a_plane_do_not_beat_the_clusters(n, d):
    truth, found = np.arange(n) % 2, 0
    for seed in range(20):
        X = np.random.default_rng([n, seed]).normal(size=(n, d)) + 7 / d**0.5 * truth[:, None]
        found += abs(np.corrcoef(fitted(X, 2).predict(X), truth)[0, 1]) > 0.8
    assert found >= 18


def test_a_fit_with_hardly_a_complete_row_converges():
    X = clusters(150, 14, 2)
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    model = fitted(gappy, 2)
    assert model.converged_
    assert np.linalg.eigvalsh(model.covariances_).min() > 1e-3
    assert_allclose(model.lower_bound_, model.score(gappy))
    assert (model.impute(gappy) - X)[np.isnan(gappy)].std() < 0.6 * X.std(axis=0).mean()


@flaws_allowed
@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_rare_flags_do_not_override_the_clusters(kind):
    X = np.c_[two_clusters(), np.random.default_rng(1).random((900, 3)) < 0.01]
    for seed in range(5):
        assert_allclose(
            fitted(X, 2, covariance_type=kind, random_state=seed).weights_, 0.5, atol=0.02
        )


def test_what_reg_covar_holds_up_has_not_collapsed():
    X = clusters(40, 60, 2)
    assert not fitted(X, 2, reg_covar=1.0).collapsed_.any()
    with pytest.warns(iurs.DataWarning, match="no more rows than columns"):
        fitted(X, 2)


def test_equal_components_and_a_column_of_one_value_are_reported():
    X = two_clusters()
    start = {"weights_init": [0.5, 0.5], "precisions_init": [np.eye(2)] * 2}
    for options in (start, {}):
        with pytest.warns(iurs.DataWarning, match="components are equal"):
            fitted(X, 2, means_init=[[3, 3], [3, 3]], **options)
    with pytest.warns(iurs.DataWarning, match=r"columns \[2\]"):
        fitted(np.c_[X, np.r_[1, np.full(899, np.nan)]], 2)


def test_a_gross_outlier_gets_a_component_and_spoils_no_other():
    X = np.r_[two_clusters(), [[1e12, -1e12]]]
    with pytest.warns(iurs.DataWarning, match="collapsed"):
        model = fitted(X, 3)
    assert_array_equal(model.collapsed_, model.means_[:, 0] > 1e11)
    assert_allclose(in_order(model)[2][0], np.cov(X[:450].T, bias=True), atol=1e-4)


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
@pytest.mark.parametrize("reg_covar", [None, 0, 1e-6])
@pytest.mark.parametrize("constant", [0, 1e9 / 7])
def test_a_constant_column_changes_nothing_in_the_others(kind, reg_covar, constant):
    X, options = clusters(500, 2, 3), {"covariance_type": kind, "reg_covar": reg_covar}
    with pytest.warns(iurs.DataWarning, match=r"columns \[1\]"):
        model = fitted(np.insert(X, 1, constant, axis=1), 3, **options)
    assert model.converged_
    assert not model.collapsed_.any()
    assert_allclose(in_order(model)[1][:, ::2], in_order(fitted(X, 3, **options))[1], atol=1e-3)


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("reg_covar", [None, 0, 1e-6])
def test_a_collinear_column_changes_nothing_in_the_others(kind, reg_covar):
    X, options = clusters(500, 2, 3, spread=1.5), {"covariance_type": kind, "reg_covar": reg_covar}
    with pytest.warns(iurs.DataWarning, match=r"columns \[2\]"):
        model = fitted(np.c_[X, X @ [2, -3]], 3, **options)
    assert model.converged_
    assert model.marginal([0, 1]).score(X) > fitted(X, 3, **options).score(X) - 1e-5
    assert np.isfinite(model.sample(5)[0]).all()


def test_a_precise_relation_to_a_stepped_column_is_kept():
    rng = np.random.default_rng(0)
    dose = rng.integers(10, size=500)
    X = np.c_[dose, 2 * dose + rng.normal(0, 0.01, 500), rng.random(500) < 0.02]
    assert_allclose(fitted(X, 1).covariances_[0], np.cov(X.T, bias=True), atol=1e-12)


def test_colours_that_vary_by_rounding_alone_are_sound():
    rng = np.random.default_rng(0)
    shades = rng.normal(1, 0.15, (2, 3000, 1)) * [[[57, 70, 61]], [[170, 131, 109]]]
    assert not fitted(shades.reshape(-1, 3).round(), 2).collapsed_.any()


def test_precise_lines_over_a_grid_keep_their_width():
    x, noise = np.arange(400) // 4, np.random.default_rng(0).normal(0, 0.1, 400)
    model = fitted(np.c_[x, np.tile([2, -2], 200) * (x - 50.5) + noise], 2)
    assert_allclose(model.condition([0], [9]).covariances_, 0.01, rtol=0.25)


@flaws_allowed
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize("accelerate", [False, True])
def test_the_likelihood_never_falls_on_the_floor(kind, accelerate):
    rng = np.random.default_rng(0)
    dark = rng.exponential(0.5, (1500, 1)) + rng.normal(0, 0.1, (1500, 3))
    pixels = np.r_[dark, clusters(2000, 3, 3) * 9 + 100].round().clip(0, 255)
    for seed in range(4):
        options = {"n_init": 1, "accelerate": accelerate, "tol": 1e-6, "random_state": seed}
        model = fitted(pixels, 6, covariance_type=kind, **options)
        assert np.diff(model.lower_bounds_).min() > -1e-10
        assert np.linalg.eigvalsh(full_covariances(model)).min() > 1 / 12 - 1e-9


@flaws_allowed
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize("reg_covar", [None, 0])
def test_few_distinct_rows_give_a_usable_model(kind, reg_covar):
    X = np.repeat([[0.0, 0], [1, 5], [4, 2]], 20, axis=0)
    options = {"covariance_type": kind, "reg_covar": reg_covar}
    model = fitted(X, 3, **options)
    assert model.collapsed_.all()
    assert_allclose(in_order(model)[1], X[::20], atol=1e-9)
    assert np.isfinite(fitted(X[:20], "auto", **options).score(X))
    with pytest.raises(ValueError, match="only 3 distinct rows"):
        fitted(X, 4, **options)


@flaws_allowed
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize("d", [40, 70, 120])
def test_more_columns_than_rows_give_a_usable_model(kind, d):
    X = clusters(30, d, 1)
    X[:12] += 5
    model = fitted(X, 2, covariance_type=kind)
    assert np.linalg.eigvalsh(full_covariances(model)).min() > 0
    if kind == "full":
        own = model.covariances_[model.predict(X[:1])[0]]
        assert_allclose(own, np.cov(X[:12].T, bias=True), atol=2e-5)
    assert_array_equal(model.predict(X) == model.predict(X[:1]), np.arange(30) < 12)


@flaws_allowed
@pytest.mark.filterwarnings("ignore::iurs.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_spare_components_on_collinear_rows_with_gaps_stay_finite(seed):
    X = clusters(300, 8, 2, seed, spread=1e4)
    X[:, 2] = X[:, 0] - 2 * X[:, 1]
    X[np.random.default_rng(seed).random(X.shape) < 0.2] = np.nan
    model = fitted(X, 5, max_iter=100, random_state=seed)
    assert abs(model.covariances_).max() < 1e30
    assert np.isfinite(model.condition([0], [0]).means_).all()


def test_an_empty_component_is_reported():
    X = two_clusters()
    start = {"weights_init": [0.4, 0.4, 0.2], "precisions_init": [np.eye(2)] * 3}
    with pytest.warns(iurs.DataWarning, match=r"components \[2\] are empty"):
        model = fitted(X, 3, means_init=[[0, 0], [5, 5], [1e4, 0]], **start)
    assert_allclose(model.score(X), fitted(X, 2).score(X))
