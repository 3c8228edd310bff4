"""What a consumer should know about a registered version, in Markdown."""

import re
from collections.abc import Mapping
from typing import Any


def model_card(name: str, facts: Mapping[str, Any], metrics: Mapping[str, Any]) -> str:
    parent = facts["parent"]["weights"] if facts["parent"] else "none: trained from scratch"
    lineage = {
        "Dataset version": facts["dataset_version"],
        "Starting weights": parent,
        "Licence of the starting weights": facts["licence"] or "no terms inherited",
        "Settings": ", ".join(f"{key}={value}" for key, value in facts["settings"].items()),
        "yolov5-dist": facts["package_version"],
    }
    scored = {row["name"]: row for row in metrics["per_class"]}
    return "\n".join(
        [
            f"# {as_text(name)}",
            "",
            f"A YOLOv5 detector for images scaled to {facts['imgsz']} pixels. On "
            f"{metrics['images']} validation "
            f"images it scores mAP50 {metrics['map50']:.3f} and mAP50-95 {metrics['map50_95']:.3f}. "
            f"Its F1 is best at `conf` {facts['confidence']}.",
            "",
            "It takes a column `image` of encoded bytes (base64 over REST) and the parameters "
            "`conf`, `iou` and "
            "`max_det`. Each row of the answer has `boxes` (x1, y1, x2, y2 in pixels of the upright image), "
            "`scores`, `names` and `error`.",
            "",
            *(f"- {label}: {as_text(value)}" for label, value in lineage.items()),
            "",
            "## Classes",
            "",
            "| Class | Validation boxes | mAP50 | mAP50-95 |",
            "|---|--:|--:|--:|",
            *(class_row(each, scored.get(each)) for each in facts["classes"]),
            "",
        ]
    )


def class_row(name: str, row: Mapping[str, Any] | None) -> str:
    figures = f"{row['boxes']} | {row['map50']:.3f} | {row['map50_95']:.3f}" if row else "0 | - | -"
    return f"| {as_text(name)} | {figures} |"


def as_text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#!])", r"\\\1", " ".join(str(value).split()))
