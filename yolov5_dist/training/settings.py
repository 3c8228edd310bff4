from dataclasses import dataclass
from typing import Literal

from yolov5_dist.model.settings import ModelSettings
from yolov5_dist.settings import setting

CacheMode = Literal["ram", "disk", "none"]
OptimizerName = Literal["SGD", "Adam", "AdamW", "Muon"]


@dataclass(frozen=True, kw_only=True)
class TrainSettings(ModelSettings):
    """What decides the trained weights. All of it is part of a run's identity."""

    hyp: str = setting(
        "auto", help="Recipe: auto, scratch-low, scratch-med, scratch-high, voc, or a hyp file", is_path=True
    )
    epochs: int = setting(100, help="Passes over the training split", ge=1, le=100_000)
    batch_size: int | None = setting(
        None, help="Images a step, over all ranks; 16 for each GPU unless given", aliases=("batch",), ge=1
    )
    optimizer: OptimizerName | None = setting(None, help="Replaces the recipe's optimiser")
    patience: int = setting(
        100, help="Stop after this many epochs without a better model; 0 never stops", ge=0
    )
    seed: int = setting(0, help="Seed of the initial weights, the order and the augmentation", ge=0, lt=2**32)
    freeze: tuple[int, ...] = setting(
        (), help="One number N freezes layers 0 to N-1; several name the layers"
    )
    rect: bool = setting(False, help="Train on batches of like-shaped images, without mosaics")
    multi_scale: bool = setting(False, help="Vary the image size by up to 50% from step to step")
    cos_lr: bool = setting(False, help="Lower the learning rate along a cosine instead of a line")
    single_cls: bool = setting(False, help="Treat all classes as one")
    sync_bn: bool = setting(False, help="Compute BatchNorm statistics over all ranks")
    label_smoothing: float = setting(0.0, help="Softens the class targets by this much", ge=0, lt=1)
    noautoanchor: bool = setting(False, help="Keep the model's anchors even where they fit badly")
    noval: bool = setting(False, help="Validate after the last epoch only")
    float32: bool = setting(False, help="Compute in float32 even where 16 bits are faster")


@dataclass(frozen=True, kw_only=True)
class LoopSettings:
    """How the loop uses the machine and what it keeps. None of it changes the weights."""

    workers: int = setting(8, help="Most loader processes for each GPU", ge=0)
    cache: CacheMode = setting(
        "ram", help="Keep decoded images, in up to half of a node's free memory or disk", bare="ram"
    )
    nosave: bool = setting(False, help="Write no checkpoints before the last, so that a restart starts over")
    save_period: int = setting(-1, help="Also keep stripped weights every N epochs, if N is positive")
    noplots: bool = setting(False, help="Draw no plots or pictures")
    compile: bool | None = setting(
        None, help="Use torch.compile; unless given, on GPUs in runs that repay it"
    )
    checkpoint_minutes: float = setting(10.0, help="Most minutes between checkpoints within an epoch", gt=0)
    stall_minutes: float = setting(30.0, help="Restart if a rank makes no progress for this long", gt=0)
