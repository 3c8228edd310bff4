"""The gate's verdict in words, for the screen and the report alike."""

from collections.abc import Iterator, Mapping
from typing import Any


def verdict_lines(verdict: Mapping[str, Any]) -> Iterator[str]:
    left_out = f" ({verdict['images_left_out']} more were trained on)" if verdict["images_left_out"] else ""
    yield (
        f"Holdout: {verdict['images']} {verdict['holdout']} images{left_out}; "
        f"mAP50 {verdict['map50']:.3f}, mAP50-95 {verdict['map50_95']:.3f}."
    )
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
