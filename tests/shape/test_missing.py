"""Completing shapes, and training on incomplete ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import iurs
from iurs import PointDistributionModel as Linear
from reference.families import SHOULDER_AND_ELBOW, arms, cloud, posed, strips


def hide(shapes, share, rng):
    partial = np.array(shapes)
    for shape in partial:
        shape[rng.permutation(len(shape))[: round(share * len(shape))]] = np.nan
    return partial


def test_held_out_hands_are_completed_five_times_better_than_by_the_mean(real_hands, rng):
    errors, by_mean, deviations = [], [], []
    for index, hand in enumerate(real_hands):
        pdm, partial = Linear().fit(np.delete(real_hands, index, axis=0)), hide([hand], 0.2, rng)[0]
        (filled, std), gaps = pdm.complete(partial, return_std=True), np.isnan(partial[:, 0])
        errors.append(np.hypot(*(filled - hand)[gaps].T))
        by_mean.append(np.hypot(*(iurs.procrustes(pdm.mean_, partial).aligned - hand)[gaps].T))
        deviations.append((filled - hand)[gaps] / std[gaps])
    assert np.mean(errors) < np.mean(by_mean) / 5
    assert 0.8 < np.std(deviations) < 1.25


@pytest.mark.parametrize(
    ("model", "shapes"),
    [
        (Linear(), cloud(100, 30, 2)),
        (Linear(), cloud(400, 10, 3)),
        (Linear(scale=False), cloud(100, 30, 3)),
        (iurs.PolynomialPDM(1), strips(100, 0)),
        (iurs.PolarPDM(2, SHOULDER_AND_ELBOW), arms(120, 0, elbow=1)),
    ],
)
def test_the_stated_covariance_is_about_right(model, shapes, rng):
    partial, truth = hide(shapes[:60], 0.2, rng), shapes[:60]
    filled, std, cov = model.fit(shapes[60:]).complete(partial, return_std=True, return_cov=True)
    gaps = np.isnan(partial[..., 0])
    assert_array_equal(filled[~gaps], truth[~gaps])
    assert not std[~gaps].any()
    errors = (filled - truth)[gaps][..., None]
    assert 0.6 < np.mean(errors * np.linalg.solve(cov[gaps], errors)) < 1.7


def test_completion_follows_the_pose(rng):
    shapes, pose = cloud(30, 12, 2), iurs.Pose(1e3, 2, (5e6, 1))
    pdm, partial = Linear().fit(shapes[1:]), hide(shapes[:1], 0.5, rng)
    assert_allclose(pdm.complete(pose(partial)), pose(pdm.complete(partial)), atol=1e-3, rtol=0)


@pytest.mark.parametrize("dim", [2, 3])
def test_training_with_gaps_finds_the_model_of_the_whole_shapes(dim, rng):
    shapes = cloud(50, 25, dim, noise=0.003)
    partial = hide(shapes, 0.2, rng)
    whole, gappy = (Linear(3, frame="unit").fit(given) for given in (shapes, partial))
    assert_allclose(gappy.explained_variance_, whole.explained_variance_, rtol=0.03)
    assert_allclose(gappy.aligned_, whole.aligned_, atol=0.01)
    assert_allclose(gappy.transform(partial), gappy.scores_, atol=1e-3)
    reordered = Linear(3, frame="unit").fit(posed(partial, rng)[::-1])
    assert_allclose(reordered.components_, gappy.components_, atol=1e-5)


def test_real_hands_with_a_third_missing_keep_their_shares(real_hands, rng):
    shares = Linear(5).fit(hide(real_hands, 0.33, rng)).explained_variance_ratio_
    assert_allclose(100 * shares, [66.28, 17.56, 7.85, 2.33, 1.92], atol=1.5)


@pytest.mark.parametrize("first", [0, 14, 28, 42])
def test_the_intervals_hold_when_a_whole_part_is_missing(real_hands, first):
    part, covered = slice(first, first + 14), []
    for index, hand in enumerate(real_hands):
        pdm, partial = Linear().fit(np.delete(real_hands, index, axis=0)), hand.copy()
        partial[part] = np.nan
        filled, std = pdm.complete(partial, return_std=True)
        covered.append(abs(filled - hand)[part] < 1.96 * std[part])
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("model", [Linear(None), iurs.PolynomialPDM(2)])
@pytest.mark.parametrize("size", [(100, 8, 2), (30, 10, 3)])
def test_gaps_do_not_shrink_the_variance(model, size, rng):
    shapes = cloud(*size, noise=0.1)
    model.frame = "unit"
    gappy = [model.fit(hide(shapes, 0.2, rng)).total_variance_ for _ in range(5)]
    assert_allclose(np.mean(gappy), model.fit(shapes).total_variance_, rtol=0.08)


@pytest.mark.parametrize(
    "model", [Linear(1, weights=np.arange(14) < 2), iurs.PolarPDM(1, [(1, 0, range(2, 14))])]
)
def test_training_fills_gaps_among_the_landmarks_that_align(model):
    shapes = arms(40, 0, swing=0.3, noise=1e-4)
    partial = shapes.copy()
    partial[3, 0] = np.nan
    assert_allclose(model.fit(partial).aligned_, model.fit(shapes).aligned_, atol=0.02)


def test_a_mirrored_training_shape_with_gaps_is_named(rng):
    partial = hide(cloud(20, 15, 2), 0.3, rng)
    partial[4, :, 0] *= -1
    with pytest.warns(iurs.DataWarning, match=r"^shapes\[4\]: a mirror"):
        Linear().fit(partial)
