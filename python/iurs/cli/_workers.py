"""Work on many images: on all cores, in order, and with only a few in memory."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from .._progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None, task: str = ""
) -> Iterator[Result]:
    """``map`` on threads, with a bar if ``task`` is given. Decoding and searching free the GIL."""
    from concurrent.futures import ThreadPoolExecutor

    threads = _threads(jobs)
    pool = ThreadPoolExecutor(threads)
    try:
        waiting = (pool.submit(work, item) for item in items)
        running = deque(islice(waiting, 2 * threads))
        with progress(bool(task), task) as report:
            for done in range(1, len(items) + 1):
                result = running.popleft().result()
                running.extend(islice(waiting, 1))
                if report:
                    report(done, len(items), math.nan)
                yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _threads(jobs: int | None) -> int:
    """The same count as ``n_jobs`` gives in the library."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    stated = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return min(jobs or (stated.isdecimal() and int(stated)) or cores or 1, 256)
