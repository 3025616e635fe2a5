from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

__all__ = ["parse_rows", "spell_rows"]

def parse_rows(
    rows: Sequence[str], separator: str | None, columns: Sequence[int] | None
) -> NDArray[np.float64] | None: ...
def spell_rows(rows: NDArray[np.float64], template: str) -> list[str]: ...
