"""``place_landmarks``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import iurs
from reference.families import ELL, distances_to_polygon, equally_spaced, posed, ring, scrambled


def assert_compact_and_faithful(landmarks, true_outlines):
    """Beside equal spacing from the true start."""
    plain = np.array([equally_spaced(outline, landmarks.shape[1]) for outline in true_outlines])
    own, other = (iurs.PointDistributionModel(frame="unit").fit(s) for s in (landmarks, plain))
    assert own.total_variance_ < 0.8 * other.total_variance_
    angles = [[pose.angle for pose in iurs.procrustes(s, s[0]).pose] for s in (landmarks, plain)]
    assert np.cos(np.subtract(*angles)).min() > 0.97
    for polygon, outline in zip(landmarks, true_outlines):
        gaps = distances_to_polygon(equally_spaced(outline, 300), polygon)
        assert gaps.max() < 0.04 * np.hypot(*np.ptp(outline, axis=0))


def test_mouse_vertebrae(published, rng):
    outlines = posed(published["mouse_vertebrae/outlines.csv"]["points"], rng)
    landmarks = iurs.place_landmarks([scrambled(outline, rng) for outline in outlines], 40)
    assert_compact_and_faithful(landmarks, outlines)


def test_incisor_masks_some_of_them_upside_down(data):
    masks, outlines = [], []
    for number in range(1, 15):
        mask = np.asarray(Image.open(data / f"shapes/incisor_masks/{number:02}-0.png"))
        outline = np.loadtxt(data / f"shapes/incisor_masks/landmarks{number}-1.txt").reshape(-1, 2)
        masks.append(mask[::-1, ::-1] if number % 2 else mask)
        outlines.append(np.subtract(mask.shape[1::-1], 1) - outline if number % 2 else outline)
    assert_compact_and_faithful(iurs.place_landmarks(masks, 40), outlines)


def test_synthetic_bones(simd_level):
    masks, outlines = iurs.datasets.bones(20, random_state=0)
    assert_compact_and_faithful(iurs.place_landmarks(iter(masks), 40), outlines)


def test_start_direction_sampling_order_and_pose_do_not_matter(rng):
    outlines, pose = iurs.datasets.bones(12, random_state=1)[1], iurs.Pose(1e-3, 2, (7, 7))
    finer = np.stack([outlines, (2 * outlines + np.roll(outlines, -1, 1)) / 3], 2).reshape(
        12, -1, 2
    )
    others = [pose(scrambled(outline, rng))[:, None] for outline in finer[::-1]]
    found = pose.inverse()(iurs.place_landmarks(others, 30, n_jobs=3))[::-1]
    assert_allclose(found, iurs.place_landmarks(outlines, 30), atol=1e-6)
    assert max(distances_to_polygon(*pair).max() for pair in zip(found, outlines)) < 1e-6
    assert_array_equal(*(iurs.place_landmarks(outlines, 30, n_jobs=jobs) for jobs in (1, 3)))


def test_a_mask_gives_the_border_of_its_largest_region_in_x_and_y():
    mask = np.zeros((40, 80), np.float32)
    mask[:20, 30:70], mask[5:9, 40:50], mask[35, 3] = 0.2, 0, 1
    colour = np.dstack([0 * mask, mask, 0 * mask, 1 + 0 * mask])
    for landmarks in iurs.place_landmarks([mask, np.asfortranarray(mask > 0), colour], 50):
        assert_allclose([landmarks.min(0), landmarks.max(0)], [[29.5, -0.5], [69.5, 19.5]])


def test_circles_keep_equal_spacing(rng):
    for landmarks in iurs.place_landmarks(posed(np.array([ring(200)] * 4), rng), 16):
        gaps = np.hypot(*np.diff(landmarks, axis=0).T)
        assert_allclose(gaps, gaps.mean(), rtol=1e-2)


@pytest.mark.parametrize(
    ("outlines", "count", "message"),
    [
        ([], 9, "outlines is empty"),
        (ELL, 9, r"outlines\[0\] has shape \(2,\)"),
        ([ELL, ELL[:2]], 9, r"outlines\[1\]: the contour encloses nothing"),
        ([ELL[:0]], 9, "encloses nothing"),
        ([ELL * np.nan], 9, "NaN"),
        ([np.ones((9, 3))], 9, "has shape"),
        ([np.zeros((9, 9))], 9, "is blank"),
        ([np.ones((9, 9))], 9, "has no background"),
        ([1 + np.eye(9)], 9, "has no background"),
        ([ELL], 2, "n_landmarks is 2"),
        ([ELL], 10**15, "n_landmarks is 1000000000000000"),
    ],
)
def test_bad_input_is_named(outlines, count, message):
    with pytest.raises(ValueError, match=message):
        iurs.place_landmarks(outlines, count)
