"""From batch numbers to tensors on the device."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from yolov5_dist.boxes import Labels
from yolov5_dist.images import Pixels
from yolov5_dist.training.assignment import Assigner, Targets
from yolov5_dist.training.augmentation import Augmenter
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.recent_images import MOSAIC_BATCHES, Picture, RecentImages
from yolov5_dist.training.sampling import SAMPLE, Sampler

Mapper = Callable[..., Iterable[Labels]]
BATCHES_AHEAD = 2  # for each loader process


class Batch(NamedTuple):
    images: Tensor  # (B, H, W, 3) uint8
    targets: Targets


@dataclass(frozen=True)
class Batches(Dataset[Batch]):
    """This rank's part of each global batch."""

    sampler: Sampler
    recent: RecentImages
    assigner: Assigner
    ranks: Ranks

    def samples(self, number: int, mapper: Mapper = map) -> tuple[Pixels, list[Labels]]:
        sampler, schedule = self.sampler, self.sampler.schedule
        places = np.array_split(np.arange(schedule.batch_size), self.ranks.count)[self.ranks.rank]
        indices = [sampler.images(number - age)[places].tolist() for age in range(MOSAIC_BATCHES + 1)]
        augmenter, mosaic = (
            Augmenter(sampler.side, schedule.hyp),
            schedule.uses_mosaic(number) and not sampler.rect,
        )

        def draw(column: int, output: Pixels) -> Labels:
            def by_age(age: int) -> Picture:
                return self.recent.picture(indices[age][column], number - age, column)

            return augmenter.draw(
                by_age, output, sampler.random(SAMPLE, number, places[column]), mosaic=mosaic
            )

        images = np.empty((len(places), *sampler.shape(number), 3), np.uint8)
        return images, list(mapper(draw, range(len(places)), images))

    def __getitem__(self, number: int) -> Batch:
        return self.load(number, map)

    def load(self, number: int, mapper: Mapper) -> Batch:
        images, labels = self.samples(number, mapper)
        return Batch(torch.from_numpy(images), self.assigner(labels, images.shape[1:3]))

    def stream(self, numbers: range, workers: int) -> Generator[Batch, None, None]:
        """One stream serves a whole run, so loading runs ahead across the ends of epochs."""
        if loaders := loader_processes(workers, self.ranks):
            return to_device(self.from_processes(numbers, loaders), self.ranks.device)
        return to_device(self.from_threads(numbers), self.ranks.device)

    def from_threads(self, numbers: range) -> Iterator[Batch]:
        """On a CPU, loading between steps on all cores beats taking one from under a running step."""
        with ThreadPoolExecutor(self.ranks.cores) as pool:
            yield from (self.load(number, pool.map) for number in numbers)

    def from_processes(self, numbers: range, workers: int) -> Iterator[Batch]:
        """Forked loaders share the image cache."""
        yield from DataLoader(
            self,
            batch_size=None,
            sampler=numbers,
            num_workers=workers,
            prefetch_factor=BATCHES_AHEAD,
            collate_fn=unchanged,
            pin_memory=self.ranks.device.type == "cuda",
            multiprocessing_context="fork",
        )


def loader_processes(most: int, ranks: Ranks) -> int:
    return min(most, ranks.cores - 1) if ranks.device.type == "cuda" and sys.platform == "linux" else 0


def unchanged(batch: Any) -> Any:
    return batch


def to_device(batches: Iterator[Batch], device: torch.device) -> Generator[Batch, None, None]:
    """Images cross on a stream of their own, while the device still works on earlier steps."""
    if device.type != "cuda":
        yield from batches
        return
    copying, working = torch.cuda.Stream(device), torch.cuda.current_stream(device)
    for batch in batches:
        with torch.cuda.stream(copying):
            images = batch.images.to(device, non_blocking=True)
        working.wait_stream(copying)
        images.record_stream(working)
        yield Batch(images, batch.targets.to(device))
