"""What a mixture does with its parameters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import iurs
from reference.mixture import COVARIANCE_TYPES, clusters, fitted, full_covariances

from_parameters = iurs.GaussianMixture.from_parameters


@pytest.fixture(params=COVARIANCE_TYPES)
def model(request):
    return fitted(clusters(500, 4, 3, spread=1.5), 3, covariance_type=request.param)


def test_the_parameters_alone_give_the_same_mixture(model):
    twin, X = from_parameters(model.weights_, model.means_, model.covariances_), model.sample(50)[0]
    assert twin.covariance_type == model.covariance_type
    assert_allclose(twin.score_samples(X), model.score_samples(X))
    assert_array_equal(twin.covariances_, model.covariances_)


def test_the_joint_density_is_the_marginal_times_the_conditional(model):
    for row in model.sample(5)[0]:
        marginal = model.marginal([3, 1]).score([row[[3, 1]]])
        conditional = model.condition([-1, 1], row[[3, 1]]).score([row[[0, 2]]])
        assert_allclose(marginal + conditional, model.score([row]))
        assert_allclose(marginal, model.score([row * [np.nan, 1, np.nan, 1]]))


def test_samples_have_the_mixtures_moments(model):
    X, labels = model.sample(90_000)
    assert_allclose(np.bincount(labels) / len(X), model.weights_, atol=0.01)
    for k, covariance in enumerate(full_covariances(model)):
        assert_allclose(X[labels == k].mean(axis=0), model.means_[k], atol=0.04)
        assert_allclose(np.cov(X[labels == k].T), covariance, atol=0.06)
    assert_array_equal(model.sample(9)[0], model.sample(9)[0])
    assert not np.array_equal(model.sample(9)[0], model.sample(9, random_state=1)[0])


def test_samples_are_normal_and_independent(simd_level):
    X, _ = from_parameters([1], [[0, 0]], [1.0], random_state=0).sample(200_001)
    assert stats.kstest(X.ravel(), "norm").pvalue > 0.01
    for lag in (1, 2, 4, 8, 4096):
        assert (
            stats.kstest(
                X[: -lag : 2 * lag, 0] ** 2 + X[lag :: 2 * lag, 0] ** 2, "chi2", (2,)
            ).pvalue
            > 1e-3
        )
    assert len(np.unique(X)) == X.size


def test_the_level_holds_its_share_of_the_mass(model):
    densities = np.exp(model.score_samples(model.sample(400_000)[0]))
    levels = model.density_level([0.5, 0.95])
    assert_allclose((densities[:, None] > levels).mean(axis=0), [0.5, 0.95], atol=0.003)


@pytest.mark.parametrize("d", [1, 2, 7, 1000])
@pytest.mark.parametrize("mass", [0.1, 0.95, 0.999])
def test_the_level_of_one_gaussian_follows_chi_squared(d, mass):
    level = from_parameters([1], np.zeros((1, d)), [1.0]).density_level(mass, log=True)
    assert_allclose(stats.chi2.cdf(-2 * level - d * np.log(2 * np.pi), d), mass, atol=1e-4)


def test_far_rows_neither_underflow_nor_give_nan():
    model = from_parameters([0.5, 0.5], [0, 1], [1e-20, 4e-20])
    assert_allclose(model.score_samples([[1e3]]), -(999**2) / 8e-20)
    assert_array_equal(model.predict([[1e3]]), [1])
    assert_allclose(model.predict_proba([[1e3], [1e150]]).sum(axis=1), 1)


def test_a_weight_of_zero_wins_no_row():
    model = from_parameters([0, 1], [0, 100], [1, 1])
    assert_array_equal(model.predict_proba([[0]]), [[0, 1]])


def test_attributes_set_by_hand_work_as_in_scikit_learn():
    covariance = np.array([[2, 0.7], [0.7, 1]])
    model = iurs.GaussianMixture()
    model.weights_, model.means_ = np.ones(1), np.zeros((1, 2))
    model.precisions_cholesky_ = np.linalg.cholesky(np.linalg.inv(covariance))[None]
    assert_allclose(model.score([[1, 2]]), stats.multivariate_normal(cov=covariance).logpdf([1, 2]))


def test_columns_go_by_their_names():
    frame = pd.DataFrame(clusters(200, 3, 2), columns=["a", "b", "c"])
    model = fitted(frame, 2)
    assert_array_equal(model.marginal("b").means_, model.means_[:, [1]])
    assert list(model.condition(["b"], [0]).feature_names_in_) == ["a", "c"]
    with pytest.raises(ValueError, match="in that order"):
        model.predict(frame[["b", "a", "c"]])
    assert not hasattr(model.fit(frame.to_numpy()), "feature_names_in_")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.marginal([]), "at least one"),
        (lambda m: m.marginal([0, -2]), "none twice"),
        (lambda m: m.marginal([2]), "at most 1"),
        (lambda m: m.marginal([True, False]), "booleans"),
        (lambda m: m.condition([0, 1], [0, 0]), "none is left"),
        (lambda m: m.condition([0], [1, 2]), "values has shape"),
        (lambda m: m.condition([0], [np.nan]), "values holds NaN"),
        (lambda m: m.density_level(95), "mass is 95"),
        (lambda m: m.sample(0), "n_samples"),
        (lambda m: m.sample(10**12), "n_samples"),
        (lambda m: m.score(np.empty((0, 2))), "no rows"),
        (lambda m: m.predict([[1, 2, 3]]), "expecting 2 features"),
        (lambda m: m.predict([[1, np.inf]]), "inf in column 1"),
        (lambda m: m.from_parameters([0.5, 0.6], [0, 1], [1, 1]), "add up to 1"),
        (lambda m: m.from_parameters([1], [0], [-1]), "positive"),
        (lambda m: m.from_parameters([1], [[0, 0]], [[[1, 2], [2, 1]]]), "positive definite"),
        (lambda m: m.from_parameters([1], [[0, 0]], [[[1, 0.5], [0, 1]]]), "not symmetric"),
        (lambda m: m.from_parameters([0.5, 0.5], np.eye(2), np.eye(2)), "give covariance_type"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(from_parameters([1], [[0, 0]], [np.eye(2)]))
