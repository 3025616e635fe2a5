"""Training, saving, and the accuracy on real photographs."""

import copy
import json
import pickle
import weakref

import numpy as np
import pytest
from scipy.ndimage import zoom

import iurs
from reference.locate import displaced, error

pytestmark = pytest.mark.parametrize("search", ["profile", "cascade"])


def train(search, images, shapes, **options):
    return iurs.ActiveShapeModel(search, random_state=0, **options).fit(images, shapes)


def test_threads_saving_and_pickling_keep_every_bit(search, hands, image, tmp_path):
    first, second = (train(search, hands[0][:8], hands[1][:8], n_jobs=n) for n in (1, 3))
    first.save(tmp_path / "first")
    second.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert (tmp_path / "first").stat().st_size < 3e6
    expected = pickle.dumps(first.locate(image))
    restored = iurs.load(tmp_path / "first"), pickle.loads(pickle.dumps(first)), copy.copy(second)
    for model in restored:
        assert (model.search, model.contours_) == (search, first.contours_)
        assert pickle.dumps(model.locate(image)) == expected


def test_images_of_mixed_sizes_and_types_are_taken_one_by_one(search, hands, image, truth):
    factors, alive = [1, 2, 0.5, 3] * 3, []

    def images():
        for picture, factor in zip(hands[0], factors):
            assert sum(reference() is not None for reference in alive) <= 2
            resized = zoom(picture, factor, order=1, output=float if factor > 1 else np.uint8)
            alive.append(weakref.ref(resized))
            yield resized

    shapes = [shape * (256 * factor - 1) / 255 for shape, factor in zip(hands[1], factors)]
    assert error(train(search, images(), shapes).locate(image).shape, truth) < 1


def test_missing_landmarks_are_left_out(search, hands, image, truth):
    shapes = hands[1][:20].copy()
    shapes[np.random.default_rng(0).random(shapes.shape[:2]) < 0.1] = np.nan
    assert error(train(search, hands[0][:20], shapes).locate(image).shape, truth) < 1


def test_one_image_is_enough_to_find_itself(search, image, truth):
    fit = train(search, [image], [truth]).locate(image, displaced(truth, 1.05, 0.05, (5, 5)))
    assert fit.ok and fit.parameters.shape == (0,) and error(fit.shape, truth) < 0.5


def test_three_landmarks_on_no_contour(search, hands, image, truth):
    chosen = [6, 28, 50]
    model = train(search, hands[0][:20], hands[1][:20, chosen], contours=[])
    assert error(model.locate(image, truth[chosen] + 4).shape, truth[chosen]) < 2


def test_drawings_with_no_noise_at_all(search):
    masks, shapes = iurs.datasets.bones(25, random_state=0)
    fits = train(search, masks[:20], shapes[:20]).locate_many(masks[20:])
    assert all(fit.ok and error(fit.shape, shape) < 1 for fit, shape in zip(fits, shapes[20:]))


def test_objects_that_lie_at_any_angle(search, hands):
    def turned(index):
        image, shape = hands[0][index], hands[1][index]
        for _ in range(index % 4):
            image, shape = np.rot90(image), np.c_[shape[:, 1], 255 - shape[:, 0]]
        return image, shape

    model = train(search, *zip(*map(turned, range(20))))
    for image, truth in map(turned, range(20, 24)):
        assert error(model.locate(image).shape, truth) < 1


def test_tiny_objects(search, hands):
    images = hands[0].reshape(-1, 32, 8, 32, 8).mean(axis=(2, 4))
    shapes = (hands[1] - 3.5) / 8
    fits = train(search, images[:20], shapes[:20]).locate_many(images[20:], shapes[20:] + 1)
    assert np.median([np.abs(fit.shape - s).mean() for fit, s in zip(fits, shapes[20:])]) < 0.5


def test_bad_training_sets_are_named(search, hands):
    images, shapes = hands[0][:3], hands[1][:3]
    for some_images, some_shapes, message in [
        (images[:2], shapes, "2 images for 3 shapes"),
        (iter(images[:2]), shapes, "2 images for 3 shapes"),
        (iter(images), shapes[:2], "more entries"),
        ([], np.zeros((0, 57, 2)), "shapes has shape"),
        (images, shapes[:, :2], "3 or more landmarks"),
        (images, shapes / 256, r"shapes\[0\] is .* pixels across"),
        (images, shapes * 1e20, r"shapes\[0\] is .* pixels across"),
        (images, shapes + np.inf, "infinit"),
        (images, shapes + 900, r"images\[0\].*beside"),
        ([*images[:2], images[2] * 0], shapes, r"images\[2\].*blank"),
        ([*images[:2], images[2] * np.nan], shapes, r"images\[2\].*NaN"),
        (images[0], shapes, "one image"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(search, some_images, some_shapes)
    with pytest.raises(ValueError, match="landmark 57"):
        train(search, images, shapes, contours=[iurs.Contour([0, 57])])


@pytest.mark.parametrize(("name", "limits"), [("hands", (1.4, 0.95)), ("wings", (0.6, 0.45))])
def test_real_photographs_with_no_start(search, data, name, limits):
    record = json.loads((data / "images" / name / "landmarks.json").read_text())
    files = sorted(record["points"])
    images = [iurs.io.read_image(data / "images" / name / file) for file in files]
    shapes = np.array([record["points"][file] for file in files])
    contours = [iurs.Contour(chain["indices"], chain["closed"]) for chain in record["contours"]]
    fits = train(search, images[:30], shapes[:30], contours=contours).locate_many(images[30:])
    errors = [error(fit.shape, truth) for fit, truth in zip(fits, shapes[30:])]
    assert np.median(errors) < limits[search == "cascade"]
    assert np.mean([fit.ok for fit in fits]) >= 0.9
