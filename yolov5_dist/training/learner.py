"""Forward, backward and the optimiser step. Nothing here makes the host wait for the device."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from yolov5_dist.model.network import Network
from yolov5_dist.training.average import Average, Statistics
from yolov5_dist.training.batches import Batch
from yolov5_dist.training.loss import DetectionLoss
from yolov5_dist.training.optimizer import Optimizer
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.schedule import Schedule

GRADIENT_LIMIT = 10.0
# float16 gradients underflow unless the loss is scaled up. The scale halves on overflow and creeps back.
FIRST_LOSS_SCALE = 1024.0
LOSS_SCALE_GROWTH = 2 ** (1 / 2000)


class Learner:
    """`network` is on the rank's device and in the mode that it trains in."""

    def __init__(
        self,
        network: Network,
        loss: DetectionLoss,
        schedule: Schedule,
        ranks: Ranks,
        dtype: torch.dtype | None,
    ) -> None:
        self.network, self.loss, self.schedule, self.ranks, self.dtype = network, loss, schedule, ranks, dtype
        self.optimizer = Optimizer(network, schedule)
        self.average = Average(network, schedule.hyp.ema_steps)
        self.statistics = Statistics(network)
        self.module: nn.Module = network if ranks.count == 1 else replicated(network, ranks)
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.steps = 0
        self.pending: list[Tensor] = []  # the loss terms of each batch since the last step
        self.statistics_at_step = self.statistics.copy()

        self.loss_scale = torch.full(
            (), FIRST_LOSS_SCALE if dtype == torch.float16 else 1.0, device=ranks.device
        )
        self.skipped = torch.zeros((), device=ranks.device)
        self.skipped_in_a_row = torch.zeros((), device=ranks.device)
        self.epoch_sums = torch.zeros(4, device=ranks.device)  # three loss terms, and their number of batches

    def tensors(self) -> dict[str, Tensor]:
        """All resumable state but `steps`. These are the live tensors: copy into them to restore."""
        parts = {
            "network": self.network.state_dict(),
            "average": self.average.network.state_dict(),
            "optimizer": self.optimizer.tensors(),
            "learner": {
                "loss_scale": self.loss_scale,
                "skipped": self.skipped,
                "skipped_in_a_row": self.skipped_in_a_row,
                "epoch_sums": self.epoch_sums,
            },
        }
        return {
            f"{part}/{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()
        }

    def learn(self, number: int, batch: Batch) -> bool:
        """Says whether the batch ended in an optimiser step."""
        if not self.pending:
            self.statistics_at_step = self.statistics.copy()
        stepping = self.schedule.takes_step(number, len(self.pending) + 1)
        keeps_local = isinstance(self.module, DistributedDataParallel) and not stepping
        with self.module.no_sync() if keeps_local else nullcontext():  # type: ignore[operator]
            self.accumulate(batch)
        if stepping:
            self.step(number)
        return stepping

    def accumulate(self, batch: Batch) -> None:
        images = batch.images.permute(0, 3, 1, 2).to(self.dtype or torch.float32).div_(255)
        with torch.autocast(self.ranks.device.type, self.dtype, enabled=self.dtype is not None):
            raw = self.module(images)
        counts = self.ranks.total(batch.targets.counts.clone())
        terms = self.loss(raw, batch.targets, counts, self.schedule.batch_size)
        self.pending.append(terms.detach())
        # Zero times a value that is not finite is NaN. That spoils the gradients, and the all-reduce then
        # tells every rank to skip the step.
        spoiler = 0 * (terms.detach().sum() + self.statistics.copy().sum())
        # DDP averages the ranks' gradients, where their sum is wanted.
        gain = self.loss_scale * (self.schedule.batch_size * self.ranks.count) + spoiler
        (terms.sum() * gain).backward()

    @torch.no_grad()
    def step(self, number: int) -> None:
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        norm = nn.utils.get_total_norm(gradients) / self.loss_scale
        finite = norm.isfinite()
        skip = (~finite).float()
        divisor = self.loss_scale * (norm / GRADIENT_LIMIT).clamp(min=1)
        self.optimizer.step(self.schedule.rates(number), divisor, skip)
        for parameter in self.parameters:
            parameter.grad = None
        self.statistics.assign(self.statistics.copy().where(finite, self.statistics_at_step))
        self.steps += 1
        self.average.update(self.steps)
        self.count(finite, skip)

    def count(self, finite: Tensor, skip: Tensor) -> None:
        terms = self.ranks.total(torch.stack(self.pending).sum(dim=0))
        self.epoch_sums += torch.cat([terms, terms.new_full((1,), len(self.pending))]).where(finite, 0)
        self.pending.clear()
        self.skipped += skip
        self.skipped_in_a_row.add_(1).mul_(skip)
        if self.dtype == torch.float16:
            self.loss_scale *= torch.where(finite, LOSS_SCALE_GROWTH, 0.5)


def replicated(network: Network, ranks: Ranks) -> DistributedDataParallel:
    return DistributedDataParallel(
        network,
        device_ids=[ranks.device] if ranks.device.type == "cuda" else None,
        # Every rank starts from the same state, and only the leader's BatchNorm statistics are kept.
        init_sync=False,
        broadcast_buffers=False,
        gradient_as_bucket_view=True,
        # A yaml may hold a layer that leads nowhere. This also keeps DDP from regrouping its buckets after
        # the first step, which would make a resumed run add gradients in another order.
        find_unused_parameters=True,
    )
