from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats
from .._locate._inputs import Range
from .._locate._options import Contour
from .._shape._parts import Parts

__all__ = ["fit_edges", "fit_mask"]

def fit_edges(
    parts: Parts,
    edges: NDArray[Any],
    start: Floats,
    contours: Sequence[Contour],
    options: tuple[int, float, int, float, tuple[Range, ...] | None, bool],
) -> tuple[Any, ...]: ...
def fit_mask(
    parts: Parts,
    pixels: NDArray[np.uint8],
    start: Floats | None,
    contours: Sequence[Contour],
    options: tuple[float, tuple[Range, ...] | None, bool],
    n_jobs: int | None,
) -> tuple[Any, ...]: ...
