"""Where dataset versions lie in a storage.

datasets/shards/<hash>.shard                  images, shared between versions
datasets/versions/<id>/index.json             written last
datasets/versions/<id>/<preparation>/         manifest, findings, histogram and report
datasets/sources/<hash>/history/<time>.json   the index of each preparation of one source
datasets/sources/<hash>/parts/                the ledger of what has been read
datasets/refused/<hash>/last/                 the report on the source's last refusal
"""

import hashlib
import json
import re
import time
from dataclasses import dataclass

from yolov5_dist.datasets.listing import OUTPUT_MARKER
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.datasets.version import INDEX, DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.storage import Location, locate
from yolov5_dist.threads import in_parallel

READER = 1  # Raise this when the same file would be read differently, so that it is read again.
ID_LENGTH = 16
VERDICTS = f"formats-{READER}.json"  # what each file that was opened to tell its format looked like


def find_version(address: str, storage: Location) -> DatasetVersion | None:
    """The version that an id or a location names; none if it is a source."""
    location = locate(address)
    location = location.parent if location.name == INDEX else location
    if not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", location.name):
        return None
    for candidate in (location, storage / "datasets/versions" / location.name):
        if (candidate / INDEX).is_file():
            return DatasetVersion.open(candidate)
    if next(location.walk(), None) is None or location.parent.name == "versions":
        raise InputError(f"There is no dataset version {location.name} in {storage}. Check --storage.")
    return None


def versions_by_source(storage: Location) -> dict[str, list[DatasetVersion]]:
    """Each source's versions, newest first."""
    sources, versions = storage / "datasets/sources", storage / "datasets/versions"
    entries = sources.walk(lambda folder: folder.endswith("/parts"))
    paths = sorted(
        (e.path for e in entries if "/history/" in e.path and e.path.endswith(".json")),
        key=lambda p: p.split("/")[-1],
    )
    found: dict[str, dict[str, DatasetVersion]] = {}
    opened = in_parallel(
        lambda p: DatasetVersion.from_index(versions, sources / p), paths[::-1], storage.concurrency
    )
    for version in opened:
        found.setdefault(version.source, {}).setdefault(version.id, version)
    return {source: list(history.values()) for source, history in found.items()}


@dataclass(frozen=True)
class SourceStore:
    """One source's share of a storage. Other annotations for the same images make another source."""

    storage: Location
    key: str

    @classmethod
    def of(cls, settings: SourceSettings, storage: Location) -> "SourceStore":
        addresses = [str(locate(address)) for address in (settings.data, settings.annotations) if address]
        return cls(storage, hashlib.sha256(ascii(addresses).encode()).hexdigest()[:ID_LENGTH])

    @property
    def shards(self) -> Location:
        return self.storage / "datasets/shards"

    @property
    def versions(self) -> Location:
        return self.storage / "datasets/versions"

    @property
    def parts(self) -> Location:
        return self.storage / f"datasets/sources/{self.key}/parts"

    @property
    def history(self) -> Location:
        return self.storage / f"datasets/sources/{self.key}/history"

    @property
    def refused(self) -> Location:
        return self.storage / f"datasets/refused/{self.key}"

    def claim(self) -> None:
        """Also proves, before any work, that the storage can be written."""
        try:
            (self.storage / OUTPUT_MARKER).write_bytes(b"")
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.storage}: {error.strerror}. Give another --storage."
            ) from None

    def verdicts(self) -> dict[str, str]:
        try:
            return dict(json.loads((self.parts.parent / VERDICTS).read_bytes()))
        except (OSError, ValueError):
            return {}

    def keep_verdicts(self, verdicts: dict[str, str]) -> None:
        (self.parts.parent / VERDICTS).write_bytes(json.dumps(verdicts).encode())

    def shard_sizes(self) -> dict[str, int]:
        return {entry.path: entry.size for entry in self.shards.walk()}

    def entries(self) -> list[str]:
        return sorted(entry.path for entry in self.history.walk() if entry.path.endswith(".json"))

    def previous(self) -> DatasetVersion | None:
        for name in reversed(self.entries()):
            version = DatasetVersion.from_index(self.versions, self.history / name)
            if (version.folder / "manifest.parquet").is_file():
                return version
        return None

    def is_whole(self, version: DatasetVersion) -> bool:
        return version.shards.items() <= self.shard_sizes().items() and (version.location / INDEX).is_file()

    def publish(self, version: DatasetVersion) -> None:
        index = version.location / INDEX
        if not index.is_file() or not self.is_whole(DatasetVersion.open(version.location)):
            index.write_bytes(version.to_index())
        # The order of a history must not depend on the clocks of the machines that wrote it.
        latest = max((int(name.partition("-")[0]) for name in self.entries()), default=0)
        name = f"{max(time.time_ns(), latest + 1):020d}-{version.id}.json"
        (self.history / name).write_bytes(version.to_index())
