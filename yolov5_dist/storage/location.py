"""What every kind of storage can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple, Self, TypeVar

Result = TypeVar("Result")

BROKEN_LINK = "broken link"  # the stamp of a link that leads nowhere


class Entry(NamedTuple):
    path: str  # relative to the listed folder, with forward slashes
    size: int
    stamp: str  # changes when the content does: the ETag or the modification time
    modified: float  # seconds since 1970


class Location(ABC):
    """A file or folder. It pickles, and `locate(str(location))` gives it back.

    A missing file raises `FileNotFoundError`, and only a missing file does.
    """

    concurrency: ClassVar[int] = 1  # how many requests are worth having in flight

    @abstractmethod
    def __truediv__(self, relative: str) -> Self: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Self: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    @abstractmethod
    def read_range(self, offset: int, length: int) -> bytes:
        """Fewer bytes where the file ends first."""

    @abstractmethod
    def write_bytes(self, data: bytes) -> None:
        """Readers see the old content or the new, never a part."""

    def write_pieces(self, pieces: Iterable[bytes]) -> None:
        self.write_bytes(b"".join(pieces))

    @abstractmethod
    def entry(self) -> Entry:
        """This file as the listing of its folder gives it."""

    @abstractmethod
    def walk(self, skip: Callable[[str], bool] | None = None) -> Iterator[Entry]:
        """Every file below, in no stated order; nothing if the folder is missing.

        Folders whose relative path satisfies `skip` are left out.
        """

    @abstractmethod
    def delete(self) -> None:
        """Remove this file if it is there."""

    @abstractmethod
    def local_copy(self) -> Path:
        """The file itself if it is local, else a copy in this machine's cache."""
