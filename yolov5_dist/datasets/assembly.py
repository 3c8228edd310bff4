"""From a complete ledger to the files of a version."""

import csv
import hashlib
import io
import json
import time
from collections import Counter
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import numpy as np

from yolov5_dist.datasets import memory as memory_file
from yolov5_dist.datasets.blocks import to_parquet
from yolov5_dist.datasets.census import Census, group_pattern
from yolov5_dist.datasets.findings import KINDS, LISTED, PICTURED, Finding, printable
from yolov5_dist.datasets.guards import objection, shrinkage
from yolov5_dist.datasets.ledger import Ledger
from yolov5_dist.datasets.manifest import Manifest
from yolov5_dist.datasets.memory import Memory
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.storage import locate
from yolov5_dist.threads import in_parallel

RARE_BOXES, RARE_SHARE = 10, 0.01


def assemble(
    ledger: Ledger,
    settings: SourceSettings,
    previous: DatasetVersion | None,
    fingerprint: str,
    *,
    for_training: bool,
) -> tuple[DatasetVersion, str | None]:
    """Writes all but the report and the index. Given a reason to refuse, it writes them among the refused."""
    census = Census(ledger, settings, previous.classes if previous else [])
    earlier = Memory.of(previous)
    memory = Memory(earlier.drawn, earlier.drawn_splits)
    census.split(memory, group_pattern(settings))
    findings = in_order(census.findings)
    pictured = {image for finding in leading(findings, PICTURED) for image in (finding.image, finding.twin)}
    manifest = Manifest(ledger, census, pictured)
    findings = in_order(findings + rare_classes(manifest))
    kept = census.splits != 0
    memory.paths, memory.contents = census.paths[kept], census.contents[kept]
    memory.digests, memory.splits = manifest.digests[kept], census.splits[kept]
    shards, identity = ledger.store.shard_sizes(), manifest.identity()
    version = DatasetVersion(
        location=ledger.store.versions / identity,
        id=identity,
        preparation=hashlib.sha256(manifest.data + fingerprint.encode()).hexdigest()[:12],
        source=str(locate(settings.data)),
        source_format=ledger.source.format.name,
        created=time.time(),
        classes=census.classes.names,
        splits=manifest.splits(),
        findings=dict(Counter(finding.code for finding in findings)),
        quarantined=len({finding.image or finding.file for finding in findings if finding.quarantines}),
        shards={name: shards.get(name, 0) for name in sorted(manifest.shards)},
        volume=volume_of(census, findings),
        changes=changes(memory, earlier, census, previous),
        fingerprint=fingerprint,
    )
    shrunk = shrinkage(version, previous) if previous and not settings.allow_shrink else None
    if refusal := objection(version, findings, for_training=for_training) or shrunk:
        version = replace(version, location=ledger.store.refused, preparation="last")
    write_files(version, manifest, memory, findings)
    return version, refusal


def in_order(findings: list[Finding]) -> list[Finding]:
    rank = {code: place for place, code in enumerate(KINDS)}
    return sorted(findings, key=lambda finding: (rank[finding.code], finding.file))


def leading(findings: list[Finding], count: int) -> list[Finding]:
    groups = groupby(findings, key=lambda finding: finding.code)
    return [finding for _, group in groups for finding in islice(group, count)]


def rare_classes(manifest: Manifest) -> list[Finding]:
    totals = manifest.counts[1:].sum(axis=0).tolist()
    limit = min(RARE_BOXES, max(2, RARE_SHARE * sum(totals))) if sum(totals) > 2 * RARE_BOXES else 1
    named = zip(manifest.census.classes.names, totals, strict=True)
    return [Finding("rare-class", "", f"{name} has {total}") for name, total in named if total < limit]


def volume_of(census: Census, findings: list[Finding]) -> dict[str, int]:
    """Counted before `ignore` and before leaks leave train, which are no sign of a failed upload."""
    unlabelled = sum(finding.code == "unlabelled-image" for finding in findings)
    return {
        "images": int(census.usable.sum()),
        "boxes": int(census.boxes[census.usable].sum()),
        "distinct": len(np.unique(census.contents[census.usable])),
        "listed": len(census.samples) + unlabelled,
        "labelless": int((census.boxes[census.usable] == 0).sum()) + unlabelled,
    }


def changes(
    memory: Memory, earlier: Memory, census: Census, previous: DatasetVersion | None
) -> dict[str, Any]:
    if previous is None:
        return {}
    names = census.classes.names
    return {
        "previous": previous.id,
        "images": memory.changes_since(earlier),
        "new_classes": [name for name in names if name not in previous.classes],
        "lost_classes": [name for name in previous.classes if name not in names],
    }


def write_files(version: DatasetVersion, manifest: Manifest, memory: Memory, findings: list[Finding]) -> None:
    summary = {
        "boxes_by_class": manifest.boxes_by_class(),
        "samples": manifest.samples,
        "findings": [list(map(printable, finding)) for finding in leading(findings, LISTED)],
    }
    files = {
        "manifest.parquet": manifest.data,
        "histogram.npz": manifest.histogram.to_bytes(),
        memory_file.FILE: memory.to_bytes(),
        "pictures.parquet": to_parquet(manifest.pictures),
        "summary.json": json.dumps(summary).encode(),
        "findings.csv": to_csv(findings),
    }
    folder = version.folder
    list(in_parallel(lambda name: (folder / name).write_bytes(files[name]), files, len(files)))


def to_csv(findings: list[Finding]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["code", "file", "detail", "action"])
    for code, file, detail, *_ in findings:
        writer.writerow([code, inert(file), inert(detail), KINDS[code].action])
    return printable(text.getvalue()).encode("utf-8-sig")  # Excel needs the mark.


def inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
