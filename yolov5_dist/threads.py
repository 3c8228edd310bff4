"""`map` on threads, for work that releases the interpreter lock: requests, decoding and encoding."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_COMPUTING_THREADS = 8


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """For waiting on several things at once."""
    return mapped_ahead(function, items, 0 if threads == 1 else 2 * threads - 1, threads)


def mapped_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int, threads: int | None = None
) -> Iterator[Result]:
    """Works on up to `ahead` items before they are asked for, so memory stays bounded."""
    if not ahead:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads or min(os.cpu_count() or 1, MAX_COMPUTING_THREADS))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
