"""Locating in one image, by both searches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import zoom
from skimage import data as photographs

import iurs
from reference.locate import displaced, ellipse, error


def test_rough_starts_reach_the_truth(simd_level, model, hands):
    generator, errors = np.random.default_rng(0), []
    for image, truth in zip(hands[0][20:], hands[1][20:]):
        scale, angle, *shift = generator.uniform([0.85, -0.25, -20, -20], [1.15, 0.25, 20, 20])
        start = displaced(iurs.procrustes(model.mean_, truth).aligned, scale, angle, shift)
        fit = model.locate(image, start)
        assert fit.ok and fit.converged
        errors.append(error(fit.shape, truth))
    assert np.mean(errors) < {"cascade": 0.5, "profile": 0.8}[model.search]


@pytest.mark.parametrize("search", ["profile", "cascade"])
def test_an_ellipse_is_found_from_every_scale(search):
    model = iurs.ActiveShapeModel(search, random_state=0).fit(*zip(*map(ellipse, range(20))))
    image, truth = ellipse(100)
    assert model.contours_ == (iurs.Contour(range(24), closed=True),)
    for scale in np.arange(0.7, 1.31, 0.1):
        fit = model.locate(image, displaced(truth, scale))
        assert np.linalg.norm(fit.shape - truth, axis=1).mean() < 0.5


def test_every_kind_of_start_works(model, image, truth, start):
    box = (*truth.min(0), *truth.max(0))
    pose = iurs.procrustes(model.mean_, start).pose
    for kind in (pose, box, start.tolist(), start[:, None], model.locate(image, start), None):
        assert error(model.locate(image, kind).shape, truth) < 1


def test_pose_and_parameters_describe_the_shape(model, image, start):
    fit = model.locate(image, start)
    described = fit.pose(model.mean_ + np.tensordot(fit.parameters, model.components_, 1))
    assert error(described, fit.shape) < 0.6 < error(fit.pose(model.mean_), fit.shape)


@pytest.mark.parametrize("factor", [0.45, 1, 2, 3])
def test_no_start_finds_the_object_at_any_place_and_size(model, image, truth, factor):
    resized = zoom(image, factor, order=1)
    moved = truth * (len(resized) - 1) / (len(image) - 1) + (10, 170)
    fit = model.locate(np.pad(resized, ((170, 30), (10, 250)), mode="edge"))
    assert fit.ok and error(fit.shape, moved) < 1


def test_a_turned_picture_needs_a_start_or_bounds_that_say_so(model, image, truth, start):
    def turn(shape):
        return np.c_[shape[:, 1], len(image) - 1 - shape[:, 0]]

    any_angle = iurs.PoseBounds(angle=(-np.pi, np.pi))
    for options in ({"start": turn(start)}, {"bounds": any_angle}):
        assert error(model.locate(np.rot90(image), **options).shape, turn(truth)) < 1


def test_an_object_cut_by_the_border_is_found(model, image, truth, start):
    width = int(np.quantile(truth[:, 0], 0.85))
    fit, shown = model.locate(image[:, :width], start), truth[:, 0] < width - 5
    assert fit.ok and error(fit.shape[shown], truth[shown]) < 1.5
    assert not fit.landmark_confidence[fit.shape[:, 0] > width].any()


def test_twenty_megapixels(model, image, truth, start):
    fit = model.locate(image.repeat(18, 0).repeat(18, 1), start * 18 + 8.5)
    assert fit.ok and error(fit.shape, truth * 18 + 8.5) < 1


FORMS = {
    "16 bits": lambda image: image.astype(np.uint16) * 257,
    "signed": lambda image: image.astype(np.int16) - 1024,
    "swapped": lambda image: image.astype(">u2"),
    "wide": lambda image: image.astype(np.int64) + 10**12,
    "single": lambda image: image.astype(np.float32) / 255,
    "tiny": lambda image: image * 1e-300,
    "huge": lambda image: image * 1e300,
    "colour": lambda image: np.dstack([image] * 3),
    "alpha": lambda image: np.dstack([image] * 3 + [image.T]),
    "grey and alpha": lambda image: np.dstack([image, image.T]),
    "broadcast": lambda image: np.broadcast_to(image[..., None], (*image.shape, 3)),
    "reversed colours": lambda image: np.dstack([image] * 3)[..., ::-1],
    "fortran": np.asfortranarray,
    "backwards": lambda image: image[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": lambda image: np.rec.fromarrays([image, image.astype("f8")])["f1"],
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_fit_is_free_of_dtype_range_and_layout(model, image, start, form):
    for begin in (start, None):
        fit, plain = model.locate(FORMS[form](image), begin), model.locate(image, begin)
        np.testing.assert_allclose(fit.shape, plain.shape, atol=0.01)


@given(x=st.integers(0, 300), y=st.integers(0, 300))
def test_the_fit_moves_with_the_picture(model, hands, x, y):
    image, truth = np.pad(hands[0][21], 120, mode="edge"), hands[1][21] + 120
    moved = model.locate(np.pad(image, ((y, 0), (x, 0))), np.add(truth, (x, y)))
    np.testing.assert_allclose(moved.shape - (x, y), model.locate(image, truth).shape, atol=0.01)


def test_with_no_support_the_start_comes_back_unmoved(model, image, start):
    blank = np.full_like(image, 7)
    for picture, begin in ((blank, start), (image, start + 1000), (image[:1], start)):
        fit = model.locate(picture, begin)
        assert np.array_equal(fit.shape, begin)
        assert (fit.ok, fit.converged, fit.n_iter, fit.confidence) == (False, False, 0, 0)
    assert not any(model.locate(picture).ok for picture in (blank, image[:1, :1], image[:3, :3]))


def test_other_pictures_are_not_ok(model, image, start):
    noise = np.random.default_rng(0).normal(size=image.shape)
    ramp = np.add.outer(*[np.arange(256.0)] * 2)
    good = model.locate(image, start)
    for picture in (noise, ramp, photographs.camera(), photographs.brick()):
        for fit in (model.locate(picture, start), model.locate(picture)):
            assert not fit.ok and 0 <= fit.confidence < 0.5 * good.confidence


def test_hidden_landmarks_get_less_confidence(model, image, truth):
    tip = truth[np.linalg.norm(truth - truth.mean(0), axis=1)[5:-5].argmax() + 5]
    covered = image.copy()
    covered[np.hypot(*(np.indices(image.shape).T - tip[::-1]).T) < 25] = np.median(image)
    hidden = np.linalg.norm(truth - tip, axis=1) < 15
    loss = model.locate(image, truth).landmark_confidence
    loss -= model.locate(covered, truth).landmark_confidence
    assert loss[hidden].mean() > loss[~hidden].mean() + 0.05


def test_bounds_bind_the_pose_and_choose_among_objects(model, image, truth, start):
    bounds = iurs.PoseBounds(x=(0, 100), y=(150, np.inf), scale=(0.5, 0.7), angle=(0.5, 0.6))
    for begin in (start, None):
        fit = model.locate(image, begin, bounds=bounds)
        found = (*fit.shape.mean(0), fit.pose.scale, fit.pose.angle)
        for value, (low, high) in zip(found, vars(bounds).values()):
            assert low - 1e-6 <= value <= high + 1e-6
    for left in (0, 256):
        fit = model.locate(np.hstack([image, image]), bounds=iurs.PoseBounds(x=(left, left + 256)))
        assert error(fit.shape - (left, 0), truth) < 1


def test_history_keeps_each_round(model, image, start):
    fit, plain = model.locate(image, start, history=True), model.locate(image, start)
    assert plain.history == () and np.array_equal(fit.shape, plain.shape)
    assert len(fit.history) == fit.n_iter
    assert error(fit.history[-1].shape, fit.shape) < error(fit.history[0].shape, fit.shape)
    assert (fit.history[0].reach is None) == (model.search == "cascade")


@given(shape=st.lists(st.floats(-1e4, 1e4), min_size=114, max_size=114))
def test_any_start_gives_a_finite_fit_or_a_clear_error(model, hands, shape):
    try:
        fit = model.locate(hands[0][0], np.reshape(shape, (57, 2)))
    except ValueError as refusal:
        assert str(refusal).startswith("start")
    else:
        assert np.isfinite([*fit.shape.flat, *fit.parameters, *fit.landmark_confidence]).all()


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (np.ones((5, 2)), r"start has shape \(5, 2\)"),
        (np.ones((57, 2)), "one point"),
        (np.full((57, 2), np.nan), "NaN"),
        (np.eye(57, 2) * 1e300, "beyond"),
        ((100, 100, 50, 50), "width and height"),
        (iurs.Pose(rotation=np.eye(3), translation=np.zeros(3)), "2-D pose"),
    ],
)
def test_bad_starts_are_named(model, image, start, message):
    with pytest.raises(ValueError, match=message):
        model.locate(image, start)


def test_bad_images_and_options_are_named(model, image, start):
    spoilt = image.astype(float)
    spoilt[131, 127] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.locate(spoilt, start)
    with pytest.raises(ValueError, match="crop or shrink"):
        model.locate(np.broadcast_to(np.uint8(0), (10**5, 10**5)))
    with pytest.raises(TypeError, match="read_image"):
        model.locate("hand.png")
    with pytest.raises(TypeError, match="PoseBounds"):
        model.locate(image, bounds=(0, 1))
    with pytest.raises(ValueError, match="low <= high"):
        iurs.PoseBounds(scale=(2, 1))
    with pytest.raises(ValueError, match=r"bounds\.scale"):
        model.locate(image, bounds=iurs.PoseBounds(scale=(-2, 0)))
    with pytest.raises(ValueError, match="not trained"):
        iurs.ActiveShapeModel().locate(image)
