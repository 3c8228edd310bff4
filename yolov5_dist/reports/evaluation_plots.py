"""Precision-recall, F1 and confusion plots. Margins are set by hand: automatic layout doubles the time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Text

from yolov5_dist.boxes import Floats, Integers
from yolov5_dist.evaluation import confusion
from yolov5_dist.evaluation.curves import CONFIDENCES, RECALL_STEPS, best_f1_position, f1_scores, rankings
from yolov5_dist.evaluation.matching import ImageScore
from yolov5_dist.reports.drawing import encode_picture
from yolov5_dist.reports.drawing_text import default_font, font_for, legible

MAX_NAMED_CURVES = 20
MAX_CONFUSED_CLASSES = 30
MAX_NAME_LENGTH = 24
DOTS_PER_INCH = 120


def evaluation_plots(images: Sequence[ImageScore], class_names: Sequence[str]) -> dict[str, bytes]:
    """PNG files by name; none if the images hold no objects."""
    classes = list(rankings(images))
    if not classes:
        return {}
    all_names = [short(legible(name, number)) for number, name in enumerate(class_names)]
    names = [all_names[ranking.class_number] for ranking in classes]
    figures = {
        "PR_curve.png": precision_plot(np.stack([ranking.by_recall() for ranking in classes]), names),
        "F1_curve.png": f1_plot(np.stack([ranking.by_confidence() for ranking in classes]), names),
        "confusion_matrix.png": confusion_plot(confusion.confused_pairs(images), all_names),
    }
    return {name: png(figure) for name, figure in figures.items()}


def short(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 1]}…"


def png(figure: Figure) -> bytes:
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return encode_picture(np.asarray(canvas.buffer_rgba())[..., :3], ".png")


def set_name(text: Text, name: str, size: float) -> None:
    """A class name is never read as mathematics, and gets a font that has its letters."""
    text.set_text(name)
    text.set_parse_math(False)
    text.get_fontproperties().set_file(font_for(name) or default_font())
    text.set_fontsize(size)


def precision_plot(curves: Floats, names: list[str]) -> Figure:
    captions = [f"{name}  {curve.mean():.3f}" for name, curve in zip(names, curves, strict=True)]
    figure, axes = curve_plot(RECALL_STEPS, curves, captions, f"all classes  {curves.mean():.3f}")
    axes.set(xlabel="Recall", ylabel="Precision")
    axes.set_title("Precision against recall at IoU 0.5, with AP50", y=1)
    return figure


def f1_plot(curves: Floats, names: list[str]) -> Figure:
    f1, best = f1_scores(curves), best_f1_position(curves)
    figure, axes = curve_plot(CONFIDENCES, f1, names, "all classes")
    axes.axvline(float(CONFIDENCES[best]), color="black", linestyle=":", linewidth=1)
    axes.set(xlabel="Confidence", ylabel="F1")
    axes.set_title(f"F1 at IoU 0.5: {f1[:, best].mean():.2f} at confidence {CONFIDENCES[best]:.3f}", y=1)
    return figure


def curve_plot(steps: Floats, curves: Floats, captions: list[str], mean_caption: str) -> tuple[Figure, Axes]:
    figure = Figure((8, 5), DOTS_PER_INCH)
    axes = figure.add_axes((0.08, 0.11, 0.6, 0.81), xlim=(0, 1), ylim=(0, 1.01))
    axes.grid(color="0.92")
    lines = axes.plot(steps, curves.mean(axis=0), color="black", linewidth=2.5, zorder=3)
    if len(curves) <= MAX_NAMED_CURVES:
        for number, curve in enumerate(curves):
            colour = colormaps["tab10"](number % 10)
            lines += axes.plot(steps, curve, "-" if number < 10 else "--", color=colour, linewidth=1.1)
    else:
        segments = [np.column_stack([steps, curve]) for curve in curves]
        axes.add_collection(LineCollection(segments, colors="0.7", linewidths=0.5))
        lines += axes.plot([], [], color="0.7", linewidth=0.5)
        captions = [f"each of {len(curves):,} classes"]
    legend = figure.legend(lines, ["-"] * len(lines), loc=(0.69, 0.11), frameon=False, fontsize=9)
    for text, caption in zip(legend.get_texts(), [mean_caption, *captions], strict=True):
        set_name(text, caption, 9)
    return figure, axes


def grouped_classes(pairs: Integers, names: list[str]) -> tuple[Integers, list[str]]:
    """The classes that occur most, each on its own, and the rest as one."""
    counts = np.bincount(pairs[pairs != confusion.BACKGROUND], minlength=len(names))
    shown = np.sort(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_CONFUSED_CLASSES)])
    groups = np.full(len(names), len(shown))
    groups[shown] = np.arange(len(shown))
    others = np.count_nonzero(counts) - len(shown)
    return groups, [names[number] for number in shown] + [f"{others:,} other classes"] * bool(others)


def count_text(count: int) -> str:
    """At most four characters, which is what a cell holds."""
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.{int(count < 9950)}f}k" if count < 999_500 else f"{count / 1e6:.0f}M"


def confusion_plot(pairs: Integers, class_names: list[str]) -> Figure:
    groups, names = grouped_classes(pairs, class_names)
    counts = confusion.confusion_matrix(pairs, groups, len(names))
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    names.append("background")

    size = 10 if len(names) <= 12 else 8
    # A wide letter, as in Chinese, takes about two narrow ones.
    margin = 0.5 + 0.0085 * size * max(min(len(name.encode()), 2 * len(name)) for name in names)
    side = max(4.5, 0.27 * len(names))
    whole = margin + side + 0.7
    figure = Figure((whole, whole), DOTS_PER_INCH)
    axes = figure.add_axes((margin / whole, margin / whole, side / whole, side / whole), xticks=[], yticks=[])
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    gap = -0.5 - 0.015 * len(names)
    for position, name in enumerate(names):
        set_name(axes.text(gap, position, "", ha="right", va="center"), name, size)
        set_name(
            axes.text(position, len(names) - 1 - gap, "", ha="center", va="top", rotation=90), name, size
        )
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(
            column,
            row,
            count_text(counts[row, column]),
            ha="center",
            va="center",
            color=colour,
            size=size - 1,
        )
    middle = (margin + side / 2) / whole
    figure.text(middle, 0.01, "True", ha="center", va="bottom")
    figure.text(0.01, middle, "Predicted", va="center", rotation=90)
    title = (
        f"Boxes at confidence {confusion.CONFIDENCE} and IoU {confusion.IOU}\nshaded by share of the column"
    )
    axes.set_title(title, y=1, size=11)
    return figure
