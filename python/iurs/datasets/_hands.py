"""Synthetic hands: a palm with five jointed digits, and a photograph of it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._arguments import Floats, Seed, integer, seed
from ._drawing import Points, blur, clouds, coverage, pairs, smooth

if TYPE_CHECKING:
    from numpy.typing import NDArray


class _Digit(NamedTuple):
    """Centimetres from the middle of the wrist, with y down. Angles are clockwise from upright."""

    knuckle: complex
    length: float
    half_width: float
    angle: float
    fan: float  # the turn when the hand spreads by one standard deviation


_DIGITS = (
    _Digit(-3.1 - 3.6j, 7.4, 1.12, -0.80, -0.09),
    _Digit(-2.65 - 9.3j, 9.3, 0.98, -0.20, -0.06),
    _Digit(-0.45 - 9.8j, 10.1, 1.0, 0.0, -0.005),
    _Digit(1.6 - 9.4j, 9.5, 0.94, 0.18, 0.05),
    _Digit(3.35 - 8.4j, 7.6, 0.85, 0.45, 0.115),
)
# The landmarks up one side of a digit: the share of its length, and of its half-width.
_ALONG = np.array([0.36, 0.56, 0.76, 0.945])
_ACROSS = np.array([1.0, 0.98, 0.88, 0.66])
_THUMB_SIDE = np.array([-2.85 + 1.0j, -3.05 - 0.7j, -4.25 - 2.6j])
_INDEX_SIDE = np.array([-3.8 - 7.3j, -3.85 - 9.8j])
_LITTLE_SIDE = np.array([4.45 - 7.6j, 4.3 - 4.4j, 3.3 - 0.9j, 3.0 + 1.0j])


def hand_shapes(n: int, random_state: Seed = None) -> Floats:
    """Open outlines ``(n, 57, 2)`` of hands: the landmarks of ``hands``, without the images.

    They run from the thumb's side of the wrist round each digit to the other side. Landmarks 7,
    18, 28, 38 and 48 are the fingertips.

    >>> iurs.datasets.hand_shapes(10, random_state=0).shape
    (10, 57, 2)
    """
    return pairs(_outlines(integer(n, "n", 1, 10**6), seed(random_state), 256))


def hands(
    n: int, random_state: Seed = None, *, size: int = 256
) -> tuple[NDArray[np.uint8], Floats]:
    """Colour images ``(n, size, size, 3)`` of hands on a table, and their landmarks ``(n, 57, 2)``.

    The hands differ in build, gesture, pose and skin, and the scenes in colour, light and noise.

    >>> images, shapes = iurs.datasets.hands(2, random_state=0)
    >>> images.shape, shapes.shape
    ((2, 256, 256, 3), (2, 57, 2))
    """
    size = integer(size, "size", 32, 8192)
    n = integer(n, "n", 1, 2**31 // size**2)
    root = seed(random_state)
    outlines = _outlines(n, root, size)
    generator = np.random.default_rng([root, 1])
    images = np.empty((n, size, size, 3), np.uint8)
    for image, outline in zip(images, outlines):
        image[...] = _photograph(outline, size, generator)
    return images, pairs(outlines)


def _outlines(n: int, root: int, size: int) -> Points:
    draws = np.random.default_rng(root).standard_normal((n, 40, 1)).clip(-2.3, 2.3)
    traits: Iterator[Floats] = iter(draws.transpose(1, 0, 2))  # each (n, 1)
    spread, lean, slenderness, reach = next(traits), next(traits), next(traits), next(traits)
    digits = []
    for digit in _DIGITS:
        is_thumb = digit is _DIGITS[0]
        angle = digit.angle + digit.fan * spread + 0.025 * lean
        angle += (0.08 if is_thumb else 0.014) * next(traits)
        length = digit.length * (1 + 0.03 * reach + 0.012 * next(traits))
        curl = -0.2 + 0.1 * next(traits) if is_thumb else -0.15 * digit.angle + 0.02 * next(traits)
        half_width = digit.half_width * (1 - 0.035 * slenderness)
        digits.append(digit.knuckle + _digit(angle, length, half_width, curl))

    # The skin at the root of the thumb follows the thumb.
    drift = digits[0][:, :1] - (-5.85 - 4.7j)
    parts = [_THUMB_SIDE + drift * [0, 0.1, 0.5], digits[0], _INDEX_SIDE + drift * [0.1, 0]]
    for left, right in pairwise(digits[1:]):
        root_of_gap = (left[:, -1:] + right[:, :1]) / 2
        towards_tips = (left[:, -2:-1] + right[:, 1:2]) / 2 - root_of_gap
        parts += [left, root_of_gap - 0.8 * towards_tips]
    hand = np.hstack([*parts, digits[-1], np.tile(_LITTLE_SIDE, (n, 1))])
    hand += 0.035 * next(traits) * hand.real

    scale = size / 29 * (1 + 0.04 * next(traits)) * np.exp(0.1j * next(traits))
    centre = size * (0.5 + 0.5j + 0.018 * (next(traits) + 1j * next(traits)))
    outlines: Points = centre + scale * (hand + 0.5 + 9.5j)
    return outlines


def _digit(angle: Floats, length: Floats, half_width: Floats, curl: Floats) -> Points:
    """Nine landmarks about the knuckle: up the left side, the tip, and down the right side."""
    along = np.r_[_ALONG, 1, _ALONG[::-1]]
    across = np.r_[-_ACROSS, 0, _ACROSS[::-1]]
    bend = np.exp(1j * curl * np.maximum(along - 0.5, 0))  # at the middle joint
    outline: Points = np.exp(1j * angle) * bend * (half_width * across - 1j * length * along)
    return outline


def _photograph(outline: Points, size: int, generator: np.random.Generator) -> NDArray[np.float32]:
    across_wrist = outline[-1] - outline[0]
    elbow = [outline[-1] + (0.3 + 4j) * across_wrist, outline[0] + (-0.3 + 4j) * across_wrist]
    inside = coverage(np.r_[smooth(outline, closed=False), elbow], size, size)

    # The blurred silhouette serves as the hand's height above the table.
    unit = size / 256
    height = 0.6 * blur(inside, 3 * unit) + blur(inside, 10 * unit)
    light_x, light_y = generator.normal([-0.5, -0.6], 0.35).tolist()
    slope_y, slope_x = np.gradient(height)
    shading = 0.55 + 0.27 * height - 2.2 * unit * (light_x * slope_x + light_y * slope_y)
    shading *= 1 + 0.025 * clouds(generator, 40, size)
    rows, columns = (np.arange(size) + round(6 * unit * light) for light in (light_y, light_x))
    shadow = height.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    table = (
        1 - 0.25 * shadow + 0.1 * clouds(generator, 4, size) + 0.05 * clouds(generator, 32, size)
    )

    tan = generator.uniform()
    skin_colour = (1 - tan) * np.array([245, 200, 175]) + tan * np.array([190, 130, 95])
    table_colour = generator.uniform([35, 55, 60], [75, 95, 115])
    layers = np.stack([inside * shading, (1 - inside) * table], axis=-1)
    image: NDArray[np.float32] = layers @ np.array([skin_colour, table_colour], np.float32)
    image += generator.uniform(2, 5) * generator.standard_normal((size, size, 1), np.float32)
    return np.clip(image, 0, 255)
