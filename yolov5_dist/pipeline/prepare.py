"""The prepare stage: from a source to a dataset version."""

import hashlib
import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolov5_dist.datasets.findings import printable
from yolov5_dist.datasets.listing import Listing
from yolov5_dist.datasets.names import given_names
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.datasets.source import Source, Survey
from yolov5_dist.datasets.store import READER, SourceStore, find_version
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.model.settings import ModelSettings
from yolov5_dist.pipeline.prepare_settings import PrepareJob
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.reports.dataset_text import describe
from yolov5_dist.storage import Location, locate
from yolov5_dist.threads import in_parallel

if TYPE_CHECKING:
    from yolov5_dist.datasets.blocks import BlockResult
    from yolov5_dist.datasets.ledger import Ledger

MAX_LOCAL_THREADS = 4


@dataclass(frozen=True)
class Prepared:
    version: DatasetVersion
    images_read: int


def prepare(job: PrepareJob, progress: Progress = SILENT) -> dict[str, Any]:
    from yolov5_dist.datasets.anchors import fit_anchors
    from yolov5_dist.reports.dataset_report import report_for

    storage = locate(job.storage)
    target = locate(job.export_yolo) if job.export_yolo else None
    if target:
        from yolov5_dist.datasets.export import check_target, export_yolo

        check_target(target, locate(job.data))
    anchors, are_placeholders = model_anchors(job, storage, progress)
    prepared = prepare_dataset(job, storage, progress)
    version = prepared.version
    fit = fit_anchors(version, anchors, job.imgsz, force=are_placeholders)
    result = {
        "version": version.id,
        "location": str(version.location),
        "format": version.source_format,
        "classes": version.classes,
        "splits": version.splits,
        "images_read": prepared.images_read,
        "quarantined": version.quarantined,
        "findings": version.findings,
        "changes": version.changes,
        "anchors": fit.anchors.astype(float).round(2).tolist(),
        "anchors_replaced": fit.replaced,
        "best_possible_recall": round(fit.best_possible_recall, 6),
        "report": str(report_for(version, fit, job.imgsz)),
    }
    return result | {"export": str(export_yolo(version, target, progress))} if target else result


def model_anchors(model: ModelSettings, storage: Location, progress: Progress) -> tuple[Any, bool]:
    """The model's own anchors in pixels, and whether they are placeholders. No release is downloaded."""
    from yolov5_dist.model.spec import load_spec, shipped_names

    release = (model.weights or "yolov5s").removesuffix(".pt")
    if model.weights and not model.cfg and (Path(model.weights).is_file() or release not in shipped_names()):
        from yolov5_dist.model.weights import read_weights
        from yolov5_dist.pipeline.weights import fetch_weights

        return read_weights(fetch_weights(model.weights, storage, progress)).pixel_anchors, False
    spec = load_spec(model.cfg or release)
    return spec.anchors, spec.placeholder_anchors


def prepare_dataset(
    source: SourceSettings,
    storage: Location,
    progress: Progress = SILENT,
    *,
    distributed: bool = True,
    for_training: bool = True,
) -> Prepared:
    """Ray starts only if there are files to read. Without `for_training`, train or val may be empty."""
    if version := find_version(source.data, storage):
        check_no_source_settings(source, version)
        prepared = Prepared(version, 0)
    else:
        prepared = prepare_source(
            source, storage, progress, distributed=distributed, for_training=for_training
        )
    for line in describe(prepared.version, prepared.images_read):
        progress.say(line)
    return prepared


def check_no_source_settings(source: SourceSettings, version: DatasetVersion) -> None:
    for field in fields(SourceSettings):
        if field.name not in ("data", "allow_shrink") and getattr(source, field.name):
            raise InputError(
                f"Setting '{field.name}' cannot change dataset version {version.id}. "
                f"Drop it, or give --data {version.source}."
            )


def prepare_source(
    settings: SourceSettings, storage: Location, progress: Progress, *, distributed: bool, for_training: bool
) -> Prepared:
    settings = replace(settings, names=given_names(settings.names))
    survey, store = Survey(settings, storage), SourceStore.of(settings, storage)
    previous = store.previous()

    def is_unchanged() -> bool:
        if not previous or previous.fingerprint != fingerprint_of(survey) or not store.is_whole(previous):
            return False
        return not for_training or all(previous.splits[name]["boxes"] for name in ("train", "val"))

    # A yaml may lead outside the first listing, so the second look can succeed where the first does not.
    verdicts = store.verdicts()
    source = None if is_unchanged() else survey.source(verdicts)
    if previous and (source is None or is_unchanged()):
        return Prepared(replace(previous, changes={"previous": previous.id}), 0)
    assert source
    progress.say(f"Reading {source.format.name} labels from {printable(source.origin)}")
    fingerprint = fingerprint_of(survey)
    ledger, images_read = read_new_files(survey, source, store, progress, distributed=distributed)
    store.keep_verdicts(verdicts)
    survey.listing.files.clear()  # The largest thing that the driver holds.

    from yolov5_dist.datasets.assembly import assemble
    from yolov5_dist.reports.dataset_report import write_default_report

    version, refusal = assemble(ledger, settings, previous, fingerprint, for_training=for_training)
    write_default_report(version, refusal)
    if refusal:
        raise InputError(
            f"No dataset version was made of {version.source}. {refusal}\nReport: {version.report}"
        )
    store.publish(version)
    ledger.forget_stale()
    return Prepared(version, images_read)


def fingerprint_of(survey: Survey) -> str:
    given = survey.settings
    settings = [
        list(given.names),
        sorted(given.rename.items()),
        sorted(given.ignore),
        given.group_by,
        given.max_side,
    ]
    return hashlib.sha256(ascii([READER, survey.listing.checksum(), settings]).encode()).hexdigest()


def read_new_files(
    survey: Survey, source: Source, store: SourceStore, progress: Progress, *, distributed: bool
) -> tuple["Ledger", int]:
    from yolov5_dist.datasets.census import group_pattern
    from yolov5_dist.datasets.ledger import Ledger

    group_pattern(survey.settings)
    store.claim()
    ledger = Ledger(store, survey.listing, source, survey.settings.max_side)
    total, done = ledger.unread, 0
    if total:
        progress.advance("Reading images", 0, total)
        # Closing at once, on Ctrl-C too, is what shuts an embedded Ray down.
        with closing(read_blocks(ledger, survey.listing, progress, distributed=distributed)) as results:
            for result in results:
                ledger.add(result.part)
                done += result.samples
                progress.advance("Reading images", done, total)
    return ledger, total - len(ledger.stored)


def read_blocks(
    ledger: "Ledger", listing: Listing, progress: Progress, *, distributed: bool
) -> Generator["BlockResult", None, None]:
    from yolov5_dist.datasets.blocks import read_block

    if not distributed:
        yield from in_parallel(
            read_block, ledger.blocks(listing), min(os.cpu_count() or 1, MAX_LOCAL_THREADS)
        )
        return
    from yolov5_dist.cluster.connection import session
    from yolov5_dist.cluster.data import map_blocks
    from yolov5_dist.cluster.nodes import check_shared, check_visible, wait_for_room
    from yolov5_dist.cluster.resources import Layout

    image = listing.location(ledger.source.samples[0].image)
    with session():
        wait_for_room(Layout(fewest=1, most=1, gpu=False, cpus=1), progress)
        check_visible("--data", image)
        check_shared("--storage", ledger.store.storage)
        yield from map_blocks(read_block, ledger.blocks(listing))
