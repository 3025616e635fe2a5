"""The result of every fitter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._arguments import Floats
from .._shape import Pose
from ._options import Contour


class SearchStep(NamedTuple):
    """One round of a search, as ``history=True`` keeps it. All arrays are ``(N, 2)``.

    ``shape`` is where the landmarks stood, and ``proposals`` where the image would have them.
    Each was sought from ``shape - reach`` to ``shape + reach``; ``reach`` is None if the search
    does not follow lines.

    >>> step = iurs.SearchStep(np.zeros((3, 2)), np.ones((3, 2)), None)
    >>> (step.proposals - step.shape).shape
    (3, 2)
    """

    shape: Floats
    proposals: Floats
    reach: Floats | None


@dataclass(eq=False, repr=False)
class ShapeFit:
    """A shape found in an image. It can start the search in the next frame.

    Attributes
    ----------
    shape : (N, 2)
        The landmarks, as ``(x, y)``.
    pose
        From the frame of the model's mean to the image.
    parameters : (K,)
        The weights of the model's modes.
    n_iter, converged
        The rounds made, and whether the shape had come to rest.
    ok
        False if the image does not support the fit: it is blank, shows something else, or the
        search got lost.
    landmark_confidence : (N,)
        From 0 to 1; the higher, the smaller the error to expect.
    contours
        How the landmarks are chained.
    history
        A ``SearchStep`` for each round, if ``history=True`` was given.

    >>> images, shapes = iurs.datasets.hands(9, random_state=0)
    >>> pdm = iurs.PointDistributionModel().fit(shapes)
    >>> fit = iurs.fit_edges(pdm, np.zeros((400, 400)), shapes[0])
    >>> fit.ok, fit.confidence
    (False, 0.0)
    """

    __module__ = "iurs"

    shape: Floats
    pose: Pose
    parameters: Floats
    n_iter: int
    converged: bool
    ok: bool
    landmark_confidence: Floats
    contours: tuple[Contour, ...] = ()
    history: tuple[SearchStep, ...] = ()

    @property
    def confidence(self) -> float:
        """The mean of ``landmark_confidence``: sort many fits by it to see which to check."""
        return float(self.landmark_confidence.mean())

    def __repr__(self) -> str:
        return (
            f"ShapeFit({len(self.shape)} landmarks, ok={self.ok}, "
            f"confidence={self.confidence:.2f}, n_iter={self.n_iter}, converged={self.converged})"
        )

    @classmethod
    def _from_core(cls, raw: tuple[Any, ...], contours: tuple[Contour, ...]) -> ShapeFit:
        shape, pose, parameters, n_iter, converged, ok, confidence, steps = raw
        history = tuple(
            SearchStep(at, to, reach if len(reach) else None) for at, to, reach in steps
        )
        pose = Pose._from_parts(*pose)
        return cls(shape, pose, parameters, n_iter, converged, ok, confidence, contours, history)
