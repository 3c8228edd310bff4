"""Putting together what the loop works with."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import torch

from yolov5_dist.model.network import Network
from yolov5_dist.model.precision import autocast_dtype
from yolov5_dist.progress import Progress
from yolov5_dist.training.assignment import Assigner
from yolov5_dist.training.batches import BATCHES_AHEAD, Batches, loader_processes
from yolov5_dist.training.data import TrainingData
from yolov5_dist.training.image_cache import ImageCache, Room
from yolov5_dist.training.initial import freeze, initial_network
from yolov5_dist.training.learner import Learner
from yolov5_dist.training.loss import DetectionLoss, class_weights
from yolov5_dist.training.plan import Plan
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.recent_images import RecentImages, ring_shape
from yolov5_dist.training.sampling import Sampler
from yolov5_dist.training.schedule import Schedule
from yolov5_dist.training.sync_batch_norm import share_batch_norm
from yolov5_dist.training.validation import Validator

# Compiling takes minutes, which a gain of some milliseconds a batch repays after about this many.
COMPILE_FROM_BATCHES = 20_000


@dataclass(frozen=True)
class Parts:
    schedule: Schedule
    batches: Batches
    learner: Learner
    validator: Validator
    lineage: dict[str, Any]


def assemble(plan: Plan, data: TrainingData, ranks: Ranks, progress: Progress) -> Parts:
    settings = plan.settings
    configure_libraries(plan, ranks)
    network, side, lineage = initial_network(plan, data, progress)
    assigner = Assigner(network.head.anchors.numpy().copy(), network.strides, plan.hyp.anchor_t)
    place(network, plan, ranks)

    schedule = Schedule(
        hyp=plan.hyp,
        epochs=settings.epochs,
        images=len(data.train),
        batch_size=plan.batch_size,
        cosine=settings.cos_lr,
    )
    sampler = Sampler(
        schedule=schedule,
        sizes=data.train.sizes,
        side=side,
        stride=network.size_multiple,
        seed=settings.seed,
        rect=settings.rect,
        multi_scale=settings.multi_scale,
    )
    recent, val_images = image_stores(plan, data, side, ranks)
    weights = class_weights(data.train.all_labels, len(data.names), plan.hyp.class_balance).to(ranks.device)
    loss = DetectionLoss(plan.hyp, weights, len(network.strides), side, settings.label_smoothing)
    learner = Learner(network, loss, schedule, ranks, None if settings.float32 else common_dtype(ranks))
    if compiles(plan, schedule, ranks):
        network.compile()
    return Parts(
        schedule=schedule,
        batches=Batches(sampler, recent, assigner, ranks),
        learner=learner,
        validator=Validator(val_images, data.names, assigner, loss, ranks),
        lineage=lineage,
    )


def image_stores(plan: Plan, data: TrainingData, side: int, ranks: Ranks) -> tuple[RecentImages, ImageCache]:
    """For training, which has the first claim, and for validation."""
    ring = ring_shape(plan.batch_size, BATCHES_AHEAD * loader_processes(plan.loop.workers, ranks), ranks)
    rings_bytes = sum(ranks.gather_on_node(math.prod(ring) * 3 * side**2))
    room = Room(plan.loop.cache, ranks.cache_bytes, overflow_cost=rings_bytes)
    train = ImageCache(data.train, side, ranks, room, reduced=True)
    taken = train.bytes * (not train.on_disk) + rings_bytes * (train.kept < len(train))
    left = Room(plan.loop.cache, room.memory - taken, disk_taken=train.bytes * train.on_disk)
    return RecentImages(train, ring), ImageCache(data.val, side, ranks, left, reduced=False)


def common_dtype(ranks: Ranks) -> torch.dtype | None:
    """Ranks on unlike hardware must agree, or they would add up gradients of different loss scales."""
    offered = ranks.gather(autocast_dtype(ranks.device))
    return next(dtype for dtype in (None, torch.float16, torch.bfloat16) if dtype in offered)


def configure_libraries(plan: Plan, ranks: Ranks) -> None:
    torch.set_num_threads(ranks.cores if ranks.device.type == "cpu" else 1)
    # Whole samples are drawn in parallel, which OpenCV's own threads would only get in the way of.
    cv2.setNumThreads(1)
    torch.backends.cudnn.benchmark = has_one_shape(plan)


def place(network: Network, plan: Plan, ranks: Ranks) -> None:
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = plan.hyp.bn_momentum
    if plan.settings.sync_bn and ranks.count > 1:
        share_batch_norm(network, ranks.device)
    network.to(ranks.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    freeze(network, plan)


def has_one_shape(plan: Plan) -> bool:
    return not (plan.settings.rect or plan.settings.multi_scale or plan.hyp.start_size < 1)


def compiles(plan: Plan, schedule: Schedule, ranks: Ranks) -> bool:
    if plan.loop.compile is not None:
        return plan.loop.compile
    if ranks.device.type != "cuda" or not has_one_shape(plan) or schedule.batches < COMPILE_FROM_BATCHES:
        return False
    # Nobody asked for it, so a machine that lacks a compiler trains without.
    import torch._dynamo

    torch._dynamo.config.suppress_errors = True
    return True
