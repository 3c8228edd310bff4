"""Everything that varies over a run, as pure functions of the batch number."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from yolov5_dist.training.hyperparameters import Hyperparameters


class Rates(NamedTuple):
    weights: float
    biases: float
    momentum: float


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Batches are numbered from 0 through the whole run."""

    hyp: Hyperparameters
    epochs: int
    images: int
    batch_size: int
    cosine: bool = False

    @property
    def epoch_batches(self) -> int:
        return math.ceil(self.images / self.batch_size)

    @property
    def batches(self) -> int:
        return self.epochs * self.epoch_batches

    @property
    def accumulation(self) -> int:
        return max(round(self.hyp.nominal_batch / self.batch_size), 1)

    def warmth(self, batch: int) -> float:
        """Rises from 0 to 1 over the warm-up, which a short run cuts so that it still gets to learn."""
        length = max(round(self.hyp.warmup_epochs * self.epoch_batches), self.hyp.warmup_steps)
        length = min(length, self.batches // 2)
        return min(batch / length, 1.0) if length else 1.0

    def rates(self, batch: int) -> Rates:
        hyp, warmth, progress = self.hyp, self.warmth(batch), batch / self.batches
        fallen = (1 - math.cos(math.pi * progress)) / 2 if self.cosine else progress
        rate = hyp.lr0 * between(1, hyp.lrf, fallen)
        return Rates(
            weights=rate * warmth,
            biases=between(hyp.warmup_bias_lr, rate, warmth),
            momentum=between(hyp.warmup_momentum, hyp.momentum, warmth),
        )

    def ends_epoch(self, batch: int) -> bool:
        return (batch + 1) % self.epoch_batches == 0

    def takes_step(self, batch: int, pending: int) -> bool:
        """`pending` counts this batch. An epoch ends on a step, so a checkpoint holds no gradients."""
        return pending >= round(between(1, self.accumulation, self.warmth(batch))) or self.ends_epoch(batch)

    def uses_mosaic(self, batch: int) -> bool:
        return batch < (1 - self.hyp.mosaic_off) * self.batches

    def size_share(self, batch: int) -> float:
        """Images grow to their full size by the time that mosaics end."""
        growing = (1 - self.hyp.mosaic_off) * self.batches
        return between(self.hyp.start_size, 1, batch / growing) if batch < growing else 1.0


def between(start: float, end: float, share: float) -> float:
    return start + (end - start) * share
