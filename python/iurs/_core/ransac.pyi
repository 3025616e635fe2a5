from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._progress import Report
from .._ransac._session import Session

__all__ = [
    "least_squares",
    "residuals",
    "sample_size",
    "search",
    "search_custom",
    "search_many",
    "trials",
]

_M = TypeVar("_M")
_Floats: TypeAlias = NDArray[np.float64]
_Model: TypeAlias = tuple[str, Sequence[float]]
_Arrays: TypeAlias = tuple[_Floats, _Floats | None]
_Settings: TypeAlias = tuple[float, float, int, float | None, int | None, int]
_Outcome: TypeAlias = tuple[
    tuple[_M, NDArray[np.bool_], int] | None, int, int, int, int, float, str | None
]

def search(
    model: _Model,
    arrays: _Arrays,
    settings: _Settings,
    quality: _Floats | None,
    is_valid: Callable[[_Floats], object] | None,
    n_jobs: int | None,
    progress: Report | None,
) -> _Outcome[_Floats]: ...
def search_many(
    model: _Model,
    problems: Sequence[tuple[_Arrays, _Floats | None]],
    settings: _Settings,
    n_jobs: int | None,
    progress: Report | None,
) -> list[_Outcome[_Floats]]: ...
def search_custom(
    session: Session, settings: _Settings, quality: _Floats | None, progress: Report | None
) -> _Outcome[tuple[Any, int]]: ...
def residuals(model: _Model, arrays: _Arrays, parameters: Sequence[float]) -> _Floats: ...
def least_squares(model: _Model, arrays: _Arrays) -> _Floats | None: ...
def sample_size(model: _Model, width: int) -> int: ...
def trials(
    inlier_ratio: float, sample_size: int, confidence: float, n_points: int | None
) -> float: ...
