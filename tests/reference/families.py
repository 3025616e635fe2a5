"""Synthetic families of shapes with known structure."""

import numpy as np

ELL = np.array([[0, 0], [4, 0], [4, 1], [1, 1], [1, 3], [0, 3.0]])


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def ring(n):
    angles = 2 * np.pi * np.arange(n) / n
    return np.c_[np.cos(angles), np.sin(angles)]


def posed(shapes, rng, scale=True):
    """Each shape in a random pose."""
    count, _, dim = shapes.shape
    rotations = np.linalg.qr(rng.normal(size=(count, dim, dim)))[0]
    rotations[rng.random(count) < 0.5, :, 1] *= -1
    rotations[:, :, 0] *= np.linalg.det(rotations)[:, None]
    sizes = rng.uniform(0.5, 2, (count, 1, 1)) if scale else 1
    return shapes @ rotations * sizes + rng.uniform(-9, 9, (count, 1, dim))


def cloud(count, landmarks, dim, seed=0, noise=0.01):
    """A random mean with five modes, in random poses."""
    rng = np.random.default_rng(seed)
    modes = rng.normal(size=(5, landmarks, dim)) * 0.06 / np.arange(1, 6)[:, None, None]
    shapes = rng.normal(size=(landmarks, dim)) + np.tensordot(rng.normal(size=(count, 5)), modes, 1)
    return posed(shapes + rng.normal(0, noise, shapes.shape), rng)


def strips(count, seed, noise=0.002):
    """A strip of length 2 that bends either way, by up to 120 degrees from end to end."""
    rng = np.random.default_rng(seed)
    curvature = rng.uniform(-1.05, 1.05, (count, 1))
    along = np.r_[np.linspace(-1, 1, 12), np.linspace(1, -1, 12)]
    radii = 1 / curvature + np.repeat([0.1, -0.1], 12)
    angles = curvature * along
    shapes = np.stack([radii * np.sin(angles), 1 / curvature - radii * np.cos(angles)], axis=2)
    return posed(shapes + rng.normal(0, noise, shapes.shape), rng)


ARM = np.r_[
    [[-3, -1], [-1.5, -1], [0, -1], [0, 0], [0, 1], [-1.5, 1], [-3, 1], [-3, 0]],  # the body
    [[1, 0.2], [2, 0], [1, -0.2]],  # the upper arm, about landmark 3
    [[3, 0.2], [4, 0], [3, -0.2]],  # the forearm, about landmark 9
]
SHOULDER = [(3, 7, range(8, 14))]
SHOULDER_AND_ELBOW = [(9, 3, [11, 12, 13]), (3, 7, [8, 9, 10])]


def arms(count, seed, elbow=0.0, swing=np.pi / 3, noise=0.003):
    """A body with an arm that swings at the shoulder and, by up to ``elbow``, at the elbow."""
    rng = np.random.default_rng(seed)
    shapes = np.repeat(ARM[None], count, axis=0)
    for shape in shapes:
        shape[11:] = (shape[11:] - ARM[9]) @ turn(rng.uniform(-elbow, elbow)) + ARM[9]
        shape[8:] = shape[8:] @ turn(rng.uniform(-swing, swing))
    return posed(shapes + rng.normal(0, noise, shapes.shape), rng)


def scrambled(contour, rng):
    """The closed contour from another start, and in either direction."""
    return np.roll(contour, rng.integers(len(contour)), axis=0)[:: rng.choice([-1, 1])]


def equally_spaced(contour, n):
    closed = np.r_[contour, contour[:1]]
    lengths = np.r_[0, np.hypot(*np.diff(closed, axis=0).T).cumsum()]
    places = np.linspace(0, lengths[-1], n, endpoint=False)
    return np.stack([np.interp(places, lengths, axis) for axis in closed.T], axis=1)


def distances_to_polygon(points, polygon):
    starts, sides = polygon, np.roll(polygon, -1, axis=0) - polygon
    offsets = points[:, None] - starts
    along = ((offsets * sides).sum(2) / np.maximum((sides**2).sum(1), 1e-300)).clip(0, 1)
    return np.linalg.norm(offsets - along[..., None] * sides, axis=2).min(axis=1)
