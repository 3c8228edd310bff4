"""Streams the ledger's rows into a manifest, with their final classes and splits."""

import hashlib
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from yolov5_dist.boxes import OBJECT, Integers
from yolov5_dist.datasets.census import SPLIT_NAMES, Census, box_rows
from yolov5_dist.datasets.findings import printable
from yolov5_dist.datasets.folders import TEST, TRAIN
from yolov5_dist.datasets.histogram import BoxHistogram
from yolov5_dist.datasets.ledger import Ledger
from yolov5_dist.datasets.store import ID_LENGTH

SCHEMA = pa.schema(
    [
        ("source", pa.string()),
        ("hash", pa.binary(32)),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("split", pa.string()),
        ("boxes", pa.list_(pa.float32())),  # x1, y1, x2, y2 of each box, end to end
        ("classes", pa.list_(pa.int32())),
        ("kinds", pa.list_(pa.uint8())),
        ("shard", pa.string()),
        ("offset", pa.int64()),
        ("length", pa.int64()),
        ("digest", pa.uint64()),  # of the image and its labels
    ]
)
SAMPLES = 12


class Manifest:
    """Also keeps the rows of a few images for the report: those in `pictured`, and some samples."""

    def __init__(self, ledger: Ledger, census: Census, pictured: set[str]) -> None:
        self.census = census
        self.histogram = BoxHistogram()
        self.counts = np.zeros((TEST + 1, len(census.classes.names)), np.int64)  # by split flag and class
        self.digests = np.zeros(len(census.samples), np.uint64)
        self.shards: set[str] = set()
        shown = np.fromiter((sample.image in pictured for sample in census.samples), bool)
        labelled = np.flatnonzero(census.labelled & (census.splits != 0))
        samples = labelled[np.argsort(census.contents[labelled])[:SAMPLES]]
        shown[samples] = True
        self.samples = [printable(census.samples[place].image) for place in samples]
        buffer, pictures = io.BytesIO(), [SCHEMA.empty_table()]
        with pq.ParquetWriter(buffer, SCHEMA) as writer:
            for places, table in ledger.tables():
                rows = self.rows(places, table)
                pictures.append(rows.filter(shown[places] & (table["width"].to_numpy() > 0)))
                writer.write_table(kept := rows.filter(census.splits[places] != 0))
                self.shards.update(kept["shard"].unique().to_pylist())
        self.data = buffer.getvalue()
        self.pictures = pa.concat_tables(pictures)

    def rows(self, places: Integers, table: pa.Table) -> pa.Table:
        classes = self.census.class_ids(places, table)
        wanted = classes >= 0
        rows, classes = box_rows(table)[wanted], classes[wanted]
        boxes = np.asarray(pc.list_flatten(table["boxes"])).reshape(-1, 4)[wanted]
        kinds = np.asarray(pc.list_flatten(table["kinds"]))[wanted]
        offsets = np.searchsorted(rows, np.arange(len(table) + 1)).astype(np.int32)
        sizes, splits = np.column_stack([table["width"], table["height"]]), self.census.splits[places]
        np.add.at(self.counts, (splits[rows], classes), 1)
        targets = (splits[rows] == TRAIN) & (kinds == OBJECT)
        self.histogram.add(boxes[targets], sizes[rows[targets]])
        labels = np.column_stack([boxes + 0.0, classes, kinds]).astype("<f4")
        spans = zip(table["hash"].to_pylist(), sizes.astype("<i4"), offsets[:-1], offsets[1:], strict=True)
        digests = b"".join(
            hashlib.blake2b(content + size.tobytes() + labels[start:end].tobytes(), digest_size=8).digest()
            for content, size, start, end in spans
        )
        self.digests[places] = np.frombuffer(digests, "<u8")
        columns = {
            "source": [printable(self.census.samples[place].image) for place in places.tolist()],
            "split": [SPLIT_NAMES.get(flag, "") for flag in splits.tolist()],
            "boxes": pa.ListArray.from_arrays(4 * offsets, boxes.ravel()),
            "classes": pa.ListArray.from_arrays(offsets, classes),
            "kinds": pa.ListArray.from_arrays(offsets, kinds),
            "digest": self.digests[places],
        }
        return pa.table(
            [columns[name] if name in columns else table[name] for name in SCHEMA.names], schema=SCHEMA
        )

    def identity(self) -> str:
        identity = hashlib.sha256(json.dumps(self.census.classes.names).encode())
        for flag in SPLIT_NAMES:
            digests = np.sort(self.digests[self.census.splits == flag]).astype("<u8")
            identity.update(len(digests).to_bytes(8) + digests.tobytes())
        return identity.hexdigest()[:ID_LENGTH]

    def splits(self) -> dict[str, dict[str, int]]:
        return {
            name: {"images": int((self.census.splits == flag).sum()), "boxes": int(self.counts[flag].sum())}
            for flag, name in SPLIT_NAMES.items()
        }

    def boxes_by_class(self) -> dict[str, list[int]]:
        return {name: self.counts[flag].tolist() for flag, name in SPLIT_NAMES.items()}
