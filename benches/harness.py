"""What a benchmark case is, and how a call is measured."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Call = Callable[[], object]


class Case(NamedTuple):
    """``build(size)`` makes the input and returns the calls of iurs and of ``peer``."""

    name: str
    sizes: Sequence[Any]
    build: Callable[[Any], tuple[Call, Call]]
    peer: str


def seconds(call: Call, budget: float) -> float:
    """The shortest time of the calls that fit in the budget, and of at least one."""
    times, deadline = [], time.perf_counter() + budget
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_mebibytes(call: Call) -> float | None:
    """Run the call, and return how far it raised the resident memory. Only Linux tells."""
    process = Path("/proc/self")

    def field(name: str) -> float:
        return int(re.findall(rf"{name}:\s*(\d+)", (process / "status").read_text())[0]) / 1024

    try:
        (process / "clear_refs").write_text("5")
    except OSError:
        call()
        return None
    before = field("VmRSS")
    call()
    return field("VmHWM") - before
