"""The EM step against a NumPy twin and against scikit-learn."""

import numpy as np
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal

import iurs
from reference.mixture import COVARIANCE_TYPES, clusters, expectation, fitted, start_for, step

pytestmark = pytest.mark.filterwarnings(
    "ignore::iurs.ConvergenceWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
PLAIN = {"accelerate": False, "tol": 0, "reg_covar": 0}


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6, 7, 8, 9, 14, 35])
def test_plain_steps_equal_scikit_learns(simd_level, kind, d):
    compare_steps(kind, d)


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_so_do_those_whose_algebra_goes_to_the_library(kind):
    compare_steps(kind, 98)


def compare_steps(kind, d):
    X = clusters(1531, d, 3, spread=min(3, 9 / d**0.5))
    options = {**start_for(X, 3, kind), "tol": 0, "reg_covar": 0, "max_iter": 4}
    own = iurs.GaussianMixture(accelerate=False, **options).fit(X)
    peer = sklearn.mixture.GaussianMixture(**options).fit(X)
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        assert getattr(own, name).shape == getattr(peer, name).shape
        assert_allclose(getattr(own, name), getattr(peer, name), rtol=0, atol=1e-9)
    for name in ("score_samples", "predict_proba", "score", "bic", "aic"):
        assert_allclose(getattr(own, name)(X), getattr(peer, name)(X), rtol=1e-9, atol=1e-12)
    assert own._n_parameters() == peer._n_parameters()
    assert_array_equal(own.predict(X), peer.predict(X))
    assert (own.n_iter_, own.converged_, len(own.lower_bounds_)) == (4, False, 4)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_an_absolute_floor_and_a_tolerance_mean_what_they_do_in_scikit_learn(kind):
    X = clusters(500, 3, 3)
    options = {**start_for(X, 3, kind), "tol": 1e-3, "reg_covar": 0.1}
    own = iurs.GaussianMixture(accelerate=False, **options).fit(X)
    peer = sklearn.mixture.GaussianMixture(**options).fit(X)
    assert (own.n_iter_, own.converged_) == (peer.n_iter_, True)
    assert_allclose(own.covariances_, peer.covariances_, atol=1e-10)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize(("d", "k"), [(1, 2), (3, 9), (10, 2)])
def test_missing_values_and_weights_follow_the_twin(simd_level, kind, d, k):
    X = np.r_[clusters(60, d, 1, missing=0.25), clusters(230, d, 1)]
    X[5:9, 1:], X[9] = np.nan, np.nan
    weights = np.random.default_rng(0).uniform(0, 3, len(X)) * (np.arange(len(X)) % 7 > 0)
    options = {**start_for(X, k, kind), **PLAIN}
    before, after = (
        iurs.GaussianMixture(max_iter=steps, **options).fit(X, sample_weight=weights)
        for steps in (2, 3)
    )
    for own, twin in zip(
        (after.weights_, after.means_, after.covariances_), step(before, X, weights)
    ):
        assert_allclose(own, twin, atol=1e-11)

    rows = X[:40]
    densities, responsibilities, filled, _ = expectation(after, rows)
    assert_allclose(after.score_samples(rows), densities, atol=1e-11)
    assert_allclose(after.predict_proba(rows), responsibilities, atol=1e-11)
    assert_array_equal(after.predict(rows), responsibilities.argmax(axis=1))
    imputed, seen = after.impute(rows), ~np.isnan(rows)
    assert_allclose(imputed, np.einsum("nk,nki->ni", responsibilities, filled), atol=1e-11)
    assert_array_equal(imputed[seen], rows[seen])


def test_skipping_negligible_rows_changes_nothing(simd_level):
    X = clusters(3000, 20, 4, spread=6)
    start = fitted(X, 4)
    given = {"weights_init": start.weights_, "precisions_init": start.precisions_}
    options = {"means_init": start.means_ + 0.3, "max_iter": 1, "tol": 0, "reg_covar": 0, **given}
    peer = sklearn.mixture.GaussianMixture(4, **options).fit(X)
    assert_allclose(fitted(X, 4, **options).covariances_, peer.covariances_, atol=1e-12)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_acceleration_never_loses_likelihood_and_saves_most_steps(kind, missing):
    X = clusters(2000, 2, 3, spread=1.2, missing=missing)
    options = {**start_for(X, 3, kind), "max_iter": 20_000}
    fast = iurs.GaussianMixture(**options).fit(X)
    slow = iurs.GaussianMixture(accelerate=False, **options).fit(X)
    for model in (fast, slow):
        assert model.converged_
        assert np.diff(model.lower_bounds_).min() > -1e-13
    assert fast.lower_bound_ > slow.lower_bound_ - 1e-8
    assert fast.n_iter_ < slow.n_iter_ / 2


def test_acceleration_in_many_columns_ends_where_plain_steps_stay():
    X = clusters(4000, 100, 2, spread=0.15)
    model = fitted(X, 2, covariance_type="tied")
    reached = model.lower_bound_
    assert np.diff(model.lower_bounds_).min() > -1e-12
    assert (
        model.set_params(warm_start=True, max_iter=10, **PLAIN).fit(X).lower_bound_ < reached + 1e-7
    )


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
@pytest.mark.parametrize("fixed", [("weights",), "means", ("covariances",), ("weights", "means")])
def test_fixed_parts_stay_and_the_others_reach_their_optimum(kind, fixed):
    X = clusters(600, 2, 3, spread=1.5)
    options = start_for(X, 3, kind)
    model = iurs.GaussianMixture(fixed=fixed, **options).fit(X)
    start = iurs.GaussianMixture(max_iter=0, **options).fit(X)
    for part in ("weights", "means", "covariances"):
        assert np.array_equal(getattr(model, f"{part}_"), getattr(start, f"{part}_")) == (
            part in fixed
        )
    assert np.diff(model.lower_bounds_).min() > -1e-13
    reached = model.lower_bound_
    model.set_params(warm_start=True, max_iter=200, **PLAIN).fit(X)
    assert model.lower_bound_ - reached < 1e-6


def test_covariances_about_fixed_means_and_the_parameters_that_count():
    model = fitted([[1.0], [3.0]], 1, means_init=[[0]], fixed=["means"])
    assert_allclose(model.covariances_, [[[5.0]]])
    assert_allclose(model.aic([[1.0], [3.0]]), 2 - 4 * model.lower_bound_)
