"""The gate's verdict in words, for the screen and the report alike."""

from collections.abc import Iterator, Mapping
from typing import Any

from yolov5_dist.words import counted


def verdict_lines(verdict: Mapping[str, Any]) -> Iterator[str]:
    left_out = f" (without {count} that training saw)" if (count := verdict["images_left_out"]) else ""
    images = counted(verdict["images"], f"{verdict['holdout']} image")
    yield f"Holdout: {images}{left_out}; mAP50 {verdict['map50']:.3f}, mAP50-95 {verdict['map50_95']:.3f}."
    if verdict["interval"]:
        lower, upper = verdict["interval"]
        yield (
            f"Gain in mAP50-95 over version {verdict['champion']}: {verdict['gain']:+.3f}, "
            f"with one-sided 90% bounds of {lower:+.3f} and {upper:+.3f}."
        )
    if verdict["biased"]:
        yield "Biased: there is no test split, and val also chose the best epoch."
    if verdict["low_evidence"]:
        yield "Low evidence: the holdout has under 30 images."
    for reason in verdict["reasons"]:
        yield f"Not promoted, because {reason}."
