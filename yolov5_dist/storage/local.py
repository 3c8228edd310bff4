"""Files on a disk."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from yolov5_dist.errors import UnavailableError
from yolov5_dist.storage.location import Entry, Location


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
        partial.replace(path)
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

    def write_bytes(self, data: bytes) -> None:
        with replacing(self.path) as file:
            file.write(data)

    def walk(self) -> Iterator[Entry]:
        for path in self.path.rglob("*"):
            if path.is_file():
                status = path.stat()
                relative = path.relative_to(self.path).as_posix()
                yield Entry(relative, status.st_size, str(status.st_mtime_ns), status.st_mtime)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def local_copy(self) -> Path:
        return self.path
