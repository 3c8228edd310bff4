"""Scoring a candidate and the champion on images that neither has learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from yolov5_dist.boxes import Integers
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.evaluation import gate
from yolov5_dist.evaluation.comparison import Comparison, compare, most_worsened
from yolov5_dist.evaluation.gate_settings import GateSettings
from yolov5_dist.evaluation.metrics import summarise
from yolov5_dist.evaluation.scoring import score_images
from yolov5_dist.pipeline.start import image_marks
from yolov5_dist.pipeline.travelling import TravellingModel
from yolov5_dist.reports.gate_report import Example, gate_report
from yolov5_dist.training.data import class_names, open_split

EXAMPLES = 8


@dataclass(frozen=True, kw_only=True)
class Case:
    title: str
    models: list[TravellingModel]  # the candidate, then any champion
    champion: str | None  # its number
    trained_on: Integers  # the marks of the images that either has learned from
    dataset: DatasetVersion
    settings: GateSettings
    single_class: bool
    device: str | None


def judge(case: Case) -> tuple[dict[str, Any], str]:
    """The verdict and its report."""
    holdout = "test" if case.dataset.splits.get("test", {}).get("boxes") else "val"
    split, names = (
        open_split(case.dataset, holdout, case.single_class),
        class_names(case.dataset, case.single_class),
    )
    unseen = np.flatnonzero(~np.isin(image_marks(list(split.hashes)), case.trained_on)).tolist()
    detectors = [model.detector(device=case.device) for model in case.models]
    images = [score_images(detector, split, names, unseen) for detector in detectors]
    scores = summarise(images[0], names)

    reasons, comparison, examples = list(gate.below_floors(scores, case.settings)), None, []
    if case.champion:
        comparison = compare(images[0], images[1], names, detectors[1].names)
        reasons += gate.dropped_classes(detectors[0].names, detectors[1].names)
        reasons += gate.worse_than_champion(comparison, case.settings.margin) if scores.boxes else []
        examples = [
            Example(
                split.sources[unseen[place]], split.encoded(unseen[place]), images[0][place], images[1][place]
            )
            for place in most_worsened(images[0], images[1], scores.confidence)[:EXAMPLES]
        ]
    verdict = {
        "promote": not reasons,
        "reasons": [reason[:300] for reason in reasons[:8]],
        "champion": case.champion,
        "holdout": holdout,
        "images": len(unseen),
        "images_left_out": len(split) - len(unseen),
        "biased": holdout == "val",
        "low_evidence": len(unseen) < gate.ENOUGH_IMAGES,
        "map50": scores.map50,
        "map50_95": scores.map50_95,
        **gain_facts(comparison),
    }
    return verdict, gate_report(case.title, verdict, scores, comparison, examples, names)


def gain_facts(comparison: Comparison | None) -> dict[str, Any]:
    if comparison is None:
        return {"gain": None, "interval": None}
    return {"gain": comparison.overall.value, "interval": list(comparison.overall.bounds(gate.RISK))}
