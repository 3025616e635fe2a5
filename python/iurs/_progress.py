"""What ``verbose`` shows, on standard error."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeAlias

Report: TypeAlias = Callable[[int, int, float], None]
"""Takes the steps done, the steps expected, and the figure being improved (NaN for none)."""

_SILENT = nullcontext(None)


def progress(verbose: int, task: str, figure: str = "") -> AbstractContextManager[Report | None]:
    """A context that gives None at ``verbose`` 0, a bar at 1 and a line a step at 2."""
    return _shown(verbose, task, figure) if verbose else _SILENT


@contextmanager
def _shown(verbose: int, task: str, figure: str) -> Iterator[Report]:
    def describe(value: float, digits: int) -> str:
        return "" if math.isnan(value) else f"{figure} {value:.{digits}g}"

    if verbose > 1:
        yield lambda done, total, value: print(
            f"{task} {done}/{total} {describe(value, 10)}".rstrip(), file=sys.stderr
        )
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    name, note = (TextColumn(text, markup=False) for text in (task, "{task.description}"))
    columns = name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), note
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        row = bar.add_task("", total=None)
        yield lambda done, total, value: bar.update(
            row, completed=done, total=total, description=describe(value, 6)
        )
