"""A run's epochs as results.csv and as TensorBoard events."""

import csv
import io
from collections.abc import Sequence

from yolov5_dist.training.observer import Row

# Upstream's columns in its order, then ours.
COLUMNS = (
    "epoch",
    "train/box_loss",
    "train/obj_loss",
    "train/cls_loss",
    "metrics/precision",
    "metrics/recall",
    "metrics/mAP_0.5",
    "metrics/mAP_0.5:0.95",
    "val/box_loss",
    "val/obj_loss",
    "val/cls_loss",
    "x/lr0",
    "x/lr1",
    "x/lr2",
    "train/skipped_steps",
    "speed/images_per_second",
    "speed/data_wait_share",
    "speed/ranks",
)


def results_csv(history: Sequence[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: f"{value:.6g}" for name, value in row.items()} for row in history)
    return text.getvalue().encode()


def tensorboard_events(row: Row) -> bytes:
    """An event file of one epoch. Unlike appending, writing such a file is atomic and can be repeated."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter

    values = [Summary.Value(tag=name, simple_value=row[name]) for name in COLUMNS[1:] if name in row]
    file = io.BytesIO()
    event = Event(wall_time=row["time"], step=int(row["epoch"]), summary=Summary(value=values))
    RecordWriter(file).write(event.SerializeToString())
    return file.getvalue()
