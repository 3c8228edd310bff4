"""From --hyp to hyperparameters: a preset, a user's file, or a recipe suited to the run."""

import dataclasses
import math
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from yolov5_dist.errors import InputError, suggestion
from yolov5_dist.settings import parse
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.schedule import between
from yolov5_dist.training.settings import TrainSettings
from yolov5_dist.yaml_files import read_mapping

# From this size on, the published recipe has the steps and the variety that it was tuned for.
LARGE_DATASET_IMAGES = 20_000
FIXED_STEM_IMAGES = 2_000
STEM_LAYERS = 3


def written_recipe(name: str) -> Hyperparameters | None:
    """The file or preset that `name` stands for; None for `auto`."""
    if name == "auto":
        return None
    presets = {
        file.name.removesuffix(".yaml"): file
        for file in (resources.files("yolov5_dist") / "configs/hyps").iterdir()
    }
    # Upstream's presets go by names such as hyp.VOC.yaml.
    short = name.lower().removeprefix("hyp.").removesuffix(".yaml")
    path = Path(name).expanduser()
    if not path.is_file():
        if short not in presets:
            raise InputError(
                f"--hyp {name} is neither a file nor one of auto, {', '.join(sorted(presets))}."
                + suggestion(short, ["auto", *presets])
            )
        path = Path(str(presets[short]))
    return parse(Hyperparameters, read_mapping(path), f"{path}: ")


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What `auto` goes by."""

    images: int
    boxes: int
    classes: int
    batch_size: int
    pretrained: bool


def choose_recipe(settings: TrainSettings, scope: Scope) -> Hyperparameters:
    hyp = written_recipe(settings.hyp)
    if hyp is None and scope.images < LARGE_DATASET_IMAGES:
        return small_dataset_recipe(settings, scope)
    hyp = hyp or Hyperparameters()
    return dataclasses.replace(hyp, optimizer=settings.optimizer or hyp.optimizer)


def small_dataset_recipe(settings: TrainSettings, scope: Scope) -> Hyperparameters:
    """docs/training.md gives the reasons for these rules."""
    steps = settings.epochs * math.ceil(scope.images / scope.batch_size)
    # From 0 at 10 epochs to 1 at 100: the more often an image is seen, the more it must vary.
    repetition = min(max(math.log10(settings.epochs) - 1, 0), 1)
    keeps_stem = (
        scope.pretrained and not settings.cfg and not settings.freeze and scope.images < FIXED_STEM_IMAGES
    )
    optimizer = settings.optimizer or "Muon"
    return Hyperparameters(
        optimizer=optimizer,
        lr0=0.01 if optimizer == "SGD" else adaptive_rate(steps, scope),
        head_lr=4.0 if scope.pretrained and optimizer != "SGD" else 1.0,
        momentum=0.9,
        weight_decay=0.1 if optimizer in ("AdamW", "Muon") else 0.0005,
        nominal_batch=scope.batch_size,
        warmup_epochs=min(0.08 * settings.epochs, 3),
        warmup_steps=0,
        warmup_bias_lr=0.0,
        ema_steps=steps / math.log(2 + steps / 8),
        bn_momentum=0.2 if scope.pretrained else 0.4,
        box=0.1,
        obj=2.0,
        cls=max(1.0, 10 / scope.classes),
        class_balance=0.5,
        scale=between(0.25, 0.5, repetition),
        hsv_s=between(0.4, 0.7, repetition),
        mosaic_off=between(0.5, 0.15, repetition),
        fixed_layers=STEM_LAYERS if keeps_stem else 0,
        linear_color=True,
    )


def adaptive_rate(steps: int, scope: Scope) -> float:
    """These optimisers move a weight by about the rate at every step, so a longer run takes a lower one."""
    length = min(150 / steps, 2) ** 0.3
    if not scope.pretrained:
        return float(0.015 * length)
    # Batches with few boxes of few classes have little to teach, and their noise wears good weights down.
    lesson = scope.batch_size * scope.boxes / scope.images * scope.classes
    return float(0.0025 * length * min(max((lesson / 160) ** 0.3, 0.4), 1.3))
