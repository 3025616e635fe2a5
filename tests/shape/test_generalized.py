"""``generalized_procrustes``."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import iurs
from iurs import generalized_procrustes as align
from reference import shape as twin
from reference.families import ELL, cloud, posed, ring, strips

CONVENTIONS = [{}, {"projection": "orthogonal"}, {"projection": "none"}, {"scale": False}]


def test_distances_and_means_match_the_reference_values(published):
    for known in published.values():
        found = align(known["points"], frame="unit")
        rms = np.sqrt(np.mean(found.distances**2))
        assert rms == pytest.approx(known["rms_riemannian_to_full_mean"], rel=1e-6)
        if "full_mean_unit_size" in known:
            mean = known["full_mean_unit_size"]
            assert iurs.procrustes(found.mean, mean, scale=False).squared_error < 1e-12


@pytest.mark.parametrize("options", CONVENTIONS)
@pytest.mark.parametrize("size", [(7, 5, 2), (30, 21, 2), (19, 13, 3), (5, 210, 3)])
def test_it_matches_the_twin(simd_level, options, size, rng):
    shapes = cloud(*size, noise=0.05)
    for weights in (None, rng.uniform(0, 3, size[1])):
        found = align(shapes, weights=weights, **options)
        expected, mean = twin.generalized(shapes, weights, **options)
        assert_allclose(found.aligned, expected, atol=1e-8)
        assert_allclose(found.mean, mean, atol=1e-8)


def test_the_mean_is_the_leading_eigenvector_in_either_order(rng):
    shapes = posed(ELL + rng.normal(0, 0.4, (20, 6, 2)), rng)
    z = (shapes - shapes.mean(axis=1, keepdims=True)) @ [1, 1j]
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    leading = np.linalg.eigh(z.T @ z.conj())[1][:, -1]
    for order in (shapes, shapes[::-1]):
        assert (
            iurs.procrustes(align(order).mean, np.c_[leading.real, leading.imag]).squared_error
            < 1e-19
        )


@given(st.integers(0, 999), st.sampled_from([2, 3]), st.sampled_from([1e-100, 1e-3, 1e100]))
def test_the_unit_frame_is_free_of_order_poses_and_units(seed, dim, unit):
    rng, shapes = np.random.default_rng(seed), cloud(9, 11, dim, seed)
    order = rng.permutation(9)
    for weights in (None, "stability"):
        first = align(shapes, weights=weights, frame="unit")
        second = align(unit * posed(shapes, rng)[order], weights=weights, frame="unit")
        assert_allclose(second.aligned, first.aligned[order], atol=1e-8)
        assert_allclose([*first.mean.sum(axis=0), np.linalg.norm(first.mean) - 1], 0, atol=1e-12)


def test_map_coordinates_and_circles_keep_their_frame(rng):
    shapes = cloud(20, 30, 2)
    assert_allclose(align(shapes + 5e6).aligned - 5e6, align(shapes).aligned, atol=1e-7)
    first, second = (align(posed(ring(12)[None], rng), frame="unit").mean for _ in range(2))
    assert_allclose(first, second, atol=1e-7)


def test_stability_weights_follow_their_formula(simd_level):
    shapes = cloud(21, 19, 3)
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    unit = centred / np.linalg.norm(centred, axis=(1, 2), keepdims=True)
    variances = np.linalg.norm(unit[:, :, None] - unit[:, None], axis=3).var(axis=0, ddof=1)
    assert_allclose(align(shapes, weights="stability").weights, 1 / variances.sum(axis=1))


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("weights", [None, "stability"])
def test_copies_of_one_shape_coincide_although_each_has_gaps(dim, weights, rng):
    shapes = posed(np.repeat(rng.normal(size=(1, 12, dim)), 12, axis=0), rng)
    gaps = np.eye(12, dtype=bool) | (rng.random((12, 12)) < 0.2)
    shapes[gaps] = np.nan
    found = align(shapes, weights=weights)
    assert_allclose(found.aligned, np.where(gaps[..., None], np.nan, found.mean), atol=1e-8)
    assert found.distances.max() < 1e-8


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("odd", [[0], [4, 7], list(range(1, 20, 2))])
def test_mirrored_specimens_are_named(dim, odd):
    shapes = cloud(20, 12, dim)
    shapes[odd, :, 0] *= -1
    with pytest.warns(iurs.DataWarning, match=rf"^shapes\[{odd[0]}\].*mirror"):
        assert align(shapes).mirrored == odd


def test_shapes_that_are_nearly_their_own_mirror_images_give_no_warning():
    lines = strips(60, 0)
    assert align((lines[:, :12] + lines[:, :11:-1]) / 2).mirrored == []
    assert align(np.pad(cloud(20, 9, 2), [(0, 0), (0, 0), (0, 1)])).mirrored == []


@pytest.mark.parametrize("count", [5, 10, 30])
def test_a_few_lines_that_bend_both_ways_give_no_warning(count):
    for seed in range(10):
        bends = np.random.default_rng(seed).normal(0, 0.5, (count, 1))
        lines = (np.exp(1j * bends * np.linspace(-1, 1, 10)) - 1) / (1j * bends)
        assert align(np.stack([lines.real, lines.imag], axis=2)).mirrored == []


def test_noise_on_collinear_weighted_landmarks_gives_no_warning(rng):
    for _ in range(50):
        shapes = rng.normal([[0, 0], [1, 0], [2, 0], [3, 3]], 0.01, (40, 4, 2))
        assert align(shapes, weights=[1, 1, 1, 0]).mirrored == []


def test_rigid_distances_are_in_the_units_of_the_data_whatever_the_weights_sum_to(rng):
    shapes, weights = cloud(9, 12, 2), rng.uniform(0, 30, 12)
    found = align(shapes, weights=weights, scale=False)
    squares = ((found.aligned - found.mean) ** 2).sum(axis=2)
    assert_allclose(found.distances**2, squares @ weights / weights.mean())


def test_every_layout_and_thread_count_gives_the_same_bits():
    shapes = np.round(100 * cloud(900, 60, 3))
    expected = align(shapes, n_jobs=1).aligned
    packed = np.zeros(shapes.shape, [("pad", "u1"), ("value", "f8")])
    packed["value"] = shapes
    frozen = shapes.copy()
    frozen.flags.writeable = False
    layouts = [np.asfortranarray(shapes), packed["value"], frozen, shapes[:, :, None]]
    for other in [*layouts, shapes.astype(">f4"), shapes.astype(np.int16), list(shapes)]:
        assert_array_equal(align(other, n_jobs=3).aligned, expected)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        (ELL, {}, "give a set"),
        (np.empty((0, 6, 2)), {}, "shapes is empty"),
        ([ELL, ELL[:5]], {}, "rectangular"),
        ([ELL, ELL * 0], {}, r"shapes\[1\] cannot be aligned"),
        ([ELL, ELL * np.nan], {}, r"shapes\[1\] has 0 landmarks"),
        ([ELL, np.r_[ELL[:5], [[np.inf, 0]]]], {"weights": [1] * 5 + [0]}, "infinity"),
        ([np.r_[ELL, [[np.nan, 0]]]] * 2, {}, "landmark 6 is missing in every shape"),
        ([ELL, ELL], {"projection": "full"}, "projection is 'full'"),
        ([ELL, ELL], {"frame": 0}, "frame is 0"),
        ([ELL, ELL], {"weights": "equal"}, "weights is 'equal'"),
    ],
)
def test_bad_input_is_named(shapes, options, message):
    with pytest.raises(ValueError, match=message):
        align(shapes, **options)
