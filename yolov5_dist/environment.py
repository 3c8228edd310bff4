"""Process-wide settings: environment variables for Ray, MLflow and the allocator, and the collector."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

# glibc gives large blocks back to the system at once, so each step on a CPU would fault its activations in
# anew, at a third of its time. With these it keeps them. They count only when a process starts.
KEEP_FREED_MEMORY = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}


def collect_garbage_rarely() -> None:
    """Importing torch makes very many objects that all last, and searching them for cycles finds none."""
    gc.set_threshold(100_000)


@contextmanager
def environment_defaults(defaults: dict[str, str]) -> Iterator[None]:
    """Sets, for a while, those that the user has not."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
