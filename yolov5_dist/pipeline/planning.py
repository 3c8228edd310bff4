"""Fixing a run's plan in its folder, and reading it back to resume."""

import dataclasses
import json
from typing import Any

import pydantic
import yaml

from yolov5_dist import __version__
from yolov5_dist.cluster.resources import Layout
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.model.spec import load_spec
from yolov5_dist.pipeline.settings import TrainingJob
from yolov5_dist.pipeline.start import Start, write_trained_on
from yolov5_dist.progress import Progress
from yolov5_dist.settings import narrow
from yolov5_dist.training.plan import Plan, RunFolder
from yolov5_dist.training.recipes import Scope, choose_recipe
from yolov5_dist.training.settings import LoopSettings, TrainSettings

BATCH_FOR_A_DEVICE = 16


def make_plan(
    job: TrainingJob,
    folder: RunFolder,
    version: DatasetVersion,
    start: Start | None,
    layout: Layout,
    progress: Progress,
) -> Plan:
    """Also copies into the folder all that the workers need from this machine."""
    settings = narrow(job, TrainSettings)
    # The batch must still fit when an elastic run is down to its fewest GPUs.
    batch_size = job.batch_size or max(
        BATCH_FOR_A_DEVICE * (layout.fewest if layout.gpu else 1), layout.fewest
    )
    scope = Scope(
        images=version.splits["train"]["images"],
        boxes=version.splits["train"]["boxes"],
        classes=1 if job.single_cls else len(version.classes),
        batch_size=batch_size,
        pretrained=start is not None,
    )
    hyp = choose_recipe(settings, scope)
    if hyp.copy_paste:
        progress.say("copy_paste has no effect: it needs polygons, and a dataset version keeps only boxes.")
    lineage = {
        "dataset_version": version.id,
        "parent": start.facts() if start else None,
        "package_version": __version__,
    }
    plan = Plan(
        run_dir=str(folder),
        dataset=str(version.location),
        settings=settings,
        loop=narrow(job, LoopSettings),
        hyp=hyp,
        batch_size=batch_size,
        ranks=job.ranks,
        device=job.device,
        start=f"start-{start.path.name}" if start else None,
        lineage=lineage,
    )
    if start and plan.start:
        (folder.resumable / plan.start).write_bytes(start.path.read_bytes())
    if job.cfg:
        folder.model_yaml.write_bytes(as_yaml(load_spec(job.cfg).as_document()))
    (folder.root / "hyp.yaml").write_bytes(as_yaml(dataclasses.asdict(hyp)))
    write_trained_on(folder.weights("best").parent, version.hashes("train"), start)
    return plan


def as_yaml(document: dict[str, Any]) -> bytes:
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True).encode()


def store_plan(plan: Plan) -> None:
    plan.folder.plan.write_bytes(json.dumps(dataclasses.asdict(plan), indent=1).encode())


def stored_plan(folder: RunFolder) -> Plan | None:
    try:
        plan = pydantic.TypeAdapter(Plan).validate_json(folder.plan.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except pydantic.ValidationError:
        raise InputError(f"{folder.plan} is damaged, or was written by a later yolov5-dist.") from None
    return dataclasses.replace(plan, run_dir=str(folder))
