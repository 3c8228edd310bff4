"""Losses and metrics over the epochs."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from yolov5_dist.reports.evaluation_plots import DOTS_PER_INCH, png
from yolov5_dist.training.observer import Row

PANELS = {
    "Box loss": {"train": "train/box_loss", "val": "val/box_loss"},
    "Objectness loss": {"train": "train/obj_loss", "val": "val/obj_loss"},
    "Class loss": {"train": "train/cls_loss", "val": "val/cls_loss"},
    "Validation": {
        "mAP50": "metrics/mAP_0.5",
        "mAP50-95": "metrics/mAP_0.5:0.95",
        "precision": "metrics/precision",
        "recall": "metrics/recall",
    },
}


def history_plot(history: Sequence[Row]) -> bytes:
    figure = Figure((10, 6.5), DOTS_PER_INCH)
    margins = {"left": 0.07, "right": 0.98, "bottom": 0.08, "top": 0.95, "hspace": 0.33}
    for axes, (title, curves) in zip(
        figure.subplots(2, 2, gridspec_kw=margins).flat, PANELS.items(), strict=True
    ):
        for label, column in curves.items():
            rows = [row for row in history if column in row]
            marker = "o" if len(rows) < 5 else ""
            axes.plot(
                [row["epoch"] + 1 for row in rows], [row[column] for row in rows], marker=marker, label=label
            )
        if "train" in curves:
            # Early in a run from scratch the averaged weights can score so badly as to flatten all else.
            worst = max((row.get(curves["train"], 0) for row in history), default=0)
            if 0 < 2 * worst < axes.get_ylim()[1]:
                axes.set_ylim(0, 2 * worst)
        axes.set_title(title, y=1)
        axes.set_xlabel("Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.grid(color="0.92")
        axes.legend(loc="lower right" if title == "Validation" else "upper right", frameon=False)
    return png(figure)
