"""Faulty pixels, colours, wrong annotations, wrong objects and round ones."""

import numpy as np
import pytest
from skimage import data as photographs
from skimage.draw import polygon2mask

import iurs
from reference.locate import displaced, error

both_searches = pytest.mark.parametrize("search", ["profile", "cascade"])


def train(search, images, shapes):
    return iurs.ActiveShapeModel(search, random_state=0).fit(images, shapes)


def box(shape):
    return (*shape.min(0), *shape.max(0))


@pytest.mark.parametrize("angle", [(-np.inf, np.inf), (-np.inf, 0.5), (1, np.inf), (-2, -1)])
def test_bounds_on_the_angle_widen_the_search_from_a_box_or_none(model, image, truth, angle):
    turned = np.c_[truth[:, 1], len(image) - 1 - truth[:, 0]]
    for start in (None, box(turned)):
        fit = model.locate(np.rot90(image), start, bounds=iurs.PoseBounds(angle=angle))
        assert fit.ok and error(fit.shape, turned) < 1


def test_one_start_for_many_images_is_named(model, image, truth):
    for start in (box(truth), truth):
        with pytest.raises(ValueError, match="one start for each image"):
            model.locate_many([image] * 4, start)


@both_searches
def test_landmarks_that_miss_the_objects_are_warned_of(search, hands, image):
    with pytest.warns(iurs.DataWarning, match="do not look alike"):
        model = train(search, hands[0][:20], hands[1][:20] / 2)
    noise = np.random.default_rng(0).normal(size=(5, 256, 256))
    assert not any(fit.ok for fit in model.locate_many([image, *noise]))


@pytest.mark.parametrize(
    ("dtype", "offset", "value", "where"),
    [
        ("f4", 0, -9999, np.s_[:3]),
        ("f4", 0, np.finfo("f4").min, np.s_[:, :8]),
        ("u2", 30000, 0, np.s_[:10]),
        ("i2", 0, -32768, np.s_[:, -10:]),
        ("u2", 0, 65535, np.random.default_rng(0).random((256, 256)) < 0.001),
    ],
)
def test_padding_and_hot_pixels_spoil_nothing(model, image, truth, dtype, offset, value, where):
    spoilt = image.astype(dtype) + offset
    spoilt[where] = value
    for picture in (spoilt, np.dstack([spoilt] * 3)):
        for start in (None, box(truth)):
            fit = model.locate(picture, start)
            assert fit.ok and error(fit.shape, truth) < 0.6


@both_searches
def test_an_object_that_differs_in_hue_alone(search, hands, tmp_path):
    shapes, generator = hands[1][:16], np.random.default_rng(0)
    masks = np.array([polygon2mask((256, 256), shape[:, ::-1]) for shape in shapes])
    images = np.where(masks[..., None], (200, 60, 60), (60, 60, 200))
    images = images + generator.normal(0, 2, images.shape)
    train(search, iter(images[:15]), shapes[:15]).save(tmp_path / "model")
    model = iurs.load(tmp_path / "model")
    backwards = images[15, ..., ::-1].copy()[..., ::-1]
    for picture in (images[15], backwards, np.dstack([images[15], masks[0]])):
        fit = model.locate(picture)
        assert fit.ok and error(fit.shape, shapes[15]) < 1
    with pytest.raises(ValueError, match=r"image is grey.*give colour"):
        model.locate(images[15, ..., 0])


def test_a_colour_model_takes_grey_images_if_brightness_shows_the_object():
    images, shapes = iurs.datasets.hands(16, random_state=1)
    fit = train("profile", images[:15], shapes[:15]).locate(images[15].mean(axis=2))
    assert fit.ok and error(fit.shape, shapes[15]) < 1


def test_the_other_hand_is_not_ok(model, hands):
    assert not any(fit.ok for fit in model.locate_many(hands[0][20:, :, ::-1]))


def ring(seed):
    """A noisy, slightly oval ring, with 20 landmarks on each of its rims."""
    generator = np.random.default_rng(seed)
    radii, wall = generator.uniform(20, 24, 2), generator.uniform(1.3, 1.5)
    y, x = np.mgrid[:128, :128] - 64.0
    distance = np.hypot(x / radii[0], y / radii[1])
    image = np.tanh(12 * (1 - distance)) - 0.5 * np.tanh(12 * (wall - distance))
    angles = np.arange(20) * np.pi / 10
    rim = np.c_[np.cos(angles), np.sin(angles)] * radii
    return image + generator.normal(0, 0.1, image.shape), np.r_[rim, wall * rim] + 64


@pytest.fixture(scope="module", params=["profile", "cascade"])
def ring_model(request):
    contours = [iurs.Contour(range(first, first + 20), closed=True) for first in (0, 20)]
    model = iurs.ActiveShapeModel(request.param, contours=contours, random_state=0)
    return model.fit(*zip(*map(ring, range(12))))


def test_a_round_object_does_not_drift_in_tracking(ring_model):
    image, truth = ring(100)
    first = fit = ring_model.locate(image, truth)
    for noise in np.random.default_rng(0).normal(0, 0.05, (60, *image.shape)):
        fit = ring_model.locate(image + noise, fit)
    assert fit.ok and abs(fit.pose.angle - first.pose.angle) < 0.01
    assert error(fit.shape, truth) < 1.5


@pytest.mark.parametrize("angle", [-0.3, 0.15, 0.3, 0.5])
def test_a_round_object_keeps_the_angle_of_its_start(ring_model, angle):
    image, truth = ring(101)
    start = displaced(truth, 1, angle)
    found = ring_model.locate(image, start).shape
    assert abs(iurs.procrustes(start, found).pose.angle) < 0.02


def test_a_round_object_is_not_seen_in_other_photographs(ring_model):
    names = "astronaut", "chelsea", "camera", "brick", "rocket"
    assert not any(ring_model.locate(getattr(photographs, name)()).ok for name in names)
