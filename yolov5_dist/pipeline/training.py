"""Carrying out a plan: training on the cluster, tracked in MLflow."""

import dataclasses
import importlib
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from yolov5_dist import __version__
from yolov5_dist.cluster.connection import connected
from yolov5_dist.cluster.launcher import launch
from yolov5_dist.cluster.resources import Layout
from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.evaluation.metrics import Scores, summarise
from yolov5_dist.model.registry import block_sources
from yolov5_dist.outages import persistently
from yolov5_dist.pipeline.checks import check_batch
from yolov5_dist.pipeline.planning import store_plan
from yolov5_dist.pipeline.publishing import Publisher
from yolov5_dist.progress import Progress
from yolov5_dist.tracking.run_log import RunLog
from yolov5_dist.tracking.server import Server
from yolov5_dist.training.outcome import Outcome
from yolov5_dist.training.plan import Plan, RunFolder

HEADLINE_METRICS = ("map50", "map50_95", "precision", "recall")
PLOTTING_MODULES = ("yolov5_dist.reports.evaluation_plots",)


def open_log(plan: Plan, server: Server, experiment: str) -> tuple[Plan, RunLog]:
    """The plan's own MLflow run if the server has it, else a new one. The plan is stored with the id."""
    log = RunLog(server, plan.mlflow_run_id)
    if not plan.mlflow_run_id or not log.exists():
        log = RunLog.create(server, experiment, plan.folder.root.name)
    plan = dataclasses.replace(
        plan, mlflow_run_id=log.run_id, lineage=plan.lineage | {"mlflow_run_id": log.run_id}
    )
    store_plan(plan)
    parameters = dataclasses.asdict(plan.settings) | {"batch_size": plan.batch_size}
    parameters |= {f"hyp.{name}": value for name, value in dataclasses.asdict(plan.hyp).items()}
    version = plan.lineage["dataset_version"]
    tags = {"run_dir": plan.run_dir, "package_version": __version__}
    log.describe(parameters | {"dataset_version": version}, tags, (version, plan.dataset))
    return plan, log


def carry_out(
    plan: Plan,
    log: RunLog,
    layout: Layout,
    progress: Progress,
    check: Callable[[], None],
    later_modules: Sequence[str] = (),
) -> dict[str, Any]:
    """Returns what `train --json` prints. `later_modules` are imported while Ray's controller starts."""

    def import_ahead() -> None:
        for name in (*later_modules, *(() if plan.loop.noplots else PLOTTING_MODULES)):
            importlib.import_module(name)

    check_batch(plan.batch_size, layout.fewest)
    layout = layout.within(plan.batch_size)
    progress.say(f"Training on {layout}, with a batch of {plan.batch_size}, in {plan.run_dir}")
    publisher = Publisher(plan, log, progress)
    with marking_failure(log), connected() as cluster, publisher.delivering():
        outcome = launch(
            plan, cluster, layout, publisher, blocks=block_sources(), check=check, meanwhile=import_ahead
        )
    publisher.history = outcome.history
    scores = summarise(outcome.image_scores, outcome.names)
    plots = {} if plan.loop.noplots else draw_plots(outcome)
    persistently(lambda: publish(publisher, plots, scores, outcome.best_epoch), progress)
    result = {
        "run_dir": plan.run_dir,
        "best": str(plan.folder.weights("best")),
        "last": str(plan.folder.weights("last")),
        "mlflow_run_id": log.run_id,
        "dataset_version": plan.lineage["dataset_version"],
        "best_epoch": outcome.best_epoch,
        "metrics": scores.as_dict(),
    }
    persistently(lambda: plan.folder.result.write_bytes(json.dumps(result, indent=1).encode()), progress)
    return result


def stored_result(folder: RunFolder) -> dict[str, Any] | None:
    return json.loads(folder.result.read_bytes()) if folder.result.is_file() else None


@contextmanager
def marking_failure(log: RunLog) -> Iterator[None]:
    log.begin()
    try:
        yield
    except BaseException as error:
        with suppress(UnavailableError, InputError):
            log.end("FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def draw_plots(outcome: Outcome) -> dict[str, bytes]:
    from yolov5_dist.reports.evaluation_plots import evaluation_plots
    from yolov5_dist.reports.history_plot import history_plot

    return evaluation_plots(outcome.image_scores, outcome.names) | {
        "results.png": history_plot(outcome.history)
    }


def publish(publisher: Publisher, plots: dict[str, bytes], scores: Scores, best_epoch: int) -> None:
    folder, log = publisher.plan.folder, publisher.log
    for name, picture in plots.items():
        (folder.root / name).write_bytes(picture)
    publisher.file_epochs()
    publisher.log_epochs()
    final = {f"best/{name}": getattr(scores, name) for name in HEADLINE_METRICS}
    # The number tells apart classes whose names MLflow cannot spell.
    final |= {
        f"class/{number}_{row.name.replace('/', '_')}_{name}": getattr(row, name)
        for number, row in enumerate(scores.per_class)
        for name in HEADLINE_METRICS
    }
    log.log_final(final, best_epoch)
    with tempfile.TemporaryDirectory() as copies:
        log.attach(gather_artifacts(folder, Path(copies)))
    log.end("FINISHED")


def gather_artifacts(folder: RunFolder, copies: Path) -> Path:
    """The epochs' event files become one, which is valid because an event file is a plain run of records."""
    for name in sorted(entry.path for entry in folder.root.walk()):
        if not name.startswith((folder.resumable.name, "weights/epoch")) and "/." not in f"/{name}":
            copy = copies / ("tensorboard/events.out.tfevents.0" if name.startswith("tensorboard/") else name)
            copy.parent.mkdir(exist_ok=True)
            with copy.open("ab") as file:
                file.write((folder.root / name).read_bytes())
    return copies
