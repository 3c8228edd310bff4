"""`train`: a new run in a folder of its own, or an earlier one resumed."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from yolov5_dist.cluster.connection import session
from yolov5_dist.errors import InputError
from yolov5_dist.model.registry import load_blocks
from yolov5_dist.pipeline.checks import check_cluster, check_settings
from yolov5_dist.pipeline.lease import Lease, try_lease
from yolov5_dist.pipeline.naming import changed_values, source_name
from yolov5_dist.pipeline.outputs import output_folder, project_folder
from yolov5_dist.pipeline.planning import make_plan, stored_plan
from yolov5_dist.pipeline.readers import reading_dataset
from yolov5_dist.pipeline.settings import TrainJob
from yolov5_dist.pipeline.stages import checked_dataset
from yolov5_dist.pipeline.start import find_start, weights_reference
from yolov5_dist.pipeline.training import carry_out, open_log, stored_result
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.settings import narrow
from yolov5_dist.storage import locate
from yolov5_dist.tracking.server import connect
from yolov5_dist.training.plan import Plan, RunFolder
from yolov5_dist.training.settings import LoopSettings, TrainSettings


def train(job: TrainJob, progress: Progress = SILENT) -> dict[str, Any]:
    check_settings(job)
    with session(job.wait_minutes):
        return resume(job, progress) if job.resume else begin(job, progress)


def begin(job: TrainJob, progress: Progress) -> dict[str, Any]:
    if not job.data:
        raise InputError("'data' is required: give --data, or --resume to go on with an earlier run.")
    storage = locate(job.storage)
    version, _ = checked_dataset(job, progress)
    start, layout = find_start(weights_reference(job), None, storage, progress), check_cluster(job)
    with new_folder(job) as (folder, lease):
        plan = make_plan(job, folder, version, start, layout, progress)
        plan, log = open_log(plan, connect(storage), job.experiment or source_name(version.source))
        with reading_dataset(plan, storage):
            return carry_out(plan, log, layout, progress, lease.check)


def resume(job: TrainJob, progress: Progress) -> dict[str, Any]:
    plan = plan_to_resume(job)
    for name, value in changed_values(narrow(job, TrainSettings)).items():
        if name != "blocks" and value != (planned := getattr(plan.settings, name)):
            raise InputError(
                f"{plan.run_dir} was planned with {name} {planned}, and a resumed run cannot change that. "
                f"To train further, start a new run with --weights {plan.folder.weights('last')}."
            )
    if result := stored_result(plan.folder):
        progress.say(f"{plan.run_dir} has finished already.")
        return result
    load_blocks(job.blocks or plan.settings.blocks)
    plan = dataclasses.replace(
        plan, loop=dataclasses.replace(plan.loop, **changed_values(narrow(job, LoopSettings)))
    )
    if not job.ranks and not job.device:
        job = dataclasses.replace(job, ranks=plan.ranks, device=plan.device)
    with leased(plan.folder) as lease, reading_dataset(plan, locate(job.storage)):
        plan, log = open_log(plan, connect(locate(job.storage)), job.experiment or "resumed")
        return carry_out(plan, log, check_cluster(job), progress, lease.check)


@contextmanager
def new_folder(job: TrainJob) -> Iterator[tuple[RunFolder, Lease]]:
    folder = RunFolder(output_folder(job, "train"))
    with leased(folder) as lease:
        clear_run(folder)
        yield folder, lease


@contextmanager
def leased(folder: RunFolder) -> Iterator[Lease]:
    with try_lease(folder.lease) as lease:
        if not lease:
            raise InputError(f"Another process is training in {folder}. Stop it, or choose another --name.")
        yield lease


def clear_run(folder: RunFolder) -> None:
    """What a new run would take for its own. Weights stay until it replaces them."""
    folder.result.delete()
    (folder.root / "results.csv").delete()
    for part in (folder.resumable, folder.root / "tensorboard"):
        for entry in list(part.walk()):
            (part / entry.path).delete()


def plan_to_resume(job: TrainJob) -> Plan:
    """--resume may name the run's folder or a file in it, such as its last weights."""
    if job.resume == "latest":
        project = project_folder(job, "train")
        plans = [entry for entry in project.walk() if entry.path.endswith("/plan.json")]
        if not plans:
            raise InputError(f"There is no run to resume in {project}. Give --resume a run's folder.")
        named = project / max(plans, key=lambda entry: entry.modified).path
    else:
        named = locate(str(job.resume))
    for root in (named, named.parent, named.parent.parent):
        if plan := stored_plan(RunFolder(root)):
            return plan
    raise InputError(
        f"{named} is not a run's folder: it has no plan.json. To start from weights, use --weights."
    )
