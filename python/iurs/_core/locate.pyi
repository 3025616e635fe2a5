from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from .._locate import Contour

__all__ = ["Locator", "Trainer", "edge_map"]

_Floats: TypeAlias = NDArray[np.float64]
_Bounds: TypeAlias = Sequence[tuple[float, float] | None] | None

def edge_map(
    image: NDArray[Any], sigma: float, threshold: float, n_jobs: int | None
) -> tuple[NDArray[np.float32], float]: ...

@final
class Trainer:
    def __new__(
        cls,
        search: str,
        mix: Sequence[float] | None,
        shapes: _Floats,
        marked: NDArray[np.bool_],
        mean: _Floats,
        contours: Sequence[Contour],
    ) -> Self: ...
    def add(self, image: NDArray[Any]) -> None: ...
    def finish(
        self, seed: int, n_jobs: int | None, progress: Callable[[int, int, float], None] | None
    ) -> Locator: ...

@final
class Locator:
    def __new__(cls, state: dict[str, Any]) -> Self: ...
    def state(self) -> dict[str, Any]: ...
    def has_learned(self) -> bool: ...
    def shape_model(self) -> tuple[_Floats, _Floats, _Floats]: ...
    def locate(
        self,
        image: NDArray[Any],
        start: _Floats | None,
        bounds: _Bounds,
        history: bool,
        n_jobs: int | None,
    ) -> tuple[Any, ...]: ...
    def locate_many(
        self,
        work: Sequence[tuple[NDArray[Any], _Floats | None]],
        first: int,
        bounds: _Bounds,
        history: bool,
        n_jobs: int | None,
    ) -> list[tuple[Any, ...]]: ...
