"""What RANSAC returns and raises."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

P = TypeVar("P")


@dataclass(eq=False, repr=False, slots=True)
class RansacResult(Generic[P]):
    """The best model of a search.

    ``inliers`` is ``(N,)`` and true where the residual under ``parameters`` is at most the
    threshold. ``confidence`` is the chance that a sample of such inliers was drawn, and
    ``converged`` says whether that reached the confidence asked for.

    >>> result = iurs.ransac(iurs.datasets.line(0.5, random_state=0), iurs.models.Line(), 3)
    >>> result.converged, result.inliers.shape
    (True, (1000,))
    """

    parameters: P
    inliers: NDArray[np.bool_]
    n_inliers: int
    n_trials: int
    confidence: float
    converged: bool

    def __repr__(self) -> str:
        return (
            f"RansacResult({self.n_inliers} of {len(self.inliers)} inliers, "
            f"n_trials={self.n_trials}, confidence={self.confidence:.4g})"
        )


@dataclass(eq=False, repr=False, slots=True)
class Structures(Generic[P]):
    """Several models in one data set.

    ``models`` holds their parameters, with the most rows first. ``labels`` is ``(N,)``: each row's
    index into ``models``, or -1 for an outlier. ``converged`` says whether the search for each
    reached its confidence.

    >>> points = iurs.datasets.line(0.5, random_state=0)
    >>> len(iurs.ransac_multi(points, iurs.models.Line(), 3, random_state=0).models)
    1
    """

    models: list[P]
    labels: NDArray[np.intp]
    converged: bool

    def __repr__(self) -> str:
        outliers, *sizes = np.bincount(self.labels + 1, minlength=1).tolist()
        return f"Structures({len(sizes)} models with {sizes} rows, {outliers} outliers)"


class NoModelError(ValueError):
    """The data cannot fix a model, or the best one has too little support.

    ``best`` is the best attempt as a `RansacResult`, or None if there was none.

    >>> try:
    ...     iurs.ransac(np.ones((10, 2)), iurs.models.Line(), 1)
    ... except iurs.NoModelError as error:
    ...     print(error.best)
    None
    """

    __module__ = "iurs"

    def __init__(self, message: str, best: RansacResult[Any] | None = None) -> None:
        super().__init__(message)
        self.best = best
