"""The edge map beside OpenCV, and the learned searches beside dlib's shape predictor.

dlib gets the 15 stages of 300 trees that suit small sets best. To be accurate it also needs about
6,000 training starts and ten seconds; it gets 600 here, or ten an image, which favours its time.
"""

from functools import cache, partial

import numpy as np

import iurs
from harness import Case


def edge_map(side):
    import cv2

    image = np.random.default_rng(0).integers(0, 256, (side, side, 3), dtype=np.uint8)

    def opencv():
        smooth = cv2.GaussianBlur(image.astype(np.float32), (9, 9), 1)
        slopes = (cv2.Sobel(smooth, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
        red, green, blue = cv2.split(cv2.magnitude(*slopes))
        strength = cv2.max(cv2.max(red, green), blue)
        return cv2.threshold(strength, 0.4 * strength.max(), 0, cv2.THRESH_TOZERO)

    return lambda: iurs.edge_map(image), opencv


@cache
def hands(count, size=256):
    images, shapes = iurs.datasets.hands(count, random_state=size, size=size)
    return [np.ascontiguousarray(image[..., 1]) for image in images], shapes


def rectangle(shape):
    import dlib

    return dlib.rectangle(*map(round, shape.min(0)), *map(round, shape.max(0)))


def train_dlib(images, shapes, starts):
    import dlib

    options = dlib.shape_predictor_training_options()
    options.tree_depth, options.cascade_depth, options.num_trees_per_cascade_level = 2, 15, 300
    options.oversampling_amount = max(1, starts // len(images))
    objects = [
        [dlib.full_object_detection(rectangle(s), [dlib.point(*map(round, p)) for p in s])]
        for s in shapes
    ]
    return dlib.train_shape_predictor(images, objects, options)


def fit(search, count):
    images, shapes = hands(count)
    model = iurs.ActiveShapeModel(search, random_state=0)
    return lambda: model.fit(images, shapes), lambda: train_dlib(
        images, shapes, max(600, 10 * count)
    )


@cache
def trained(search):
    """dlib's time to locate depends on its trees alone, so few starts train it here."""
    if search == "dlib":
        return train_dlib(*hands(20), starts=100)
    return iurs.ActiveShapeModel(search, random_state=0).fit(*hands(20))


def locate(search, size):
    model, peer, ((image,), (shape,)) = trained(search), trained("dlib"), hands(1, size)
    start = iurs.procrustes(model.mean_, shape).aligned + size / 40
    return lambda: model.locate(image, start), lambda: peer(image, rectangle(start))


def locate_many(count):
    model, peer = trained("cascade"), trained("dlib")
    images, starts = (list(part) * (count // 10) for part in hands(10, 300))
    return (
        lambda: model.locate_many(images, starts),
        lambda: [peer(image, rectangle(start)) for image, start in zip(images, starts)],
    )


def locate_anywhere(size):
    import cv2

    model, ((image,), _) = trained("cascade"), hands(1, 257)
    scene = np.pad(image, (size - 257, 0), mode="edge")
    templates = [cv2.resize(hands(20)[0][0], None, fx=scale, fy=scale) for scale in (0.8, 0.9, 1)]
    return (
        lambda: model.locate(scene),
        lambda: [cv2.matchTemplate(scene, each, cv2.TM_CCOEFF_NORMED) for each in templates],
    )


def cases():
    yield Case("edge_map", (100, 700, 2200), edge_map, "OpenCV")
    for search in ("cascade", "profile"):
        yield Case(f"ActiveShapeModel.fit, {search}", (5, 20, 200), partial(fit, search), "dlib")
        yield Case(f"locate, {search}", (128, 512, 1600), partial(locate, search), "dlib")
    yield Case("locate_many", (10, 300, 3000), locate_many, "dlib")
    yield Case("locate, no start", (300, 640, 2000), locate_anywhere, "OpenCV matchTemplate")
