"""From --hyp to hyperparameters: a preset, a user's file, or a recipe suited to the run."""

import dataclasses
import math
from importlib import resources
from pathlib import Path

from yolov5_dist.errors import InputError, suggestion
from yolov5_dist.settings import parse
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.settings import TrainSettings
from yolov5_dist.yaml_files import read_mapping

# From this size on, the published recipe has the steps and the variety that it was tuned for.
LARGE_DATASET_IMAGES = 20_000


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


def choose_recipe(
    settings: TrainSettings, *, images: int, classes: int, batch_size: int, pretrained: bool
) -> Hyperparameters:
    hyp = written_recipe(settings.hyp)
    if hyp is None and images < LARGE_DATASET_IMAGES:
        return small_dataset_recipe(settings, images, classes, batch_size, pretrained)
    hyp = hyp or Hyperparameters()
    return dataclasses.replace(hyp, optimizer=settings.optimizer or hyp.optimizer)


def small_dataset_recipe(
    settings: TrainSettings, images: int, classes: int, batch_size: int, pretrained: bool
) -> Hyperparameters:
    steps = settings.epochs * math.ceil(images / batch_size)
    optimizer = settings.optimizer or "Muon"
    return Hyperparameters(
        optimizer=optimizer,
        lr0=0.01 if optimizer == "SGD" else 0.002,
        momentum=0.9,
        nominal_batch=batch_size,
        warmup_epochs=0.08 * settings.epochs,
        warmup_steps=0,
        warmup_bias_lr=0.0,
        cls=max(0.5, 10 / classes),
        mosaic_off=0.25,
        ema_steps=max(steps / 20, 1.0) * 20,
        linear_color=True,
    )
