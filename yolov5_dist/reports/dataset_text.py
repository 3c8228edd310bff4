"""A dataset version in a few lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from yolov5_dist.datasets.findings import KINDS, Finding, printable
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.words import counted

EXAMPLES = 3
CLASSES_SHOWN = 12


def read_summary(version: DatasetVersion) -> dict[str, Any]:
    """Boxes by class, sample images, and the first findings of each code."""
    summary: dict[str, Any] = json.loads((version.folder / "summary.json").read_bytes())
    return summary | {"findings": [Finding(*row) for row in summary["findings"]]}


def describe(version: DatasetVersion, images_read: int) -> list[str]:
    # A file's name must not be able to drive the terminal.
    return [re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", printable(line)) for line in lines(version, images_read)]


def lines(version: DatasetVersion, images_read: int) -> Iterator[str]:
    yield f"Dataset version {version.id} ({version.source_format}, {counted(images_read, 'image')} read)"
    for name, split in version.splits.items():
        if split["images"]:
            images, boxes = column(split["images"], "image", 9), column(split["boxes"], "box", 11)
            yield f"  {name:<6}{images}{boxes}".rstrip()
    more = ", ..." if len(version.classes) > CLASSES_SHOWN else ""
    yield f"  classes ({len(version.classes)}): {', '.join(version.classes[:CLASSES_SHOWN])}{more}"
    if version.changes:
        yield f"  {changes_text(version)}"
    findings = read_summary(version)["findings"] if version.findings else []
    for code, count in version.findings.items():
        examples = list(dict.fromkeys(f.file or f.detail for f in findings if f.code == code))
        shown = ", ".join(examples[:EXAMPLES]) + (", ..." if len(examples) > EXAMPLES else "")
        yield f"  {code} ({count:,}): {KINDS[code].action}. {shown}".rstrip()


def column(count: int, noun: str, width: int) -> str:
    number, word = counted(count, noun).split()
    return f"{number:>{width}} {word:<6}"


def changes_text(version: DatasetVersion) -> str:
    changes = version.changes
    if changes["previous"] == version.id:
        return "Unchanged since the last prepare"
    words = {"moved": "moved to another split"}
    parts = [f"{count:,} {words.get(what, what)}" for what, count in changes["images"].items() if count]
    for key in ("new_classes", "lost_classes"):
        parts += [f"{key.replace('_', ' ')}: {', '.join(changes[key])}"] if changes[key] else []
    return f"Since version {changes['previous']}: {'; '.join(parts) or 'the order of the classes changed'}"
