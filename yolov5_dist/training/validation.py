"""Scoring a network on the val split, each image on exactly one rank."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from yolov5_dist.boxes import Labels
from yolov5_dist.evaluation.matching import ImageScore
from yolov5_dist.evaluation.scoring import score_images
from yolov5_dist.inference.detector import Detector
from yolov5_dist.model.network import Network
from yolov5_dist.progress import Progress
from yolov5_dist.training.assignment import Assigner
from yolov5_dist.training.image_cache import ImageCache
from yolov5_dist.training.loss import DetectionLoss
from yolov5_dist.training.ranks import Ranks


@dataclass(frozen=True)
class Validator:
    images: ImageCache
    names: list[str]
    assigner: Assigner
    loss: DetectionLoss
    ranks: Ranks

    def __call__(
        self, network: Network, progress: Progress, *, half: bool = False
    ) -> tuple[list[ImageScore], list[float]]:
        """Every image's score in the split's order, and the three loss terms. All ranks get both."""
        ranks, count = self.ranks, len(self.images)
        losses = torch.zeros(3, device=ranks.device)

        def add_loss(raw: list[Tensor], labels: Sequence[Labels], shape: tuple[int, int]) -> None:
            targets = self.assigner(labels, shape).to(ranks.device)
            losses.add_(self.loss(raw, targets, targets.counts, len(labels)), alpha=len(labels) / count)

        detector = Detector(network, self.names, self.images.side, ranks.device, half=half)
        mine = range(count * ranks.rank // ranks.count, count * (ranks.rank + 1) // ranks.count)
        scores = score_images(
            detector,
            self.images.split,
            self.names,
            mine,
            load=self.images.pixels,
            on_batch=add_loss,
            progress=progress,
        )
        return [score for part in ranks.gather(scores) for score in part], ranks.total(losses).tolist()
