"""Synthetic problems for every built-in RANSAC model, and NumPy twins of their residuals."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from iurs import models

K = np.array([[900.0, 2, 500], [0, 950, 380], [0, 0, 1]])
K2 = np.array([[700.0, 0, 480], [0, 690, 400], [0, 0, 1]])
NAMES = (
    *("Linear1", "Linear4", "Line2", "Line3", "Plane", "Circle", "Sphere", "Ellipse", "Cylinder"),
    *(f"{name}{dim}" for name in ("Translation", "Rigid", "Similarity", "Affine") for dim in "23"),
    *("Homography", "Fundamental", "Essential", "AbsolutePose"),
)


class Scene(NamedTuple):
    model: Any
    data: Any
    clean: Any
    """The inliers without their noise."""


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def project(matrix, points):
    mapped = np.c_[points, np.ones(len(points))] @ matrix.T
    return mapped[:, :-1] / mapped[:, -1:]


def rotation(rng, dim):
    turn = Rotation.random(random_state=rng) if dim == 3 else Rotation.from_euler("z", rng.normal())
    return turn.as_matrix()[:dim, :dim]


def exact(name, n, rng):
    """The model and the arrays of ``n`` rows that lie on a random instance, some 500 across."""
    kind, dim = name.rstrip("1234"), int(name[-1]) if name[-1].isdigit() else 3
    dim = 2 if kind in ("Circle", "Ellipse", "Homography") else dim
    box, centre = rng.uniform(-250, 250, (n, dim)), rng.uniform(300, 700, dim)
    if kind == "Linear":
        return models.Linear(), [box, box @ rng.normal(size=(dim, 1)) + 40]
    turn, round_ = rotation(rng, dim), unit(rng.normal(size=(n, dim)))
    if kind in ("Line", "Plane"):
        spanned = 1 if kind == "Line" else 2
        return getattr(models, kind)(), [box[:, :spanned] @ turn[:spanned] + centre]
    if kind in ("Circle", "Sphere", "Ellipse"):
        radii = [250, rng.uniform(60, 240)] if kind == "Ellipse" else 200
        return getattr(models, kind)(), [round_ * radii @ turn + centre]
    if kind == "Cylinder":
        normals = unit(round_[:, :2]) @ turn[:2]
        return models.Cylinder(), [100 * normals + box[:, :1] * turn[2] + centre, normals]
    if kind == "Homography":
        matrix = np.eye(3) + rng.normal(size=(3, 3)) * [[0.15, 0.15, 50]] * [[1], [1], [1e-3]]
        return models.Homography(), [box + centre, project(matrix, box)]
    if kind in ("Translation", "Rigid", "Similarity", "Affine"):
        linear = {"Translation": np.eye(dim), "Rigid": turn, "Similarity": 1.3 * turn}.get(kind)
        linear = turn * rng.uniform(0.6, 1.4, dim) if linear is None else linear
        return getattr(models, kind)(), [box, box @ linear + centre]
    world = box / 100 + [0, 0, 7]
    moved = Rotation.from_rotvec(rng.normal(0, 0.15, 3)).apply(world) + unit(rng.normal(size=3))
    first, second = (project(np.c_[k, [0, 0, 0]], x) for k, x in ((K, world), (K2, moved)))
    if kind == "AbsolutePose":
        return models.AbsolutePose(K2), [world @ turn + centre, second]
    return models.Fundamental() if kind == "Fundamental" else models.Essential(K, K2), [
        first,
        second,
    ]


def scene(name, n=300, ratio=0.6, noise=0.5, seed=0):
    """The first ``ratio * n`` rows are inliers; the others are uniform on a wider box."""
    rng = np.random.default_rng(seed)
    model, arrays = exact(name, n, rng)
    count = round(n * ratio)
    clean = [array[:count].copy() for array in arrays]
    noisy = arrays[0 if name == "Cylinder" else -1]
    noisy += rng.normal(0, noise, noisy.shape)
    noisy[count:] = rng.uniform(noisy.min(0) - 100, noisy.max(0) + 100, noisy[count:].shape)
    pack = tuple if len(arrays) == 2 else lambda arrays: arrays[0]
    return Scene(model, pack(arrays), pack(clean))


def residuals(model, data, fit):
    """The naive twin of ``model.residuals``."""
    norm = lambda vectors: np.linalg.norm(vectors, axis=-1)  # noqa: E731
    match model:
        case models.Linear():
            return abs(data[0] @ fit.coef + fit.intercept - data[1].ravel())
        case models.Line() | models.Cylinder():
            offsets = (data if isinstance(model, models.Line) else data[0]) - fit.point
            distances = norm(offsets - np.outer(offsets @ fit.direction, fit.direction))
            return abs(distances - getattr(fit, "radius", 0))
        case models.Plane():
            return abs(data @ fit.normal + fit.offset)
        case models.Circle() | models.Sphere():
            return abs(norm(data - fit.center) - fit.radius)
        case models.Ellipse():
            return ellipse_distances(data, fit)
        case models.AbsolutePose():
            return norm(project(model.K @ np.c_[fit.rotation, fit.translation], data[0]) - data[1])
        case models.Essential():
            return sampson(np.linalg.inv(model.K2).T @ fit.matrix @ np.linalg.inv(model.K1), *data)
        case models.Fundamental():
            return sampson(fit, *data)
    return norm(project(fit, data[0]) - data[1])


def sampson(matrix, first, second):
    first, second = (np.c_[x, np.ones(len(x))] for x in (first, second))
    gradient = np.c_[(first @ matrix.T)[:, :2], (second @ matrix)[:, :2]]
    return abs(np.einsum("ni,ij,nj->n", second, matrix, first)) / np.linalg.norm(gradient, axis=1)


def ellipse_distances(points, fit):
    """By a search along the curve on ever finer grids."""
    z = ((points - fit.center) @ [1, 1j] * np.exp(-1j * fit.angle))[:, None]
    best = np.zeros(z.shape)
    for span in np.pi * 0.02 ** np.arange(5):
        t = best + np.linspace(-span, span, 401)
        distances = abs(fit.axes[0] * np.cos(t) + 1j * fit.axes[1] * np.sin(t) - z)
        best = np.take_along_axis(t, distances.argmin(1)[:, None], 1)
    return distances.min(1)
