"""The record of how the number of components was chosen."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray


class MixtureSelection(NamedTuple):
    """The numbers of components that a mixture tried. Each array has an entry for each of them.

    ``scores`` are the values of ``criterion``, of which lower is better, and ``log_likelihoods``
    are means over the rows. A ``degenerate`` fit has a collapsed or spurious component. Its score
    flatters it, so it competed as if that component were as wide as the others.

    >>> X = iurs.datasets.mixture_2d(random_state=0)
    >>> selection = iurs.GaussianMixture(range(1, 4), random_state=0).fit(X).selection_
    >>> selection.n_components, selection.best
    (array([1, 2, 3]), 2)
    """

    criterion: str
    best: int
    n_components: NDArray[np.int64]
    scores: NDArray[np.float64]
    log_likelihoods: NDArray[np.float64]
    degenerate: NDArray[np.bool_]

    def __repr__(self) -> str:
        tried = f"{self.n_components[0]} to {self.n_components[-1]}"
        return f"MixtureSelection(best={self.best} of {tried}, criterion={self.criterion!r})"


def tabulate(
    criterion: str, best: int, candidates: Sequence[tuple[int, float, float, bool]]
) -> MixtureSelection:
    counts, scores, log_likelihoods, degenerate = map(np.array, zip(*candidates))
    return MixtureSelection(criterion, best, counts, scores, log_likelihoods, degenerate)
