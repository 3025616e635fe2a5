"""Work on many images: on all cores, in order, and with only a few in memory."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from .. import _arguments
from .._core import thread_count
from .._progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None, task: str = ""
) -> Iterator[Result]:
    """``map`` on threads, with a bar if ``task`` is given. Decoding and searching free the GIL."""
    from concurrent.futures import ThreadPoolExecutor

    threads = thread_count(_arguments.jobs(jobs))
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
