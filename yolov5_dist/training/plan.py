"""What a training run is to do, fixed before it starts, and where its files go."""

from dataclasses import dataclass, field
from typing import Any, Literal

from yolov5_dist.storage import Location, locate
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.settings import LoopSettings, TrainSettings


@dataclass(frozen=True)
class RunFolder:
    root: Location

    def __str__(self) -> str:
        return str(self.root)

    @property
    def plan(self) -> Location:
        return self.root / "plan.json"

    @property
    def result(self) -> Location:
        """Written last: a run that has it is finished, and logged in full."""
        return self.root / "result.json"

    @property
    def gate_report(self) -> Location:
        return self.root / "gate.html"

    @property
    def lease(self) -> Location:
        return self.root / ".lease"

    @property
    def model_yaml(self) -> Location:
        """A copy of --cfg, since workers cannot see the caller's disk."""
        return self.root / "model.yaml"

    @property
    def resumable(self) -> Location:
        """The checkpoint and the copy of the starting weights, which a finished run no longer needs."""
        return self.root / "resume"

    @property
    def checkpoint(self) -> Location:
        return self.resumable / "checkpoint.safetensors"

    def weights(self, name: str) -> Location:
        return self.root / "weights" / f"{name}.safetensors"


@dataclass(frozen=True, kw_only=True)
class Plan:
    format: Literal[1] = 1
    run_dir: str
    dataset: str  # the version's address
    settings: TrainSettings
    loop: LoopSettings
    hyp: Hyperparameters
    batch_size: int
    ranks: str | None = None  # this and `device` as they were given, for a resume that gives neither
    device: str | None = None
    start: str | None = None  # the starting weights' name in the folder's `resumable`
    mlflow_run_id: str = ""
    lineage: dict[str, Any] = field(default_factory=dict)

    @property
    def folder(self) -> RunFolder:
        return RunFolder(locate(self.run_dir))
