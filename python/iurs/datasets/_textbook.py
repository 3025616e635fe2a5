"""The textbook's line and mixture examples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._arguments import Floats, Seed, integer, number, seed

_MOST_POINTS = 10**8


class TrueLine(NamedTuple):
    """The line ``y = intercept + slope * x``, and the deviation of its points in y."""

    intercept: float
    slope: float
    noise: float


class TrueMixture(NamedTuple):
    """Weights ``(K,)``, means ``(K, d)`` and covariances ``(K, d, d)``."""

    weights: Floats
    means: Floats
    covariances: Floats


LINE = TrueLine(intercept=10.0, slope=0.3, noise=1.0)
MIXTURE_1D = TrueMixture(
    np.array([0.2, 0.5, 0.3]),
    np.array([[10.0], [20.0], [30.0]]),
    np.array([[[4.0]], [[25.0]], [[1.0]]]),
)
MIXTURE_2D = TrueMixture(
    np.array([0.5, 0.5]),
    np.array([[0.0, 0.0], [30.0, 10.0]]),
    np.array([[[104.0, 50.0], [50.0, 109.0]], [[25.0, 0.0], [0.0, 9.0]]]),
)


def line(inlier_ratio: float, n_points: int = 1000, random_state: Seed = None) -> Floats:
    """Points ``(n_points, 2)``: a share near ``LINE`` and the rest uniform on [0, 100]², shuffled.

    >>> iurs.datasets.line(0.5, random_state=0).shape
    (1000, 2)
    """
    if not 0 <= number(inlier_ratio, "inlier_ratio") <= 1:
        raise ValueError(f"inlier_ratio is {inlier_ratio}; give a share from 0 to 1")
    n_points = integer(n_points, "n_points", 1, _MOST_POINTS)
    generator = np.random.default_rng(seed(random_state))
    points = generator.uniform(0, 100, (n_points, 2))
    near = generator.permutation(n_points)[: round(inlier_ratio * n_points)]
    points[near, 1] = generator.normal(LINE.intercept + LINE.slope * points[near, 0], LINE.noise)
    return points


def mixture_1d(n_points: int = 1000, random_state: Seed = None) -> Floats:
    """Points ``(n_points, 1)`` from the three overlapping components of ``MIXTURE_1D``.

    >>> iurs.datasets.mixture_1d(random_state=0).shape
    (1000, 1)
    """
    return _sample(MIXTURE_1D, n_points, random_state)


def mixture_2d(n_points: int = 1000, random_state: Seed = None) -> Floats:
    """Points ``(n_points, 2)`` from the broad and the narrow component of ``MIXTURE_2D``.

    >>> iurs.datasets.mixture_2d(random_state=0).shape
    (1000, 2)
    """
    return _sample(MIXTURE_2D, n_points, random_state)


def _sample(mixture: TrueMixture, n_points: int, random_state: Seed) -> Floats:
    n_points = integer(n_points, "n_points", 1, _MOST_POINTS)
    generator = np.random.default_rng(seed(random_state))
    labels = generator.choice(len(mixture.weights), n_points, p=mixture.weights)
    noise = generator.standard_normal((n_points, mixture.means.shape[1]))
    spread: Floats = np.einsum("nij,nj->ni", np.linalg.cholesky(mixture.covariances)[labels], noise)
    return spread + mixture.means[labels]
