from . import edges as edges
from . import locate as locate
from . import mixture as mixture
from . import ransac as ransac
from . import shape as shape
from . import text as text

__all__ = ["__version__", "choose_simd_level", "simd_levels", "thread_count"]
__version__: str

def thread_count(n_jobs: int | None) -> int: ...
def simd_levels() -> list[str]: ...
def choose_simd_level(name: str) -> None: ...
