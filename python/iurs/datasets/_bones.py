"""Synthetic finger bones, which thicken and bend."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._arguments import Floats, Seed, integer, seed
from ._drawing import Points, coverage, pairs, smooth

if TYPE_CHECKING:
    from numpy.typing import NDArray

_HEIGHT, _WIDTH = 192, 128
# One side of a bone of length 1, from the hollow of its base to the notch of its head.
# fmt: off
_ALONG = np.array([.025, .015, .0, .02, .07, .13, .2, .28, .37, .46, .55, .64, .72, .79, .85, .9,
                   .945, .98, 1., .995, .985])
_ACROSS = np.array([.0, .07, .135, .185, .195, .17, .132, .105, .088, .08, .077, .078, .085, .1,
                    .125, .142, .142, .12, .08, .038, .0])
# fmt: on


def bones(n: int, random_state: Seed = None) -> tuple[NDArray[np.bool_], Floats]:
    """Masks ``(n, 192, 128)`` of finger bones, and the closed outline ``(n, 40, 2)`` of each.

    >>> masks, shapes = iurs.datasets.bones(3, random_state=0)
    >>> masks.shape, shapes.shape
    ((3, 192, 128), (3, 40, 2))
    """
    generator = np.random.default_rng(seed(random_state))
    outlines = np.array([_outline(generator) for _ in range(integer(n, "n", 1, 100_000))])
    masks = [coverage(smooth(outline, closed=True), _HEIGHT, _WIDTH) > 0.5 for outline in outlines]
    return np.array(masks), pairs(outlines)


def _outline(generator: np.random.Generator) -> Points:
    thickness, bend, waist, taper, size, turn, x, y = generator.standard_normal(8).clip(-2.5, 2.5)
    along = np.r_[_ALONG, _ALONG[-2:0:-1]] - 0.5
    across = np.r_[-_ACROSS, _ACROSS[-2:0:-1]]
    across *= 1 + 0.13 * thickness + 0.06 * waist * np.cos(2 * np.pi * along) + 0.06 * taper * along
    # The axis is an arc of unit length; the sinc keeps a straight bone free of 0 / 0.
    heading = 0.2 * bend * along
    axis = along * np.sinc(heading / (2 * np.pi)) * np.exp(0.5j * heading)
    bone = axis + 1j * across * np.exp(1j * heading)
    centre = complex(_WIDTH / 2 + 2 * x, _HEIGHT / 2 + 2 * y)
    outline: Points = centre - 1j * (145 + 6 * size) * np.exp(0.06j * turn) * bone
    return outline
