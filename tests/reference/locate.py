"""Plain twins of the image kernels, and the scenes that the searches are tested on."""

import numpy as np
from scipy.ndimage import gaussian_filter


def edge_map(image, sigma=1.0, threshold=0.4):
    channels = np.moveaxis(np.atleast_3d(image).astype(float), 2, 0)
    strength = np.max([np.hypot(*np.gradient(gaussian_filter(c, sigma))) for c in channels], axis=0)
    return np.where(strength > threshold * strength.max(), strength, 0)


def ellipse(seed):
    """A bright ellipse, and 24 landmarks on it."""
    generator = np.random.default_rng(seed)
    axes = generator.uniform([34, 20], [46, 30])
    y, x = np.mgrid[:160, :200]
    image = (((x - 100) / axes[0]) ** 2 + ((y - 80) / axes[1]) ** 2 < 1) * 0.6 + 0.2
    image = gaussian_filter(image, 1) + generator.normal(0, 0.02, image.shape)
    angles = 2 * np.pi * np.arange(24) / 24
    return image, np.c_[np.cos(angles), np.sin(angles)] * axes + [100, 80]


def error(shape, truth):
    """The mean distance, in percent of the true shape's diagonal."""
    return 100 * np.linalg.norm(shape - truth, axis=1).mean() / np.hypot(*np.ptp(truth, axis=0))


def displaced(shape, scale=1.0, angle=0.0, shift=(0, 0)):
    """The shape scaled and turned about its centre, and shifted."""
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (shape - shape.mean(0)) @ turn * scale + shape.mean(0) + shift
