"""Overlapping decoding and writing with the forward pass. OpenCV and torch release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MAX_THREADS = 8


def mapped_ahead(function: Callable[[Item], Outcome], items: Iterable[Item], ahead: int) -> Iterator[Outcome]:
    """Like `map`, but threads work on up to `ahead` items before they are asked for."""
    if not ahead:
        yield from map(function, items)
        return
    pending: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
