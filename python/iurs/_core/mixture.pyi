from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "absorb",
    "check_size",
    "draw",
    "fit",
    "free_parameters",
    "impute",
    "labels",
    "log_densities",
    "matrices",
    "responsibilities",
    "sample",
    "score",
    "statistics",
    "survey",
]

_Floats: TypeAlias = NDArray[np.float64]
_Parameters: TypeAlias = tuple[str, _Floats, _Floats, _Floats]
_Parts: TypeAlias = tuple[bool, bool, bool]
_Floor: TypeAlias = tuple[list[float], float]
_Table: TypeAlias = NDArray[Any] | tuple[tuple[int, ...], Callable[[int, int], _Floats]]
_Rows: TypeAlias = tuple[_Table, _Table | None]
_Source: TypeAlias = _Rows | _Blocks

@type_check_only
class _Blocks(Protocol):
    def surveys(self) -> list[_Floats]: ...
    def sample(self, survey: _Floats, size: int, seed: int) -> tuple[_Floats, _Floats]: ...
    def statistics(self, parameters: _Parameters, moments: bool) -> _Floats: ...
    def answer(
        self, name: str, parameters: _Parameters, shape: tuple[int, ...], dtype: type
    ) -> Any: ...

@type_check_only
class _Options(TypedDict):
    counts: list[int] | int
    criterion: str
    covariance: str
    tolerance: float
    max_iterations: int
    accelerate: bool
    added: float | None
    starts: int | None
    method: str
    given: tuple[_Parameters, _Parts] | None
    fixed: _Parts
    seed: int

@type_check_only
class _Fit(TypedDict):
    parameters: _Parameters
    log_likelihood: float
    history: list[float]
    converged: bool
    collapsed: list[int]
    empty: list[int]
    redundant: list[int]
    candidates: list[tuple[int, float, float, bool]]
    floor: _Floor
    weight: float

def check_size(covariance: str, count: int, dim: int) -> None: ...
def free_parameters(model: _Parameters, fixed: _Parts) -> int: ...
def fit(
    source: _Source,
    dim: int,
    options: _Options,
    n_jobs: int | None,
    progress: Callable[[int, int, float], None] | None,
) -> _Fit: ...
def absorb(
    source: _Source,
    model: _Parameters,
    seen: float,
    fixed: _Parts,
    floor: _Floor,
    n_jobs: int | None,
) -> tuple[_Parameters, float]: ...
def score(
    source: _Source, model: _Parameters, criterion: tuple[str, _Parts] | None, n_jobs: int | None
) -> float: ...
def survey(source: _Source, n_jobs: int | None) -> _Floats: ...
def sample(
    source: _Source, survey: _Floats, size: int, seed: int, n_jobs: int | None
) -> tuple[_Floats, _Floats]: ...
def statistics(
    source: _Source, model: _Parameters, moments: bool, n_jobs: int | None
) -> _Floats: ...
def matrices(model: _Parameters, n_jobs: int | None) -> tuple[_Floats, _Floats]: ...
def draw(
    model: _Parameters, counts: list[int], seed: int, out: _Floats, n_jobs: int | None
) -> None: ...
def log_densities(rows: _Rows, model: _Parameters, out: _Floats, n_jobs: int | None) -> None: ...
def labels(rows: _Rows, model: _Parameters, out: NDArray[np.int64], n_jobs: int | None) -> None: ...
def responsibilities(rows: _Rows, model: _Parameters, out: _Floats, n_jobs: int | None) -> None: ...
def impute(rows: _Rows, model: _Parameters, out: _Floats, n_jobs: int | None) -> None: ...
