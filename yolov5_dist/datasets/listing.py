"""The files of a source, with their sizes and stamps."""

import hashlib
import posixpath
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.images import IMAGE_SUFFIXES
from yolov5_dist.storage import Entry, LocalLocation, Location, locate
from yolov5_dist.storage.location import BROKEN_LINK

OUTPUT_MARKER = ".yolov5-dist-output"  # in a folder that we write, so that it is never taken for data
UNSUPPORTED_IMAGES = frozenset({".heic", ".heif", ".dng", ".cr2", ".nef", ".arw", ".jxl", ".jp2", ".dcm"})
ARCHIVES = frozenset({".zip", ".tar", ".tgz", ".gz", ".rar", ".7z"})
DOCUMENTS = {".xml", ".txt", ".json", ".yaml", ".yml", ".data", ".names", ".labels", ".csv", ".tfrecord"}
RELEVANT = IMAGE_SUFFIXES | UNSUPPORTED_IMAGES | ARCHIVES | DOCUMENTS
SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
ABSOLUTE = re.compile(r"/|[A-Za-z]:/|s3://")
SIZE_BITS = 44


def suffix_of(path: str) -> str:
    dot = path.rfind(".")
    return path[dot:].lower() if dot > path.rfind("/") else ""


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def is_below(path: str, folder: str) -> bool:
    return path.startswith(folder + "/") if folder else not (path.startswith("../") or ABSOLUTE.match(path))


def shared_start(folders: Iterable[str]) -> list[str]:
    """The leading parts that all of the folders have."""
    levels = zip(*(folder.split("/") for folder in folders), strict=False)
    return [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]


def digest64(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


def address_of(location: Location) -> str:
    return location.path.as_posix() if isinstance(location, LocalLocation) else str(location)


def resolve(base: Location, path: str) -> Location:
    """`path` may be absolute or lead upwards. Links are kept, since a source's own may point anywhere."""
    if path.startswith("s3://"):
        return locate(path)
    if ABSOLUTE.match(path):
        return LocalLocation(Path(posixpath.normpath(path)))
    if not path.startswith(".") and "/." not in path:
        return base / path
    for part in path.split("/"):
        base = base.parent if part == ".." else base if part in ("", ".") else base / part
    return base


def read_file(location: Location, length: int | None = None) -> bytes:
    """A read that fails says nothing of the content, so it fails the job and quarantines nothing."""
    try:
        return location.read_range(0, length) if length else location.read_bytes()
    except PermissionError:
        raise InputError(f"Cannot read {location}: permission denied. Allow it, or move it away.") from None
    except OSError as error:
        cause = "it vanished after it was listed" if isinstance(error, FileNotFoundError) else error.strerror
        raise UnavailableError(f"Cannot read {location}: {cause}. Run the command again.") from None


class Listing:
    """Paths are relative to `root`, and those outside it start with `../`.

    A driver holds an entry for every file, so an entry is one integer: a hash of the stamp, then the size.
    """

    def __init__(self, root: Location, storage: Location) -> None:
        self.root = root
        self.files: dict[str, int] = {}
        self.folders: set[str] = set()  # every folder with a file somewhere below it
        self.broken_links: set[str] = set()
        self.searched: set[str] = set()
        self.storage = self.path_of(storage)

    def checksum(self) -> int:
        """Of every path, size and stamp, in any order."""
        return sum(self.files.values())

    def path_of(self, location: Location) -> str:
        base, address = address_of(self.root), address_of(location)
        depth = 3 if base.startswith("s3://") else 1
        if base.split("/")[:depth] != address.split("/")[:depth]:
            return address
        path = posixpath.relpath("/" + address, "/" + base)
        return "" if path == "." else path

    def location(self, path: str) -> Location:
        return resolve(self.root, path)

    def size(self, path: str) -> int:
        return self.files[path] & (1 << SIZE_BITS) - 1

    def read(self, path: str, length: int | None = None) -> bytes:
        if path in self.broken_links:
            raise InputError(f"{self.location(path)} is a link that leads nowhere. Restore it, or remove it.")
        return read_file(self.location(path), length)

    def with_suffix(self, suffixes: Iterable[str]) -> list[str]:
        wanted = frozenset(suffixes)
        return sorted(path for path in self.files if suffix_of(path) in wanted)

    def include(self, path: str) -> bool:
        """List the file or folder, unless that is done already, and say whether anything is there."""
        if path not in self.searched and not ("" in self.searched and is_below(path, "")):
            self.searched.add(path)
            location = self.location(path)
            if path and suffix_of(path) and location.is_file():
                self.add(path, location.entry())
            elif path not in self.files:
                self.add_folder(path)
        return path in self.files or path in self.folders

    def add_folder(self, folder: str) -> None:
        prefix = f"{folder}/" if folder else ""

        def is_skipped(relative: str) -> bool:
            name = name_of(relative)
            return name.startswith(".") or name in SYSTEM_FOLDERS or prefix + relative == self.storage

        outputs = []
        for entry in self.location(folder).walk(is_skipped):
            name = name_of(entry.path)
            if name == OUTPUT_MARKER and entry.path != name:
                outputs.append(prefix + folder_of(entry.path))
            elif not name.startswith((".", "~$")) and suffix_of(name) in RELEVANT:
                self.add(prefix + entry.path, entry)
        for output in outputs:
            for path in [path for path in self.files if is_below(path, output)]:
                del self.files[path]

    def add(self, path: str, entry: Entry) -> None:
        if path in self.files:
            return
        self.files[path] = digest64(f"{path}\0{entry.stamp}") << SIZE_BITS | entry.size
        if entry.stamp == BROKEN_LINK:
            self.broken_links.add(path)
        while path and (path := folder_of(path)) not in self.folders:
            self.folders.add(path)
