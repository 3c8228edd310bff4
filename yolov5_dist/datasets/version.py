"""A dataset version: an index that names a manifest and the shards that hold its images."""

import io
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.datasets.histogram import BoxHistogram
from yolov5_dist.datasets.split import Split
from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.storage import Location, S3Location, cache_folder
from yolov5_dist.threads import in_parallel

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT = 1
INDEX = "index.json"
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class DatasetVersion:
    """The id depends only on images, labels, splits and class names.

    File names, findings and the report may differ between two preparations of one version, so each
    preparation has a folder of its own, and the version's index names the first.
    """

    location: Location  # <storage>/datasets/versions/<id>
    id: str
    preparation: str  # the folder, below `location`, of the manifest, findings and report
    source: str
    source_format: str
    created: float  # seconds since 1970
    classes: list[str]
    splits: dict[str, dict[str, int]]  # images and boxes of train, val and test
    findings: dict[str, int]
    quarantined: int
    shards: dict[str, int]  # name and size; see `shard`
    volume: dict[str, int]  # what the guards against half-finished uploads compare
    changes: dict[str, Any]  # since the previous version of the source; empty for the first
    fingerprint: str  # of the listing and the settings

    @classmethod
    def open(cls, location: Location) -> Self:
        try:
            return cls.from_index(location.parent, location / INDEX)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{location} is not a dataset version. Make one with `prepare`.") from None

    @classmethod
    def from_index(cls, versions: Location, index: Location) -> Self:
        try:
            values = json.loads(index.read_bytes())
            if values.pop("format") == FORMAT:
                return cls(location=versions / values["id"], **values)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{index} is damaged. Delete it and prepare the source again.") from None
        raise InputError(f"{index} was written by a newer yolov5-dist. Upgrade to read it.")

    def to_index(self) -> bytes:
        values = {name: value for name, value in asdict(self).items() if name != "location"}
        return json.dumps({"format": FORMAT} | values, indent=1).encode()

    @property
    def folder(self) -> Location:
        return self.location / self.preparation

    @property
    def report(self) -> Location:
        return self.folder / "report.html"

    def shard(self, name: str) -> Location:
        return self.location.parent.parent / "shards" / name

    def histogram(self) -> BoxHistogram:
        """Of the training split's targets."""
        return BoxHistogram.from_bytes((self.folder / "histogram.npz").read_bytes())

    def manifest(self, split: str, columns: Sequence[str] | None = None) -> "pa.Table":
        """One split's rows, in an order that depends only on the id."""
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        file = pq.ParquetFile(io.BytesIO((self.folder / "manifest.parquet").read_bytes()))
        table = file.read(columns and [*columns, "split", "digest"], use_threads=False)
        return table.filter(pc.equal(table["split"], split)).sort_by("digest")

    def hashes(self, split: str) -> list[str]:
        return [value.hex() for value in self.manifest(split, ["hash"])["hash"].to_pylist()]

    def split(self, name: str) -> Split:
        import pyarrow.compute as pc

        table = self.manifest(name)
        shards, numbers = np.unique(np.array(table["shard"].to_pylist(), dtype=str), return_inverse=True)
        boxes, classes, kinds = (
            np.array(pc.list_flatten(table[column])) for column in ("boxes", "classes", "kinds")
        )
        return Split(
            sources=table["source"].to_pylist(),
            hashes=[value.hex() for value in table["hash"].to_pylist()],
            sizes=np.column_stack([table["width"], table["height"]]),
            all_labels=Labels(boxes.reshape(-1, 4), classes, kinds),
            label_offsets=np.append(0, np.cumsum(np.array(pc.list_value_length(table["classes"])))),
            shards=self.local_shards(shards.tolist()),
            places=np.column_stack([numbers, table["offset"], table["length"]]),
        )

    def local_shards(self, names: list[str]) -> list[Path]:
        if isinstance(self.location, S3Location):
            return self.download_shards(names)
        paths = [self.shard(name).local_copy() for name in names]
        if lost := self.lacking(paths):
            raise InputError(f"{lost[0]} is missing or cut short. Prepare {self.source} again.")
        return paths

    def lacking(self, paths: list[Path]) -> list[Path]:
        return [path for path in paths if not path.is_file() or path.stat().st_size != self.shards[path.name]]

    def download_shards(self, names: list[str]) -> list[Path]:
        from filelock import FileLock

        folder = cache_folder() / "shards"
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / name for name in names]
        # One rank of a node copies, and the others then find nothing lacking.
        with FileLock(folder / ".lock"):
            for leftover in folder.glob(".*.partial"):
                leftover.unlink()
            lacking = self.lacking(paths)
            needed, free = sum(self.shards[path.name] for path in lacking), shutil.disk_usage(folder).free
            if needed > free:
                raise UnavailableError(
                    f"Dataset version {self.id} needs {needed / 1e9:.1f} GB more in {folder}, which has "
                    f"{free / 1e9:.1f} GB free. Free some space, or set YOLOV5_DIST_CACHE to a larger disk."
                )
            list(in_parallel(self.download_shard, lacking, 8))
        return paths

    def download_shard(self, path: Path) -> None:
        shard = self.shard(path.name)
        assert isinstance(shard, S3Location)
        try:
            shard.download(path)
        except FileNotFoundError:
            raise InputError(f"{shard} is missing. Prepare {self.source} again.") from None
