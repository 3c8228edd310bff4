"""The splits and class names that a plan trains on."""

from dataclasses import dataclass

from yolov5_dist.datasets.split import Split
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.storage import locate
from yolov5_dist.training.plan import Plan

SINGLE_CLASS = "item"


@dataclass(frozen=True)
class TrainingData:
    version: DatasetVersion
    names: list[str]
    train: Split
    val: Split


def open_data(plan: Plan) -> TrainingData:
    """Copies the shards that this node lacks."""
    version, single = DatasetVersion.open(locate(plan.dataset)), plan.settings.single_cls
    train, val = (open_split(version, name, single) for name in ("train", "val"))
    return TrainingData(version, class_names(version, single), train, val)


def class_names(version: DatasetVersion, single_class: bool) -> list[str]:
    return [SINGLE_CLASS] if single_class and len(version.classes) > 1 else version.classes


def open_split(version: DatasetVersion, name: str, single_class: bool) -> Split:
    split = version.split(name)
    return split.as_one_class() if single_class else split
