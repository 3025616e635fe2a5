from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["edge_map"]

def edge_map(
    image: NDArray[Any], sigma: float, threshold: float, n_jobs: int | None
) -> tuple[NDArray[np.float32], float]: ...
