"""`predict`: batch inference to Parquet.

The images are cut into parts, each named by a hash of the model, the options and its files. A part is
written whole or not at all, so a rerun does just the missing ones and then removes the outdated.
"""

import dataclasses
import functools
import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from yolov5_dist.cluster import nodes
from yolov5_dist.cluster.actors import map_on_actors
from yolov5_dist.cluster.connection import connected, session
from yolov5_dist.cluster.resources import Layout, lay_out, places, read_request
from yolov5_dist.errors import InputError
from yolov5_dist.images import IMAGE_SUFFIXES
from yolov5_dist.model.registry import block_sources, load_blocks
from yolov5_dist.pipeline.lease import try_lease
from yolov5_dist.pipeline.predict_part import Order, PartWriter
from yolov5_dist.pipeline.predict_settings import PredictJob
from yolov5_dist.pipeline.start import file_hash
from yolov5_dist.pipeline.weights import fetch_weights
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.storage import Entry, Location, locate

PART_NAME = re.compile(r"part-[0-9a-f]{24}\.parquet")
# Cores that share a batch also share its weights in their cache; beyond a few, they wait for each other.
CORES_A_PROCESS = 4
USUAL_PART_IMAGES, MOST_PART_IMAGES = 512, 1024
# Parquet readers pass over names that start with an underscore or a dot.
SOURCE_NOTE, DONE_NOTE, LEASE = "_SOURCE", "_SUCCESS", ".lease"


def predict(job: PredictJob, progress: Progress = SILENT) -> dict[str, Any]:
    source, output = locate(job.source), locate(job.output)
    read_request(job)
    load_blocks(job.blocks)
    images = list_images(source)
    weights = fetch_weights(job.weights, locate(job.storage), progress)
    options = {"conf": job.conf_thres, "iou": job.iou_thres, "max_det": job.max_det}
    parts = dict(named_parts(images, json.dumps([file_hash(weights), job.imgsz, options])))
    with try_lease(output / LEASE) as lease:
        if not lease:
            raise InputError(
                f"Another `predict` is writing to {output}. Wait for it, or choose another --output."
            )
        present = claim_output(output, source)
        missing = [(name, paths) for name, paths in parts.items() if name not in present]
        if missing:
            # Workers cannot see the caller's disk, but they all see the output.
            (copy := output / f".model{weights.suffix}").write_bytes(weights.read_bytes())
            errors = write_parts(
                job, Order(source, output, copy, block_sources(), job.imgsz, options), missing, progress
            )
            copy.delete()
        for name in present - parts.keys():
            (output / name).delete()
        (output / DONE_NOTE).write_bytes(b"")
    predicted = sum(len(paths) for _, paths in missing)
    return {
        "output": str(output),
        "images": len(images),
        "predicted": predicted,
        "errors": errors if missing else 0,
    }


def list_images(source: Location) -> list[Entry]:
    images = sorted(entry for entry in source.walk() if is_image(PurePosixPath(entry.path)))
    if not images:
        raise InputError(
            f"{source} is missing or holds no images. Give --source a folder or an s3:// prefix."
        )
    return images


def is_image(path: PurePosixPath) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not any(
        part.startswith((".", "__MACOSX")) for part in path.parts
    )


def named_parts(images: list[Entry], settings: str) -> Iterator[tuple[str, list[str]]]:
    """Where a part ends depends on the file's name, so an added image changes only its own part."""
    part: list[Entry] = []
    for image in images:
        part.append(image)
        ends = zlib.crc32(image.path.encode(errors="replace")) % USUAL_PART_IMAGES == 0
        if ends or len(part) == MOST_PART_IMAGES or image is images[-1]:
            digest = hashlib.sha256(
                json.dumps([settings, [entry[:3] for entry in part]]).encode()
            ).hexdigest()
            yield f"part-{digest[:24]}.parquet", [entry.path for entry in part]
            part = []


def claim_output(output: Location, source: Location) -> set[str]:
    """The parts that are there already."""
    names = {entry.path for entry in output.walk() if not entry.path.startswith(".")}
    if names and (
        SOURCE_NOTE not in names or (output / SOURCE_NOTE).read_bytes() != json.dumps(str(source)).encode()
    ):
        raise InputError(
            f"{output} holds other files, or another source's predictions. Choose an empty --output."
        )
    (output / SOURCE_NOTE).write_bytes(json.dumps(str(source)).encode())
    (output / DONE_NOTE).delete()
    return set(filter(PART_NAME.fullmatch, names))


def write_parts(job: PredictJob, order: Order, parts: list[tuple[str, list[str]]], progress: Progress) -> int:
    """Returns the number of images that could not be read."""
    total, done, errors = sum(len(paths) for _, paths in parts), 0, 0
    with session(job.wait_minutes), connected():
        nodes.check_shared("--output", order.output)
        layout = pool_layout(job, len(parts))
        nodes.wait_for_room(layout, progress)
        for images, failed in map_on_actors(
            functools.partial(PartWriter, order, layout.cpus, layout.gpu), parts, layout
        ):
            done, errors = done + images, errors + failed
            progress.advance("Predicting", done, total)
    return errors


def pool_layout(job: PredictJob, parts: int) -> Layout:
    request, present, possible = read_request(job), nodes.present_nodes(), nodes.possible_nodes()
    gpu = lay_out(request, present, possible, loaders=0).gpu
    cores = min([CORES_A_PROCESS, *(int(node.cpus) for node in possible if node.cpus >= 1)])
    fewest, most = request.ranks or (1, max(places(present, gpu, 1 if gpu else cores), 1))
    request = dataclasses.replace(
        request, ranks=(min(fewest, parts), min(most, parts, max(places(possible, gpu), fewest)))
    )
    return lay_out(request, present, possible, loaders=7)
