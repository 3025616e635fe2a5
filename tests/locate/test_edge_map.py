import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iurs
from reference import locate as reference


def noise(*shape):
    return np.random.default_rng(0).integers(0, 120, shape, dtype=np.uint8)


@pytest.mark.parametrize("shape", [(2, 2), (37, 71), (300, 130), (150, 65, 3)])
@pytest.mark.parametrize("sigma", [0, 1, 2.5])
def test_equals_its_twin(simd_level, shape, sigma):
    image = noise(*shape)
    expected = reference.edge_map(image, sigma, 0)
    np.testing.assert_allclose(iurs.edge_map(image, sigma, 0), expected, atol=1e-4)


@given(st.integers(2, 200), st.integers(2, 70), st.floats(0.2, 6), st.floats(0, 1))
def test_keeps_exactly_what_is_above_the_threshold(height, width, sigma, threshold):
    image = noise(height, width)
    every, kept = iurs.edge_map(image, sigma, 0), iurs.edge_map(image, sigma, threshold)
    np.testing.assert_allclose(every, reference.edge_map(image, sigma, 0), atol=1e-4)
    assert np.array_equal(kept, np.where(every > np.float32(threshold) * every.max(), every, 0))


@pytest.mark.parametrize("dtype", ["i1", "u2", ">u2", "i2", "i4", "u8", "f2", "f4", "f8", "g"])
def test_every_dtype_and_layout_gives_the_same_map(dtype):
    image = noise(40, 50, 3)
    expected, typed = iurs.edge_map(image, threshold=0), image.astype(dtype)
    with_alpha = np.dstack([typed, typed[::-1, :, 0]])
    for other in (typed, np.asfortranarray(typed), typed[..., ::-1], with_alpha):
        np.testing.assert_allclose(iurs.edge_map(other, threshold=0), expected, atol=1e-4)


@pytest.mark.parametrize(("unit", "offset"), [(1e-300, 0), (1e300, 0), (1, 1e12)])
def test_the_map_is_in_the_images_unit(unit, offset):
    image = noise(40, 50)
    found = iurs.edge_map(image * float(unit) + offset, threshold=0) / unit
    np.testing.assert_allclose(found, iurs.edge_map(image, threshold=0), atol=1e-4)


def test_a_small_spot_on_a_large_plain_is_found():
    y, x = np.mgrid[:600, :600]
    spot = np.exp(-((x - 312.0) ** 2 + (y - 312.0) ** 2) / 4)
    np.testing.assert_allclose(iurs.edge_map(spot), reference.edge_map(spot), atol=1e-6)


def test_threads_do_not_change_a_bit():
    image = noise(900, 700, 3)
    assert np.array_equal(iurs.edge_map(image, n_jobs=1), iurs.edge_map(image, n_jobs=3))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (20, 20)])
def test_a_blank_image_has_no_edges(shape):
    assert not iurs.edge_map(np.full(shape, 0.1)).any()


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((0, 5)), {}, "0 x 5 pixels"),
        (np.zeros(5), {}, "image has shape"),
        (np.zeros((3, 20, 20)), {}, "channels last"),
        (np.where(np.eye(99)[::-1] * np.eye(99), np.nan, 1), {}, "NaN"),
        (np.diag([1, 2, np.inf]), {}, "infinity"),
        (np.eye(5), {"sigma": 1e9}, "sigma"),
        (np.eye(5), {"sigma": np.nan}, "sigma"),
        (np.eye(5), {"threshold": 40}, "threshold"),
    ],
)
def test_bad_input_is_named(image, options, message):
    with pytest.raises(ValueError, match=message):
        iurs.edge_map(image, **options)
