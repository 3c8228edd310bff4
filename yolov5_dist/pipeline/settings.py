"""The settings of `train` and `run`."""

from dataclasses import dataclass

from yolov5_dist.cluster.settings import ClusterSettings
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.evaluation.gate_settings import GateSettings
from yolov5_dist.pipeline.outputs import OutputSettings
from yolov5_dist.settings import fields_of, setting
from yolov5_dist.storage.settings import StorageSettings
from yolov5_dist.training.settings import LoopSettings, TrainSettings


@dataclass(frozen=True, kw_only=True)
class TrainingJob(LoopSettings, ClusterSettings, TrainSettings, StorageSettings, SourceSettings):
    experiment: str | None = setting(
        None, help="MLflow experiment; the model's or the source's name unless given"
    )
    evolve: str | None = setting(None, help="Not supported", bare="yes")
    image_weights: bool = setting(False, help="Not supported")
    quad: bool = setting(False, help="Not supported")


@dataclass(frozen=True, kw_only=True)
class TrainJob(OutputSettings, TrainingJob):
    data: str = setting("", help=fields_of(SourceSettings)["data"].metadata["description"], is_path=True)
    resume: str | None = setting(
        None, help="Go on with the run in this folder, or with the latest, as it was planned", bare="latest"
    )


@dataclass(frozen=True, kw_only=True)
class WorkflowSettings(GateSettings, TrainingJob):
    """The keys of a workflow file."""

    model_name: str | None = setting(None, help="Name in the registry; the source folder's unless given")
    initial_weights: str | None = setting(
        None, help="Weights to start from while the alias in --weights does not exist yet", is_path=True
    )
    onnx: bool = setting(False, help="Attach an ONNX export to the registered version")
    webhook: str | None = setting(None, help="URL that is sent each outcome as JSON, failures included")
    job_id: str | None = setting(None, help="Attempts with one id keep the dataset version of the first")


@dataclass(frozen=True, kw_only=True)
class RunJob(WorkflowSettings):
    workflow: str | None = setting(
        None, help="A YAML file of these settings; flags override it", positional=True
    )
    dry_run: bool = setting(False, help="Say what would happen, and write nothing")
