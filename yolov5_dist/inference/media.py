"""What `--source` names: image files, video files and live feeds."""

import glob
import http.client
import re
import urllib.request
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal
from urllib.parse import unquote, urlsplit

from yolov5_dist.errors import InputError, redacted
from yolov5_dist.images import IMAGE_SUFFIXES, Pixels, decode
from yolov5_dist.storage import LocalLocation, Location, locate

VIDEO_SUFFIXES = frozenset(
    {".asf", ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)
LIST_SUFFIXES = (".txt", ".streams")
STREAM_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "udp", "tcp", "srt")
VIDEO_SITES = ("youtube.com", "youtu.be")
TIMEOUT_SECONDS = 20
MAX_DOWNLOAD_BYTES = 500 * 2**20
MAX_NAME_BYTES = 200

Kind = Literal["image", "video", "stream"]


@dataclass(frozen=True)
class Medium:
    kind: Kind
    address: Location | str | int  # a file, a URL or a camera's number
    stem: str = ""  # of its output files, and unique in a run

    def __str__(self) -> str:
        return f"camera {self.address}" if isinstance(self.address, int) else redacted(self.address)

    @property
    def path(self) -> PurePosixPath:
        """For naming outputs. Of a URL it has neither the password nor the query."""
        if isinstance(self.address, str):
            parts = urlsplit(self.address)
            return PurePosixPath(parts.netloc.rpartition("@")[2].replace(".", "-") + unquote(parts.path))
        if isinstance(self.address, int):
            return PurePosixPath(f"camera{self.address}")
        return PurePosixPath(str(self.address).replace("\\", "/"))

    def read_image(self) -> Pixels:
        try:
            address = self.address
            return decode(address.read_bytes() if isinstance(address, Location) else download(str(address)))
        except (InputError, OSError, ValueError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or redacted(error)
            raise InputError(f"{self} cannot be read: {cause}.") from None


def download(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        content: bytes = response.read(MAX_DOWNLOAD_BYTES + 1)
    if len(content) > MAX_DOWNLOAD_BYTES:
        raise InputError(f"it is over the limit of {MAX_DOWNLOAD_BYTES >> 20} MB")
    return content


def find_media(sources: Sequence[str]) -> list[Medium]:
    """Each once, in the order given; folders and patterns are sorted."""
    return with_stems(list(dict.fromkeys(medium for source in sources for medium in expand(source))))


def expand(source: str) -> list[Medium]:
    if remote := remote_medium(source):
        return [remote]
    location = locate(source)
    if location.is_file():
        return list(listed_media(location)) if suffix(source) in LIST_SUFFIXES else [file_medium(location)]
    files = [location / entry.path for entry in location.walk(skip=lambda _: True)]
    if not files and isinstance(location, LocalLocation) and not location.path.exists():
        matches = glob.glob(str(Path(source).expanduser()), recursive=True)  # noqa: PTH207
        files = [LocalLocation(Path(match).absolute()) for match in matches if Path(match).is_file()]
        if not matches:
            hint = " Screen capture is not supported." if source.startswith("screen") else ""
            raise InputError(f"The source {source} does not exist or matches nothing.{hint} Check --source.")
    if media := [file_medium(file) for file in sorted(files, key=str) if is_medium(file.name)]:
        return media
    raise InputError(
        f"The source {source} holds no images or videos. Folders below it are not searched; "
        "for those, give a pattern such as 'FOLDER/**/*'."
    )


def remote_medium(source: str) -> Medium | None:
    if source.isdecimal() and not Path(source).exists():
        return Medium("stream", int(source))
    if source.partition("://")[0].lower() not in STREAM_SCHEMES or "://" not in source:
        return None
    try:
        parts = urlsplit(source)
    except ValueError as error:
        raise InputError(f"The source {redacted(source)} is not a valid address: {error}.") from None
    if (parts.hostname or "").endswith(VIDEO_SITES):
        raise InputError(f"{redacted(source)} is a web page. Download the video, and give the file.")
    if not parts.scheme.startswith("http") or suffix(parts.path) not in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        return Medium("stream", source)
    return Medium("image" if suffix(parts.path) in IMAGE_SUFFIXES else "video", source)


def listed_media(listing: Location) -> Iterator[Medium]:
    """A file, URL or camera number a line. Files are looked for beside the list, then from here."""
    try:
        lines = [line.strip().strip("\"'") for line in listing.read_bytes().decode("utf-8-sig").splitlines()]
    except UnicodeDecodeError:
        raise InputError(f"The list {listing} is not UTF-8 text. Save it as UTF-8.") from None
    entries = [line for line in lines if line and not line.startswith("#")]
    if not entries:
        raise InputError(f"The list {listing} is empty. Put a file or a stream's address on each line.")
    for entry in entries:
        if remote := remote_medium(entry):
            yield remote
        else:
            path = entry.replace("\\", "/").removeprefix("./")
            beside = listing.parent / path
            yield file_medium(beside if beside.is_file() else locate(path))


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_medium(name: str) -> bool:
    return suffix(name) in IMAGE_SUFFIXES | VIDEO_SUFFIXES and not name.startswith(".")


def file_medium(file: Location) -> Medium:
    return Medium("video" if suffix(file.name) in VIDEO_SUFFIXES else "image", file)


def file_name(text: str) -> str:
    """Safe as one part of a path on every system."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$', "_", text) or "_"
    name = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)$", r"\1_", name)
    return name.encode(errors="replace")[-MAX_NAME_BYTES:].decode(errors="ignore")


def with_stems(media: list[Medium]) -> list[Medium]:
    """A file's own stem where that is unique. Otherwise its folder and suffix, then a number, are added."""
    short = [
        file_name("_".join(each.path.parts) if each.kind == "stream" else each.path.stem) for each in media
    ]
    counts = Counter(stem.casefold() for stem in short)
    filmed = {stem.casefold() for stem, each in zip(short, media, strict=True) if each.kind != "image"}
    taken = set(counts)
    named: list[Medium] = []
    for medium, stem in zip(media, short, strict=True):
        if counts[stem.casefold()] > 1 or any(
            # Frames are numbered `clip_7`, and further crops `photo~2`.
            (match := re.fullmatch(pattern, stem.casefold())) and match[1] in owners
            for pattern, owners in ((r"(.*)_\d+(~\d+)?", filmed), (r"(.*)~\d+", counts))
        ):
            stem = longer = file_name(f"{medium.path.parent.name}_{medium.path.name.replace('.', '_')}")
            if stem.casefold() in taken:
                stem = f"{longer}-{len(named) + 1}"
            taken.add(stem.casefold())
        named.append(replace(medium, stem=stem))
    return named
