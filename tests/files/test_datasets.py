"""The synthetic data are what they claim to be."""

from itertools import pairwise

import numpy as np
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose, assert_array_equal

from iurs import datasets


def test_the_share_of_points_on_the_line():
    x, y = datasets.line(0.3, 20_000, random_state=0).T
    near = np.abs(y - datasets.LINE.intercept - datasets.LINE.slope * x) < 3
    assert near.mean() == pytest.approx(0.3 + 0.7 * 0.06, abs=0.005)


@pytest.mark.parametrize(
    ("sample", "truth"),
    [(datasets.mixture_1d, datasets.MIXTURE_1D), (datasets.mixture_2d, datasets.MIXTURE_2D)],
)
def test_mixtures_have_their_moments(sample, truth):
    points = sample(200_000, random_state=0)
    mean = truth.weights @ truth.means
    offsets = truth.means - mean
    spread = np.tensordot(
        truth.weights, truth.covariances + offsets[:, None] * offsets[..., None], 1
    )
    assert_allclose(points.mean(axis=0), mean, atol=0.15)
    assert_allclose(np.atleast_2d(np.cov(points.T)), spread, rtol=0.02)


def test_a_seed_gives_the_same_hands_with_and_without_images():
    images, shapes = datasets.hands(3, 5)
    assert_array_equal(shapes, datasets.hand_shapes(10, 5)[:3])
    assert_array_equal(images, datasets.hands(3, 5)[0])


def test_hands_stay_in_the_image_and_do_not_cross_themselves():
    shapes = datasets.hand_shapes(300, 0)
    assert 0 < shapes.min() < shapes.max() < 255
    for shape in shapes:
        fingers = [Path(shape[tip - 4 : tip + 5]) for tip in (7, 18, 28, 38, 48)]
        assert not any(a.intersects_path(b, filled=False) for a, b in pairwise(fingers))


@pytest.mark.parametrize("size", [128, 400])
def test_landmarks_lie_on_the_outline_of_the_skin(size):
    [image], [shape] = datasets.hands(1, 0, size=size)
    rows = int(shape[[0, -1], 1].min())
    skin = (image[..., 0] > image[..., 2])[:rows]
    inside = Path(shape).contains_points(np.argwhere(np.ones_like(skin))[:, ::-1])
    assert (skin.ravel() & inside).sum() / (skin.ravel() | inside).sum() > 0.88


def test_bones_fill_their_outlines():
    for mask, shape in zip(*datasets.bones(5, 0)):
        inside = Path(shape).contains_points(np.argwhere(np.ones_like(mask))[:, ::-1])
        assert (mask.ravel() != inside).sum() < 0.02 * mask.sum()


@pytest.mark.parametrize(
    "call",
    [
        lambda: datasets.line(1.5),
        lambda: datasets.line(0.5, 10**12),
        lambda: datasets.hands(10**9),
        lambda: datasets.hand_shapes(0),
        lambda: datasets.bones(-1),
    ],
)
def test_absurd_requests_are_refused(call):
    with pytest.raises(ValueError, match="; give"):
        call()
