"""Files on a disk."""

import errno
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.storage.location import BROKEN_LINK, Entry, Location


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path` and rename, so that a crash or a full disk leaves the old content whole."""
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            partial.replace(path)
        except PermissionError:
            # Windows does not replace a file that a program such as Excel has open.
            raise UnavailableError(f"Cannot replace {path}. Close the program that has it open.") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UnavailableError(f"Cannot write {path}: the disk is full. Free some space.") from error
    finally:
        if partial.exists():
            partial.unlink()


@dataclass(frozen=True)
class LocalLocation(Location):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, relative: str) -> Self:
        return type(self)(self.path / relative)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent)

    def is_file(self) -> bool:
        return self.path.is_file()

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def read_range(self, offset: int, length: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def write_bytes(self, data: bytes) -> None:
        self.write_pieces([data])

    def write_pieces(self, pieces: Iterable[bytes]) -> None:
        with replacing(self.path) as file:
            file.writelines(pieces)

    def entry(self) -> Entry:
        return entry_of(self.name, self.path.stat())

    def walk(self, skip: Callable[[str], bool] | None = None) -> Iterator[Entry]:
        """Follows links, except to a folder that the walk is inside, or one above it."""
        pending: list[tuple[str, tuple[Path, ...]]] = [("", (self.path.resolve(),))]
        while pending:
            prefix, ancestors = pending.pop()
            for child in children(ancestors[-1]):
                relative = prefix + child.name
                try:
                    if child.is_file():
                        yield entry_of(relative, child.stat())
                    elif not child.is_dir():
                        child.stat()
                    elif not (skip and skip(relative)):
                        real = Path(child.path).resolve()
                        if not any(ancestor.is_relative_to(real) for ancestor in ancestors):
                            pending.append((relative + "/", (*ancestors, real)))
                except OSError:
                    if child.is_symlink():
                        yield Entry(relative, 0, BROKEN_LINK, 0)
                    elif os.path.lexists(child.path):
                        raise

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def local_copy(self) -> Path:
        return self.path


def children(folder: Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from entries
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError:
        raise InputError(f"Cannot list {folder}: permission denied. Allow it, or move it away.") from None


def entry_of(path: str, status: os.stat_result) -> Entry:
    stamp = status.st_mtime_ns
    # Where times are whole seconds (FAT, some network disks), a fresh file can change again unnoticed.
    if stamp % 10**9 == 0 and 0 <= time.time() - status.st_mtime < 2:
        stamp = time.time_ns()
    return Entry(path, status.st_size, str(stamp), status.st_mtime)
