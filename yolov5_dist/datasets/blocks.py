"""A worker's task: read a block of samples, and write a shard of images and a part of the ledger."""

import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from yolov5_dist.datasets import geometry
from yolov5_dist.datasets.annotation import MAX_LABEL_BYTES, Annotation, AnnotationError, Shape
from yolov5_dist.datasets.findings import printable
from yolov5_dist.datasets.inspection import Inspection, refused
from yolov5_dist.datasets.inspector import BATCH_BYTES, Inspector, inspector
from yolov5_dist.datasets.listing import read_file, resolve
from yolov5_dist.errors import UnavailableError
from yolov5_dist.storage import Location
from yolov5_dist.threads import in_parallel

LARGE_FILE_BYTES = 64 * 2**20
MAX_FILE_BYTES = 2**30
SMALL_BLOCK = 128  # samples; not worth starting a second decoder for
MAX_NOTES = 100  # for one image


class StoredImage(NamedTuple):
    """What is known of an image file, whatever its labels say."""

    hash: bytes
    width: int  # upright, as stored in the shard; zero if the image is unusable
    height: int
    source_width: int
    source_height: int
    orientation: int
    intact_rows: int
    likeness: int
    image_notes: str  # JSON pairs of a finding's code and detail
    shard: str
    offset: int
    length: int


IMAGE_TYPES = [
    pa.binary(32),
    *[pa.int32()] * 6,
    pa.uint64(),
    pa.string(),
    pa.string(),
    pa.int64(),
    pa.int64(),
]
PART_SCHEMA = pa.schema(
    [
        ("key", pa.uint64()),
        ("image_key", pa.uint64()),
        *zip(StoredImage._fields, IMAGE_TYPES, strict=True),
        ("usable", pa.bool_()),
        ("label_notes", pa.string()),
        ("labels", pa.list_(pa.string())),
        ("boxes", pa.list_(pa.float32())),
        ("kinds", pa.list_(pa.uint8())),
    ]
)


class Job(NamedTuple):
    key: int  # of both files' paths and stamps
    image_key: int
    image: str
    image_bytes: int
    label: str
    label_bytes: int
    inline: Annotation | AnnotationError | None
    stored: StoredImage | None  # where only the label is new


@dataclass(frozen=True)
class Block:
    root: Location
    shards: Location
    parts: Location
    parse: Callable[[bytes], Annotation] | None
    max_side: int | None
    jobs: list[Job]


class BlockResult(NamedTuple):
    part: str
    samples: int


def read_block(block: Block) -> BlockResult:
    """Names follow from content and the part is written last, so a block may be killed or run twice."""
    shard = Shard()
    images, labels = [], []
    files = in_parallel(partial(fetch, block), block.jobs, block.root.concurrency)
    # With one decoder, a core idles for a quarter of the time while the two processes take turns.
    decoders = 2 if len(block.jobs) > SMALL_BLOCK else 1
    for batch in in_parallel(partial(examine, block), batches(files), decoders):
        for (job, data, label), inspection in batch:
            images.append(job.stored or shard.add(data, inspection))
            labels.append(label_columns(block, job, label, images[-1]))
    name = shard.write(block.shards)
    rows = [
        (
            job.key,
            job.image_key,
            *(image._replace(shard=name) if image.width and not job.stored else image),
            *label,
        )
        for job, image, label in zip(block.jobs, images, labels, strict=True)
    ]
    data = to_parquet(pa.table(list(zip(*rows, strict=True)), schema=PART_SCHEMA))
    part = hashlib.sha256(data).hexdigest()[:32] + ".parquet"
    (block.parts / part).write_bytes(data)
    return BlockResult(part, len(rows))


def to_parquet(table: pa.Table) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


class Fetched(NamedTuple):
    job: Job
    image: bytes  # of a large one only the start, which may be enough to refuse it
    label: bytes


def fetch(block: Block, job: Job) -> Fetched:
    start = 2**20 if job.image_bytes > LARGE_FILE_BYTES else None
    image = b"" if job.stored else read_file(resolve(block.root, job.image), start)
    wanted = job.label and not job.inline and job.label_bytes <= MAX_LABEL_BYTES
    return Fetched(job, image, read_file(resolve(block.root, job.label)) if wanted else b"")


def batches(files: Iterable[Fetched]) -> Iterator[list[Fetched]]:
    batch, size = [], 0
    for item in files:
        batch.append(item)
        size += len(item.image) + len(item.label)
        if size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def examine(block: Block, batch: list[Fetched]) -> list[tuple[Fetched, Inspection]]:
    fresh = [item.image for item in batch if not item.job.stored]
    try:
        with inspector() as inspect:
            found = iter(inspect(fresh, block.max_side))
            return [
                (item, Inspection()) if item.job.stored else completed(block, item, next(found), inspect)
                for item in batch
            ]
    except MemoryError:
        largest = max(batch, key=lambda item: item.job.image_bytes).job.image
        raise UnavailableError(f"Ran out of memory decoding {largest}. Free some, and run again.") from None


def completed(
    block: Block, item: Fetched, found: Inspection, inspect: Inspector
) -> tuple[Fetched, Inspection]:
    """Reads the rest of a large file whose start gave no reason to refuse it."""
    if item.job.image_bytes <= LARGE_FILE_BYTES or "oversized-image" in dict(found.notes):
        return item, found
    if item.job.image_bytes > MAX_FILE_BYTES:
        return item, refused("oversized-image", "the file is over the limit of 1 GB")
    whole = read_file(resolve(block.root, item.job.image))
    return item._replace(image=whole), inspect([whole], block.max_side)[0]


class Shard:
    """Encoded images end to end."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self.size = 0
        self.identity = hashlib.sha256()

    def add(self, data: bytes, found: Inspection) -> StoredImage:
        digest = hashlib.sha256(data).digest()
        offset = self.size
        if found.size[0]:
            self.pieces.append(found.replacement or data)
            self.size += len(self.pieces[-1])
            self.identity.update(digest + (found.replacement or b""))
        facts = (*found.kept_size, *found.size, found.orientation, found.intact_rows, found.likeness)
        return StoredImage(digest, *facts, to_json(list(found.notes)), "", offset, self.size - offset)

    def write(self, folder: Location) -> str:
        name = self.identity.hexdigest()[:32] + ".shard"
        if self.size:
            (folder / name).write_pieces(self.pieces)
        return name


def label_columns(block: Block, job: Job, data: bytes, image: StoredImage) -> tuple[Any, ...]:
    if not image.width:
        return False, "", [], [], []
    try:
        shapes, notes = place(annotation_of(block, job, data), image)
    except AnnotationError as error:
        return False, to_json([(error.code, str(error))]), [], [], []
    boxes = [value for shape in shapes for value in shape[1:5]]
    return True, to_json(notes), [shape.label for shape in shapes], boxes, [shape.kind for shape in shapes]


def annotation_of(block: Block, job: Job, data: bytes) -> Annotation:
    if isinstance(job.inline, AnnotationError):
        raise job.inline
    if job.inline:
        return job.inline
    if not job.label or not block.parse:
        return Annotation(notes={"background-image": ""})
    if job.label_bytes > MAX_LABEL_BYTES:
        raise AnnotationError(f"{job.label_bytes / 1e6:.0f} MB is over the limit", "oversized-annotation")
    return block.parse(data)


def place(annotation: Annotation, image: StoredImage) -> tuple[list[Shape], geometry.Notes]:
    width, height = size = image.source_width, image.source_height
    shapes, notes = geometry.place(annotation, size, image.orientation)
    if image.intact_rows:
        stored = size[::-1] if image.orientation >= 5 else size
        lost = geometry.turned(Shape("", 0, image.intact_rows, *stored), stored, image.orientation)
        if touching := next((shape for shape in shapes if geometry.overlap(shape, lost)), None):
            raise AnnotationError(f"{geometry.describe(touching)} touches the lost rows", "truncated-image")
    if (image.width, image.height) != size:
        shapes = geometry.scaled(shapes, image.width / width, image.height / height)
        shapes = geometry.tidy(shapes, (image.width, image.height), notes)
    return shapes, notes


def to_json(notes: geometry.Notes) -> str:
    return json.dumps([(code, printable(text[:300])) for code, text in notes[:MAX_NOTES]]) if notes else ""
