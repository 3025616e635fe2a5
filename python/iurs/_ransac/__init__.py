"""Robust fitting by random sample consensus."""

from ._multi import ransac_multi
from ._results import NoModelError, RansacResult, Structures
from ._search import ransac, ransac_batch, ransac_trials

__all__ = [
    "NoModelError",
    "RansacResult",
    "Structures",
    "ransac",
    "ransac_batch",
    "ransac_multi",
    "ransac_trials",
]
