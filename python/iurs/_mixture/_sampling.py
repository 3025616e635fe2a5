"""Random and quasi-random points of a mixture."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._core import mixture as core
from ._data import answer
from ._parameters import Parameters, has_matrices

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._arguments import Floats


def draw(
    parameters: Parameters, size: int, seed: int, n_jobs: int | None
) -> tuple[Floats, NDArray[np.int64]]:
    """Points grouped by component, and their components."""
    counts = np.random.default_rng(seed).multinomial(
        size, parameters.weights / parameters.weights.sum()
    )
    points = np.empty((size, parameters.means.shape[1]))
    core.draw(parameters, counts.tolist(), seed, points, n_jobs)
    return points, np.repeat(np.arange(len(counts)), counts)


def log_density_level(parameters: Parameters, mass: Floats, n_jobs: int | None) -> Floats:
    """The quantile of the log density over evenly spread points of each component."""
    count, dim = parameters.means.shape
    normal = _even_normal(max(1024, min(2**16 // count, 2**21 // (count * dim))), dim)
    components = zip(_factors(parameters), parameters.means)
    clouds = (_coloured(normal, factor, mean).T for factor, mean in components)
    levels = np.concatenate(
        [answer("log_densities", (it, None), parameters, n_jobs) for it in clouds]
    )
    order = np.argsort(levels)[::-1]
    shares = parameters.weights[order // normal.shape[1]] / normal.shape[1]
    return np.asarray(np.interp(mass, np.cumsum(shares) - shares / 2, levels[order]))


def _factors(parameters: Parameters) -> Floats:
    """For each component the Cholesky factor of its covariance, or the diagonal of that."""
    count, dim = parameters.means.shape
    if not has_matrices(parameters.covariance_type):
        return 1 / parameters.whiteners
    upper = np.linalg.inv(parameters.whiteners.reshape(-1, dim, dim).swapaxes(1, 2))
    return np.broadcast_to(upper.swapaxes(1, 2), (count, dim, dim))


def _coloured(normal: Floats, factor: Floats, mean: Floats) -> Floats:
    """Points of one component from standard normal ones, both with a point in each column."""
    points: Floats = factor @ normal if factor.size > len(mean) else factor.reshape(-1, 1) * normal
    points += mean[:, None]
    return points


def _even_normal(size: int, dim: int) -> Floats:
    """``(dim, size)`` standard normal points whose distances from 0 are evenly spread quantiles.

    The density of a component depends on that distance alone, so little chance is left.
    """
    directions = np.random.Generator(np.random.SFC64(0)).standard_normal((dim, size // 2))
    directions /= np.linalg.norm(directions, axis=0)
    directions = np.stack([directions, -directions], axis=2).reshape(dim, -1)
    # The distribution of the distance, by the midpoint rule.
    edges = np.linspace(max(0, dim**0.5 - 6), dim**0.5 + 6, 8193)
    middles = (edges[1:] + edges[:-1]) / 2
    log_density = (dim - 1) * np.log(middles) - middles**2 / 2
    below = np.r_[0, np.cumsum(np.exp(log_density - log_density.max()))]
    quantiles = (np.arange(directions.shape[1]) + 0.5) / directions.shape[1]
    return np.asarray(directions * np.interp(quantiles, below / below[-1], edges))
