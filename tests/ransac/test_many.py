"""Batches of problems, and several structures in one."""

import pickle
import warnings

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import iurs
from iurs import models
from reference.scenes import scene


def mislabelled(labels, truth):
    """The share of wrong labels under the best pairing of structures; -1 is an outlier."""
    table = np.zeros((labels.max() + 2, truth.max() + 2))
    np.add.at(table, (labels + 1, truth + 1), 1)
    pairs = linear_sum_assignment(table[1:, 1:], maximize=True)
    return 1 - (table[0, 0] + table[1:, 1:][pairs].sum()) / len(labels)


@pytest.mark.parametrize("options", [{"n_jobs": 1}, {"n_jobs": 3}, {"is_valid": lambda _: True}])
def test_a_batch_equals_its_single_calls(options):
    problems = [scene("Affine2", seed=seed).data for seed in range(12)]
    hopeless = [scene("Affine2", ratio=0).data, (np.zeros((2, 2)),) * 2]
    results = iurs.ransac_batch(
        iter(problems + hopeless), models.Affine(), 2, random_state=4, **options
    )
    singles = [iurs.ransac(data, models.Affine(), 2, random_state=4) for data in problems]
    assert [*map(pickle.dumps, results)] == [*map(pickle.dumps, [*singles, None, None])]


def test_a_batch_names_its_bad_problem_and_warns_once():
    good = scene("Line2").data
    for bad in (np.full((5, 2), np.nan), np.zeros((5, 4))):
        with pytest.raises(ValueError, match=r"problems\[1\]: data"):
            iurs.ransac_batch([good, bad], models.Line(), 2)
    with pytest.warns(iurs.ConvergenceWarning, match=r"problems\[0\] and 2 more") as caught:
        iurs.ransac_batch([good] * 3, models.Line(), 2, max_trials=8, random_state=0)
    assert len(caught) == 1


@pytest.mark.parametrize("name", ["Line2", "Plane", "Circle", "Homography", "Linear1"])
@pytest.mark.parametrize("threshold", [1.2, 2])
def test_each_structure_is_found_once(name, threshold):
    parts = [scene(name, n, 0.8, seed=n) for n in (500, 300, 200)]
    stacked = [part.data if isinstance(part.data, tuple) else (part.data,) for part in parts]
    arrays = tuple(np.concatenate(side) for side in zip(*stacked))
    data, model = arrays if len(arrays) == 2 else arrays[0], parts[0].model
    truth = np.concatenate(
        [np.repeat([k, -1], [n * 4 // 5, n // 5]) for k, n in enumerate((500, 300, 200))]
    )
    found = iurs.ransac_multi(data, model, threshold, random_state=0)
    assert len(found.models) == 3 and mislabelled(found.labels, truth) < 0.08
    for label, parameters in enumerate(found.models):
        assert model.residuals(data, parameters)[found.labels == label].max() <= threshold
    assert len(iurs.ransac_multi(data, model, threshold, 2, random_state=0).models) == 2


def test_noise_holds_no_structure():
    found = iurs.ransac_multi(scene("Line2", ratio=0).data, models.Line(), 2, random_state=0)
    assert found.models == [] and (found.labels == -1).all()


def test_a_custom_model_needs_a_limit():
    values = np.r_[np.full(9, 5.0), np.zeros(20), 100, 200]
    level = models.Custom(1, np.mean, inliers=lambda x, m: abs(x - m) < 1, refit=np.mean)
    with pytest.raises(ValueError, match="max_models or min_inliers"):
        iurs.ransac_multi(values, level)
    assert iurs.ransac_multi(values, level, min_inliers=5, random_state=0).models == [0, 5]


def test_real_facades_are_told_apart(data):
    shares = []
    for path in sorted((data / "matches/adelaide_h").glob("*.npz")):
        pair = np.load(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", iurs.ConvergenceWarning)
            found = iurs.ransac_multi(
                (pair["x1"], pair["x2"]), models.Homography(), 3, random_state=0
            )
        shares.append(mislabelled(found.labels, pair["label"].astype(int) - 1))
    assert np.mean(shares) < 0.1


def test_small_exact_structures_are_kept():
    x = np.arange(6)
    points = np.r_[np.c_[x, 0 * x], np.c_[x, 10 + x], np.c_[x, 30 - x]]
    assert len(iurs.ransac_multi(points, models.Line(), 0.01, random_state=0).models) == 3


def test_a_cap_that_may_hide_a_structure_warns():
    with pytest.warns(iurs.ConvergenceWarning, match="max_trials=3"):
        points = scene("Line2", ratio=0.1).data
        found = iurs.ransac_multi(points, models.Line(), 2, max_trials=3, random_state=0)
    assert not found.converged
