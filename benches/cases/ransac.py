"""RANSAC beside OpenCV, scikit-image, scikit-learn and NumPy."""

import math
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import least_squares
from skimage import measure, transform
from sklearn.linear_model import RANSACRegressor

import iurs
from harness import Case
from iurs import models

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference import scenes

SIZES = (100, 2000, 20_000)
THRESHOLD, CONFIDENCE, CAP, SEEDS = 2, 0.999, 10_000, range(3)


def problem(name, n, ratio=0.45):
    model, data, _ = scenes.scene(name, n, ratio, seed=n)
    order = np.random.default_rng(0).permutation(n)
    return model, tuple(a[order] for a in data) if isinstance(data, tuple) else data[order]


def scikit_image(kind, sample_size, data, seed):
    options = {"max_trials": CAP, "stop_probability": CONFIDENCE, "rng": seed}
    return measure.ransac(data, kind, sample_size, THRESHOLD, **options)


def numpy_loop(sample_size, distances, data, seed):
    """The textbook's loop, where ``distances(sample, data)`` fits and measures."""
    rng, best, done = np.random.default_rng(seed), 0, 0
    data = np.hstack(data) if isinstance(data, tuple) else data
    needed = CAP
    while done < needed:
        count = np.count_nonzero(
            distances(data[rng.integers(len(data), size=sample_size)], data) < 2
        )
        done += 1
        if count > best:
            best, needed = count, min(CAP, trials(count / len(data), sample_size))
    return best


def trials(ratio, sample_size):
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-(ratio**sample_size)))


def to_plane(sample, points):
    normal = scenes.unit(np.cross(*(sample[1:] - sample[0])))
    return abs(points @ normal - sample[0] @ normal)


def to_sphere(sample, points):
    *centre, rest = np.linalg.lstsq(np.c_[2 * sample, np.ones(4)], (sample**2).sum(1))[0]
    return abs(np.linalg.norm(points - centre, axis=1) - np.sqrt(rest + np.dot(centre, centre)))


def to_cylinder(sample, rows):
    (p, q), (n, m) = sample[:, :3], sample[:, 3:]
    radius = np.linalg.lstsq(np.c_[n, -m], q - p)[0][0]
    sideways = np.cross(rows[:, :3] - p - radius * n, scenes.unit(np.cross(n, m)))
    return abs(np.linalg.norm(sideways, axis=1) - abs(radius))


def to_shift(sample, rows):
    return np.hypot(*(rows[:, 2:] - rows[:, :2] - (sample[0, 2:] - sample[0, :2])).T)


def opencv_homography(data, _=None):
    return cv2.findHomography(*data, cv2.USAC_FAST, THRESHOLD, None, CAP, CONFIDENCE)


def opencv_essential(data, _):
    rays = (scenes.project(np.linalg.inv(k), x) for k, x in zip((scenes.K, scenes.K2), data))
    return cv2.findEssentialMat(*rays, np.eye(3), cv2.USAC_FAST, CONFIDENCE, THRESHOLD / 800, CAP)


def opencv_affine(function, method, data, _):
    return function(*data, None, method, THRESHOLD, CAP, CONFIDENCE)


PEERS = {
    "scikit-image": {
        "Line2": partial(scikit_image, measure.LineModelND, 2),
        "Line3": partial(scikit_image, measure.LineModelND, 2),
        "Circle": partial(scikit_image, measure.CircleModel, 3),
        "Rigid2": partial(scikit_image, transform.EuclideanTransform, 2),
        "Similarity3": partial(scikit_image, transform.SimilarityTransform, 3),
    },
    "scikit-learn": {
        "Linear4": lambda data, seed: RANSACRegressor(
            residual_threshold=THRESHOLD,
            max_trials=CAP,
            stop_probability=CONFIDENCE,
            random_state=seed,
        ).fit(*data),
    },
    "NumPy": {
        "Plane": partial(numpy_loop, 3, to_plane),
        "Sphere": partial(numpy_loop, 4, to_sphere),
        "Cylinder": partial(numpy_loop, 2, to_cylinder),
        "Translation2": partial(numpy_loop, 1, to_shift),
    },
    "OpenCV": {
        "Similarity2": partial(opencv_affine, cv2.estimateAffinePartial2D, cv2.RANSAC),
        "Affine2": partial(opencv_affine, cv2.estimateAffine2D, cv2.USAC_FAST),
        "Affine3": lambda data, _: cv2.estimateAffine3D(*data, None, None, THRESHOLD, CONFIDENCE),
        "Homography": opencv_homography,
        "Fundamental": lambda data, _: cv2.findFundamentalMat(
            *data, cv2.USAC_FAST, THRESHOLD, CONFIDENCE, CAP
        ),
        "Essential": opencv_essential,
        "AbsolutePose": lambda data, _: cv2.solvePnPRansac(
            *data,
            scenes.K2,
            None,
            None,
            None,
            False,
            CAP,
            THRESHOLD,
            CONFIDENCE,
            None,
            cv2.USAC_FAST,
        ),
    },
}


def searches(model, data, peer):
    own = partial(iurs.ransac, data, model, THRESHOLD, max_trials=CAP)
    return lambda: [own(random_state=s) for s in SEEDS], lambda: [peer(data, s) for s in SEEDS]


def built_in(name, peer, n):
    return searches(*problem(name, n), peer)


def ellipse(n):
    return searches(*problem("Ellipse", n, 0.9), partial(scikit_image, measure.EllipseModel, 5))


def through(sample):
    (x0, y0), (x1, y1) = sample.T.swapaxes(0, 1)
    slope = (y1 - y0) / (x1 - x0)
    return slope, y0 - slope * x0


def distance(points, line):
    return abs(points[:, 1] - line[0] * points[:, 0] - line[1])


class ScikitLine:
    @classmethod
    def from_estimate(cls, sample):
        self = cls()
        self.line = through(sample[:2])
        return self

    def residuals(self, points):
        return distance(points, self.line)


CUSTOM = {
    "inliers": models.Custom(2, through, inliers=lambda x, line: distance(x, line) < THRESHOLD),
    "residuals": models.Custom(2, through, residuals=distance),
    "vectorized": models.Custom(
        2,
        through,
        residuals=lambda x, lines: distance(x, np.expand_dims(lines, -1)),
        vectorized=True,
    ),
    "from_skimage": models.from_skimage(ScikitLine, 2),
}


def custom(model, n):
    points = iurs.datasets.line(0.15, n, random_state=n)
    return searches(model, points, partial(scikit_image, ScikitLine, 2))


def batch(count):
    problems = [problem("Homography", 500 + i)[1] for i in range(count)]
    own = partial(iurs.ransac_batch, problems, models.Homography(), THRESHOLD, random_state=0)
    return own, lambda: [*map(opencv_homography, problems)]


def long_search(n):
    return searches(*problem("Fundamental", n, 0.3), PEERS["OpenCV"]["Fundamental"])


def multi(n):
    parts = [problem("Homography", n // 3 + i, 0.8)[1] for i in range(3)]
    data = tuple(np.concatenate(side) for side in zip(*parts))

    def repeated():
        rest = data
        for _ in range(4):
            outliers = opencv_homography(rest)[1].ravel() == 0
            rest = tuple(side[outliers] for side in rest)

    own = partial(iurs.ransac_multi, data, models.Homography(), THRESHOLD, max_trials=CAP)
    return partial(own, random_state=0), repeated


def fit(n):
    model, points = problem("Circle", n, 1)

    def general():
        start = [*points.mean(0), points.std()]
        return least_squares(lambda c: np.hypot(*(points - c[:2]).T) - c[2], start, method="lm")

    return partial(model.fit, points), general


def residuals(n):
    model, data = problem("Homography", n, 1)
    matrix = model.fit(data)
    return partial(model.residuals, data, matrix), partial(scenes.residuals, model, data, matrix)


def cases():
    for library, peers in PEERS.items():
        for name, peer in peers.items():
            yield Case(name, SIZES, partial(built_in, name, peer), library)
    yield Case("Ellipse", (30, 100, 1000), ellipse, "scikit-image")
    for name, model in CUSTOM.items():
        yield Case(f"Custom, {name}", SIZES, partial(custom, model), "scikit-image")
    yield Case("long search", SIZES, long_search, "OpenCV")
    yield Case("ransac_batch", (10, 100, 1000), batch, "OpenCV")
    yield Case("ransac_multi", (300, 3000, 30_000), multi, "OpenCV")
    yield Case("fit", (100, 10_000, 100_000), fit, "SciPy")
    yield Case("residuals", (100, 10_000, 100_000), residuals, "NumPy")
