"""One MLflow run. Every call can be repeated without logging anything twice."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from yolov5_dist.errors import InputError
from yolov5_dist.tracking.server import Server


class RunLog:
    def __init__(self, server: Server, run_id: str) -> None:
        self.server, self.run_id = server, run_id

    @classmethod
    def create(cls, server: Server, experiment: str, name: str) -> Self:
        with server.calling() as client:
            return cls(
                server, client.create_run(experiment_id(server, experiment), run_name=name).info.run_id
            )

    def exists(self) -> bool:
        from mlflow.exceptions import MlflowException

        with self.server.calling() as client:
            try:
                return bool(client.get_run(self.run_id).info.lifecycle_stage == "active")
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        return False

    def describe(
        self, parameters: Mapping[str, Any], tags: Mapping[str, Any], dataset: tuple[str, str]
    ) -> None:
        """`dataset` is a version's id and address. What may differ after a resume belongs in `tags`."""
        from mlflow.entities import Dataset, DatasetInput, InputTag, Param, RunTag

        version, address = dataset
        source = Dataset(version, version[:36], "yolov5-dist", json.dumps({"uri": address}))
        with self.server.calling() as client:
            # MLflow refuses a parameter in another spelling, as 3.0 for 3 is after a plan has been stored.
            logged = client.get_run(self.run_id).data.params
            client.log_batch(
                self.run_id,
                params=[Param(name, str(value)) for name, value in parameters.items() if name not in logged],
                tags=[RunTag(name, str(value)) for name, value in tags.items()],
            )
            client.log_inputs(
                self.run_id, [DatasetInput(source, [InputTag("mlflow.data.context", "training")])]
            )

    def log_epochs(self, history: Sequence[Mapping[str, float]]) -> None:
        """Logs the rows that the run lacks. `epoch` goes last, so a row that was cut short is sent again."""
        from mlflow.entities import Metric

        with self.server.calling() as client:
            logged = client.get_run(self.run_id).data.metrics.get("epoch", -1)
            points = [
                Metric(metric_name(name), row[name], int(row["time"] * 1000), int(row["epoch"]))
                for row in history
                if row["epoch"] > logged
                for name in sorted(row.keys() - {"time"}, key=lambda name: name == "epoch")
            ]
            client.log_batch(self.run_id, metrics=points)

    def log_final(self, metrics: Mapping[str, float], step: int) -> None:
        from mlflow.entities import Metric

        with self.server.calling() as client:
            logged = client.get_run(self.run_id).data.metrics
            named = {metric_name(name): value for name, value in metrics.items()}
            now = int(time.time() * 1000)
            points = [Metric(name, value, now, step) for name, value in named.items() if name not in logged]
            client.log_batch(self.run_id, metrics=points)

    def attach(self, folder: Path, under: str | None = None) -> None:
        with self.server.calling() as client:
            client.log_artifacts(self.run_id, str(folder), under)

    def attach_text(self, text: str, name: str) -> None:
        with self.server.calling() as client:
            client.log_text(self.run_id, text, name)

    def artifact_uri(self) -> str:
        with self.server.calling() as client:
            return str(client.get_run(self.run_id).info.artifact_uri)

    def begin(self) -> None:
        with self.server.calling() as client:
            client.update_run(self.run_id, status="RUNNING")

    def end(self, status: str) -> None:
        with self.server.calling() as client:
            client.set_terminated(self.run_id, status)


def experiment_id(server: Server, name: str) -> str:
    from mlflow.exceptions import MlflowException

    if (experiment := server.client.get_experiment_by_name(name)) is None:
        try:
            return str(server.client.create_experiment(name, server.artifact_root))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return experiment_id(server, name)
    if experiment.lifecycle_stage != "active":
        raise InputError(
            f"The MLflow experiment '{name}' is deleted. Restore it, or choose another --experiment."
        )
    return str(experiment.experiment_id)


def metric_name(name: str) -> str:
    """MLflow takes few characters in a name, and on Windows no colon."""
    return re.sub(r"[^\w/.\- ]", "_", name.replace(":", "-"))[:250]
