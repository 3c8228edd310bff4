"""Memory that the ranks and loaders of a node share.

It has no name, so a killed run leaves none behind and the size of /dev/shm does not matter. Only Linux lets
unrelated processes share such memory; elsewhere each rank has its own.
"""

import ctypes
import mmap
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack, suppress
from typing import IO

from yolov5_dist.storage.cache import cache_folder
from yolov5_dist.training.ranks import Ranks

SHARES = sys.platform == "linux"


def ram_memory(length: int, ranks: Ranks) -> mmap.mmap:
    """Zeros at first."""
    if ranks.count == 1 or not SHARES:
        return mmap.mmap(-1, length)
    # Pythons that are built for old systems, as conda's are, lack `os.memfd_create`.
    with os.fdopen(ctypes.CDLL(None).memfd_create(b"image-cache", 1), "r+b") as file:
        file.truncate(length)
        return shared(file, length, ranks)


def disk_memory(length: int, ranks: Ranks) -> mmap.mmap | None:
    """The system keeps in RAM what it has room for. None on all ranks if any node's disk refuses."""
    makes_file = not SHARES or ranks.least_on_node(ranks.rank) == ranks.rank
    with ExitStack() as stack:
        file = None
        if makes_file:
            with suppress(OSError):
                file = reserved(stack.enter_context(disk_file()), length)
        if any(ranks.gather(makes_file and file is None)):
            return None
        return mmap.mmap(file.fileno(), length) if file and not SHARES else shared(file, length, ranks)


def reserved(file: IO[bytes], length: int) -> IO[bytes]:
    file.truncate(length)
    if sys.platform == "linux":
        # Without reserved blocks, a disk that fills up later would end the process with SIGBUS.
        os.posix_fallocate(file.fileno(), 0, length)
    return file


def shared(own: IO[bytes] | None, length: int, ranks: Ranks) -> mmap.mmap:
    """Maps the file of the node's first rank."""
    offers = ranks.gather_on_node(f"/proc/{os.getpid()}/fd/{own.fileno()}" if own else "")
    with open(offers[0], "r+b") as first:  # noqa: PTH123
        memory = mmap.mmap(first.fileno(), length)
    ranks.gather("mapped")
    return memory


def disk_file() -> IO[bytes]:
    """Not in the folder for temporary files, which is often in RAM."""
    return tempfile.TemporaryFile(dir=cache_folder())


def free_disk(ranks: Ranks) -> int:
    """For each file. Nothing if the cache folder cannot be made, as in a container with a read-only home."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        return shutil.disk_usage(cache_folder()).free // (1 if SHARES else ranks.count)
    return 0
