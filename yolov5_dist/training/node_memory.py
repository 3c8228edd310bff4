"""Memory that the ranks and loaders of a node share.

It has no name, so a killed run leaves none behind and the size of /dev/shm does not matter. Only Linux lets
unrelated processes share such memory; elsewhere each rank has its own.
"""

import mmap
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from typing import IO

from yolov5_dist.storage.cache import cache_folder
from yolov5_dist.training.ranks import Ranks


def node_memory(length: int, ranks: Ranks, *, on_disk: bool) -> mmap.mmap:
    """Zeros at first. Of memory that is `on_disk`, the system keeps in RAM what it has room for."""
    if sys.platform != "linux":
        return private_memory(length, on_disk)
    with disk_file() if on_disk else os.fdopen(os.memfd_create("image-cache"), "r+b") as own:
        own.truncate(length)
        offers = ranks.gather((ranks.node, f"/proc/{os.getpid()}/fd/{own.fileno()}"))
        first = next(path for node, path in offers if node == ranks.node)
        with open(first, "r+b") as shared:  # noqa: PTH123
            if on_disk:
                # Without reserved blocks, a disk that fills up later would end the process with SIGBUS.
                os.posix_fallocate(shared.fileno(), 0, length)
            memory = mmap.mmap(shared.fileno(), length)
        ranks.gather("mapped")
    return memory


def private_memory(length: int, on_disk: bool) -> mmap.mmap:
    if not on_disk:
        return mmap.mmap(-1, length)
    with disk_file() as file:
        file.truncate(length)
        return mmap.mmap(file.fileno(), length)


def disk_file() -> IO[bytes]:
    """Not in the folder for temporary files, which is often in RAM."""
    return tempfile.TemporaryFile(dir=cache_folder())


def free_disk() -> int:
    """Nothing if the cache folder cannot be written, as in a container with a read-only home."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with disk_file():
            return shutil.disk_usage(cache_folder()).free
    return 0
