"""The gate's report: one page that needs no other file."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from yolov5_dist.evaluation.comparison import Comparison
from yolov5_dist.evaluation.gate import RISK
from yolov5_dist.evaluation.matching import ImageScore
from yolov5_dist.evaluation.metrics import Scores
from yolov5_dist.images import decode
from yolov5_dist.inference.letterbox import resize_long_side
from yolov5_dist.reports.drawing import draw_boxes, encode_picture
from yolov5_dist.reports.verdict import verdict_lines

PICTURE_SIDE = 480


@dataclass(frozen=True)
class Example:
    source: str
    encoded: bytes
    candidate: ImageScore
    champion: ImageScore


def gate_report(
    title: str,
    verdict: Mapping[str, Any],
    scores: Scores,
    comparison: Comparison | None,
    examples: Sequence[Example],
    names: Sequence[str],
) -> str:
    source = (Path(__file__).parent / "templates" / "gate.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(source).render(
        title=title,
        verdict=verdict,
        lines=list(verdict_lines(verdict)),
        scores=scores,
        comparison=comparison,
        risk=RISK,
        examples=[(example.source, pictures(example, names, scores.confidence)) for example in examples],
    )


def pictures(example: Example, names: Sequence[str], confidence: float) -> dict[str, str]:
    """Base64 JPEGs by caption."""
    full = decode(example.encoded)
    pixels, labels = resize_long_side(full, PICTURE_SIDE), example.candidate.labels
    drawn = {"Labels": (labels.boxes, labels.classes)}
    for caption, image in (("Champion", example.champion), ("Candidate", example.candidate)):
        shown = np.flatnonzero(image.scores >= confidence)
        drawn[caption] = (image.boxes[shown], image.classes[shown])
    gain = PICTURE_SIDE / max(full.shape[:2])
    return {
        caption: base64.b64encode(
            encode_picture(draw_boxes(pixels, boxes * gain, classes, [names[number] for number in classes]))
        ).decode()
        for caption, (boxes, classes) in drawn.items()
    }
