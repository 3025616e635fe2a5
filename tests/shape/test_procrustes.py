"""``Pose`` and ``procrustes``."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import iurs
from reference import shape as twin
from reference.families import ELL, cloud, ring, turn


def test_the_textbooks_alignment_of_two_hands(real_hands):
    found = iurs.procrustes(real_hands[7], real_hands[0])
    assert_allclose([found.pose.angle, found.pose.scale], [0.11728931, 1.15623478], atol=1e-7)
    assert_allclose(found.pose.translation, [-0.11018524, -0.11493862], atol=1e-7)
    assert found.squared_error == pytest.approx(0.23024391, abs=1e-8)


@given(st.floats(1e-6, 1e6), st.floats(-3.14, 3.14), st.booleans())
def test_every_pose_comes_back_with_a_positive_scale(scale, angle, mirrored):
    pose = iurs.Pose(scale, angle, (scale, -scale), mirrored=mirrored)
    flipped = ELL * [-1 if mirrored else 1, 1]
    assert_allclose(pose(ELL), scale * (flipped @ turn(angle).T + [1, -1]), atol=1e-12 * scale)
    found = iurs.procrustes(ELL, pose(ELL), reflection=True)
    assert (found.pose.scale, found.pose.mirrored) == (pytest.approx(scale), mirrored)
    assert found.pose.angle == pytest.approx(angle, abs=1e-12)
    assert found.squared_error < 1e-26 * scale**2
    assert_allclose((pose.inverse() @ found.pose).matrix, np.eye(3), atol=1e-9)


def test_a_scaled_and_shifted_cloud_in_space(rng):
    points = rng.normal(size=(8, 3))
    pose = iurs.procrustes(points, 2.5 * points + [1, 2, 3]).pose
    assert_allclose(pose.matrix, iurs.Pose(2.5, translation=(1, 2, 3)).matrix, atol=1e-13)


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("landmarks", [5, 8, 9, 23, 203])
def test_sets_and_single_shapes_match_the_twin(simd_level, dim, landmarks, rng):
    shapes, weights = cloud(12, landmarks, dim, noise=0.1), rng.uniform(0, 2, landmarks)
    for scale, reflection in [(True, False), (False, False), (True, True)]:
        sources = shapes[1:] * ([-1, 1, 1][:dim] if reflection else 1)
        options = {"weights": weights, "scale": scale, "reflection": reflection}
        expected = twin.aligned(sources, shapes[0], weights, scale, reflection)
        found = iurs.procrustes(sources, shapes[0], **options)
        assert_allclose(found.aligned, expected, atol=1e-11)
        assert_allclose(found.squared_error, ((expected - shapes[0]) ** 2).sum(2) @ weights)
        assert_allclose(found.pose[3](sources[3]), expected[3], atol=1e-11)
        assert_allclose(iurs.procrustes(sources[3], shapes[0], **options).aligned, expected[3])


def test_a_common_factor_of_the_weights_changes_only_the_error():
    source, target = cloud(2, 10, 2)
    plain, doubled = (iurs.procrustes(source, target, weights=w) for w in (None, [2] * 10))
    assert_allclose(doubled.pose.matrix, plain.pose.matrix)
    assert doubled.squared_error == pytest.approx(2 * plain.squared_error)


def test_a_missing_landmark_on_either_side_counts_as_weight_zero():
    shapes = cloud(3, 10, 3)
    expected = twin.aligned(shapes[1:], shapes[0], np.r_[0.0, 0, np.ones(8)])
    shapes[0, 0, 1] = shapes[1:, 1] = expected[:, 1] = np.nan
    assert_allclose(iurs.procrustes(shapes[1:], shapes[0]).aligned, expected)


def test_a_mirror_is_not_used_unasked_but_is_pointed_out():
    with pytest.warns(iurs.DataWarning, match=r"^source\[1\]: a mirror"):
        found = iurs.procrustes([ELL, ELL * [-1, 1]], ELL)
    assert not found.pose[1].mirrored


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: iurs.procrustes(ELL, ELL[:5]), "source has 6 landmarks but target has 5"),
        (lambda: iurs.procrustes(ELL, np.ones((6, 3))), "target has shape"),
        (lambda: iurs.procrustes(ELL.T, ELL.T), "source has shape"),
        (lambda: iurs.procrustes(ELL[:0], ELL[:0]), "source has 0 landmarks"),
        (lambda: iurs.procrustes(ELL * 0 + 0.1, ELL), "source cannot be aligned"),
        (lambda: iurs.procrustes([ELL, ELL], ELL * 0), "target cannot be aligned"),
        (lambda: iurs.procrustes([ELL, ELL * 1e200], ELL), r"source\[1\] cannot be aligned"),
        (lambda: iurs.procrustes(ELL + np.inf, ELL), "source holds infinity"),
        (lambda: iurs.procrustes(ELL, ELL * np.nan), "target has 0 landmarks that"),
        (lambda: iurs.procrustes(ring(8), ring(8)[::-1]), "nothing in common"),
        (lambda: iurs.procrustes(ELL, ELL, weights=[1] * 5), "weights has 5 entries"),
        (lambda: iurs.procrustes(ELL, ELL, weights=[-1] * 6), "weights holds -1"),
        (lambda: iurs.procrustes(ELL, ELL, weights=[0] * 6), "weights has 0 entries above"),
        (lambda: iurs.Pose(0), "scale is 0"),
        (lambda: iurs.Pose(1, np.nan), "angle is nan"),
        (lambda: iurs.Pose(1, 1, (0, 0, 0)), "angle is 1"),
        (lambda: iurs.Pose(rotation=[[1, 1], [0, 1]]), "rotation is"),
        (lambda: iurs.Pose(rotation=np.eye(3), translation=(1, 2)), "translation is"),
        (lambda: iurs.Pose.from_matrix(np.diag([1, 2, 1])), "keeps angles"),
        (lambda: iurs.Pose()(np.ones((4, 3))), "points has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_results_are_plain_data():
    found = pickle.loads(pickle.dumps(iurs.procrustes(ELL, 2 * ELL)))
    assert pickle.loads(pickle.dumps(found.pose)) == found.pose
    assert repr(found.pose) == "Pose(scale=2, angle=0, translation=(0, 0))"
    assert iurs.Pose()(np.empty((0, 2))).shape == (0, 2)
    assert iurs.procrustes(np.empty((0, 6, 2)), ELL).pose == []
