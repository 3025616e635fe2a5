"""Gaussian mixtures."""

from ._gaussian_mixture import GaussianMixture
from ._selection import MixtureSelection

__all__ = ["GaussianMixture", "MixtureSelection"]
