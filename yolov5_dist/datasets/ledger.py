"""What has been read of a source, by any earlier prepare, finished or not.

The ledger is the folder of parts that workers have written. A row is keyed by its files' paths, sizes and
stamps, so it stands for as long as those do.
"""

import io
import time
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from yolov5_dist.boxes import Integers
from yolov5_dist.datasets.blocks import PART_SCHEMA, Block, Job, StoredImage
from yolov5_dist.datasets.listing import Listing, digest64
from yolov5_dist.datasets.source import Source
from yolov5_dist.datasets.store import READER, SourceStore
from yolov5_dist.errors import UnavailableError
from yolov5_dist.threads import in_parallel

BLOCK_SAMPLES = 512
BLOCK_BYTES = 64 * 2**20
STALE_SECONDS = 24 * 3600


class Keys:
    def __init__(self, values: Sequence[int] | Integers) -> None:
        self.values = np.array(values, np.uint64)
        self.order = np.argsort(self.values)

    def find(self, keys: Integers) -> tuple[Integers, Integers]:
        """Which of `keys` are here, and their places."""
        if not len(self.values):
            return np.zeros(0, int), np.zeros(0, int)
        places = self.order[np.searchsorted(self.values, keys, sorter=self.order) % len(self.values)]
        found = np.flatnonzero(self.values[places] == keys)
        return found, places[found]


class Ledger:
    """Holds a few numbers a sample; the rows themselves are only ever streamed."""

    def __init__(self, store: SourceStore, listing: Listing, source: Source, max_side: int | None) -> None:
        self.store, self.source, self.max_side = store, source, max_side
        files, samples = listing.files, source.samples
        image_keys = np.fromiter(
            (digest64(f"{READER} {max_side} {files[s.image]}") for s in samples), np.uint64
        )
        labels = (digest64(f"{source.format.name} {s.inline or files.get(s.label)!r}") for s in samples)
        self.image_keys = Keys(image_keys)
        self.keys = Keys(image_keys ^ np.fromiter(labels, np.uint64))
        self.part_of = np.full(len(samples), -1, np.int32)
        self.parts: list[str] = []
        self.stale: list[str] = []
        self.stored: dict[int, StoredImage] = {}  # samples whose image is known, and whose label is not
        self.shards = store.shard_sizes()
        self.recall()

    def read(self, part: str, columns: Sequence[str] | None = None) -> pa.Table:
        file = pq.ParquetFile(io.BytesIO((self.store.parts / part).read_bytes()))
        return file.read(columns, use_threads=False)

    def recall(self) -> None:
        entries = sorted(entry for entry in self.store.parts.walk() if entry.path.endswith(".parquet"))
        names = [entry.path for entry in entries]
        for name, table in zip(names, in_parallel(self.sound_rows, names, self.threads), strict=True):
            self.note(name, table)
        if (self.part_of < 0).any():
            for table in in_parallel(self.sound_rows, names, self.threads):
                rows, samples = self.image_keys.find(table["image_key"].to_numpy())
                new = self.part_of[samples] < 0
                images = table.take(rows[new]).select(StoredImage._fields).to_pylist()
                self.stored |= {
                    i: StoredImage(**row) for i, row in zip(samples[new].tolist(), images, strict=True)
                }
        # Another prepare may be about to use a young one.
        old = {entry.path for entry in entries if time.time() - entry.modified > STALE_SECONDS}
        self.stale = sorted(old - set(self.parts))

    @property
    def threads(self) -> int:
        return min(self.store.parts.concurrency, 8)

    def sound_rows(self, part: str) -> pa.Table:
        """Rows whose shard is still there; a lost part or shard only means reading again."""
        columns = ["key", "image_key", *StoredImage._fields]
        try:
            table = self.read(part, columns)
        except (pa.ArrowInvalid, FileNotFoundError):
            return PART_SCHEMA.empty_table()
        shards = table["shard"].combine_chunks().dictionary_encode()
        sizes = np.array([self.shards.get(name, 0) for name in shards.dictionary.to_pylist()])
        lengths = table["length"].to_numpy()
        return table.filter((lengths == 0) | (table["offset"].to_numpy() + lengths <= sizes[shards.indices]))

    def note(self, part: str, table: pa.Table) -> None:
        _, samples = self.keys.find(table["key"].to_numpy())
        if len(samples := samples[self.part_of[samples] < 0]):
            self.part_of[samples] = len(self.parts)
            self.parts.append(part)

    def add(self, part: str) -> None:
        self.note(part, self.read(part, ["key"]))

    @property
    def unread(self) -> int:
        return int((self.part_of < 0).sum())

    def blocks(self, listing: Listing) -> Iterator[Block]:
        """The work left, cut in a way that does not depend on the number of workers."""
        limit = min(max(self.unread // 8, 32), BLOCK_SAMPLES)
        jobs: list[Job] = []
        size = 0
        for place in np.flatnonzero(self.part_of < 0):
            job = self.job(int(place), listing)
            if jobs and (len(jobs) == limit or size + job.image_bytes > BLOCK_BYTES):
                yield self.block(listing, jobs)
                jobs, size = [], 0
            jobs.append(job)
            size += 0 if job.stored else job.image_bytes
        if jobs:
            yield self.block(listing, jobs)

    def job(self, place: int, listing: Listing) -> Job:
        sample = self.source.samples[place]
        image = sample.image, listing.size(sample.image)
        label = sample.label, listing.size(sample.label) if sample.label else 0
        keys = int(self.keys.values[place]), int(self.image_keys.values[place])
        return Job(*keys, *image, *label, sample.inline, self.stored.get(place))

    def block(self, listing: Listing, jobs: list[Job]) -> Block:
        return Block(
            listing.root, self.store.shards, self.store.parts, self.source.format.parse, self.max_side, jobs
        )

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[tuple[Integers, pa.Table]]:
        """Every sample's row once, a part at a time, with the samples' places in the source."""
        if self.unread:
            raise UnavailableError(
                f"{self.store.parts} lacks what the workers wrote. Share it between nodes."
            )
        tables = in_parallel(
            lambda part: self.read(part, columns and ["key", *columns]), self.parts, self.threads
        )
        for number, table in enumerate(tables):
            rows, samples = self.keys.find(table["key"].to_numpy())
            chosen = self.part_of[samples] == number
            yield samples[chosen], table.take(rows[chosen])

    def forget_stale(self) -> None:
        for part in set(self.stale) - set(self.parts):
            (self.store.parts / part).delete()
