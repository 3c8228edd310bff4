"""One attempt at a task on Ray Train.

The ranks form their own process group, because TorchTrainer listens on every interface, queries DNS, and
imports torch in the driver and the controller.
"""

import functools
import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import pyarrow.fs
from ray.train import LoggingConfig
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from yolov5_dist.cluster.task import Task
from yolov5_dist.environment import KEEP_FREED_MEMORY, collect_garbage_rarely, environment_defaults
from yolov5_dist.storage import Location, S3Location
from yolov5_dist.training.outcome import Outcome


class SharedGpus(Backend):
    # NCCL goes from GPU to GPU directly only if each rank can see the others on its node.
    share_cuda_visible_devices = True


class SharedGpusConfig(BackendConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return SharedGpus


class Trainer(DataParallelTrainer):
    # Ranks read their shards themselves, so an actor that hands out Ray datasets would only delay them.
    unwanted_callbacks: tuple[str, ...] = ("DatasetsCallback",)
    meanwhile: Callable[[], None]

    def _register_sigint_handler(self, controller: Any) -> None:
        """Ray's handler would report an interrupted run as a success. The controller is starting now."""
        self.meanwhile()

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [callback for callback in callbacks if type(callback).__name__ not in self.unwanted_callbacks]


class EmbeddedTrainer(Trainer):
    # The cleaner waits for the API server, which an embedded cluster lacks and does not outlive.
    unwanted_callbacks = (*Trainer.unwanted_callbacks, "PlacementGroupCleanerCallback")


def fit(task: Task, meanwhile: Callable[[], None]) -> Outcome:
    """`meanwhile` may be called while Ray's controller starts."""
    layout = task.layout
    with ExitStack() as stack:
        # Ray's check notices a rank that is frozen whole, where the rank's own watchdog cannot.
        stall = {"RAY_TRAIN_WORKER_HEALTH_CHECK_TIMEOUT_S": str(task.plan.loop.stall_minutes * 60)}
        stack.enter_context(environment_defaults(stall))
        if task.embedded:
            bookkeeping: dict[str, Any] = {"storage_path": stack.enter_context(tempfile.TemporaryDirectory())}
        else:
            bookkeeping = ray_storage(task.plan.folder.resumable)
        kind: Any = EmbeddedTrainer if task.embedded else Trainer
        trainer = kind(
            functools.partial(work, task),
            backend_config=SharedGpusConfig(),
            scaling_config=ScalingConfig(
                num_workers=layout.most if layout.fewest == layout.most else (layout.fewest, layout.most),
                use_gpu=layout.gpu,
                resources_per_worker={"CPU": 0} | layout.bundle,
            ),
            run_config=RunConfig(
                name=f"ray-{secrets.token_hex(4)}",
                # The launcher decides about restarts, because Ray would also retry plain bugs.
                failure_config=FailureConfig(
                    max_failures=0, controller_failure_limit=0, max_preemption_failures=0
                ),
                worker_runtime_env={"env_vars": KEEP_FREED_MEMORY},
                logging_config=LoggingConfig(log_level="ERROR"),
                **bookkeeping,
            ),
        )
        trainer.meanwhile = meanwhile
        outcome: Outcome = trainer.fit().return_value
        return outcome


def work(task: Task) -> Outcome | None:
    """Imports torch in the workers alone."""
    collect_garbage_rarely()
    from yolov5_dist.cluster.worker import train_as_rank

    return train_as_rank(task)


def ray_storage(location: Location) -> dict[str, Any]:
    """Ray Train keeps only its own bookkeeping there. Keys come from each node's environment."""
    if not isinstance(location, S3Location):
        return {"storage_path": str(location)}
    custom = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    filesystem = pyarrow.fs.S3FileSystem(endpoint_override=custom, region=location.client.meta.region_name)
    return {"storage_path": str(location).removeprefix("s3://"), "storage_filesystem": filesystem}
