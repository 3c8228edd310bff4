"""Tables that several commands print."""

from collections.abc import Mapping
from typing import Any

from yolov5_dist.cli.terminal import Terminal

SCORE_COLUMNS = {
    "name": "Class",
    "images": "Images",
    "boxes": "Boxes",
    "precision": "Precision",
    "recall": "Recall",
    "map50": "mAP50",
    "map50_95": "mAP50-95",
}


def print_scores(terminal: Terminal, scores: Mapping[str, Any]) -> None:
    """`scores` is `Scores.as_dict()`."""
    rows = [{**scores, "name": "all"}, *scores["per_class"]]
    terminal.table(list(SCORE_COLUMNS.values()), [[row[key] for key in SCORE_COLUMNS] for row in rows])


def print_training_scores(terminal: Terminal, scores: Mapping[str, Any]) -> None:
    terminal.say("The best epoch, on the val split:")
    print_scores(terminal, scores)
