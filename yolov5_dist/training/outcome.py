"""How a training run ends. The driver reads this without importing torch."""

from dataclasses import dataclass

from yolov5_dist.errors import InputError
from yolov5_dist.evaluation.matching import ImageScore
from yolov5_dist.training.observer import Row


@dataclass(frozen=True)
class Outcome:
    history: list[Row]
    best_epoch: int
    names: list[str]
    image_scores: list[ImageScore]  # of the stripped best weights, on val


def out_of_memory(batch_size: int) -> InputError:
    return InputError(
        f"Training ran out of memory with --batch-size {batch_size}. "
        f"Try --batch-size {max(batch_size // 2, 1)}, a smaller --imgsz or more ranks."
    )
