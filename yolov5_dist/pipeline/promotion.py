"""Gating a registered version, and acting on the verdict."""

import json
from typing import Any

import numpy as np

from yolov5_dist.cluster.connection import is_external
from yolov5_dist.cluster.nodes import on_a_worker, wait_for_room
from yolov5_dist.cluster.resources import read_request
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.errors import UnavailableError
from yolov5_dist.evaluation.gate_settings import GateSettings
from yolov5_dist.pipeline.champion import crown
from yolov5_dist.pipeline.checks import check_cluster
from yolov5_dist.pipeline.lease import Lease
from yolov5_dist.pipeline.settings import RunJob
from yolov5_dist.pipeline.start import read_trained_on
from yolov5_dist.pipeline.travelling import TravellingModel
from yolov5_dist.progress import Progress
from yolov5_dist.settings import narrow
from yolov5_dist.storage import locate
from yolov5_dist.tracking.packaging import example_image, predict_with, read_blocks
from yolov5_dist.tracking.registry import Registry, Version
from yolov5_dist.tracking.run_log import RunLog
from yolov5_dist.training.plan import RunFolder


def settle(
    job: RunJob, registry: Registry, identity: str, dataset: DatasetVersion, lease: Lease, progress: Progress
) -> Version:
    """Safe to repeat. `status` is written last: until then, the next `run` comes back here."""
    candidate, champion = registry.with_identity(identity), registry.aliased()
    assert candidate is not None
    if champion and champion.number == candidate.number:
        return registry.tag(candidate, {"status": "promoted"})
    if candidate.tags.get("rolled_back"):
        return registry.tag(candidate, {"status": "rejected"})

    progress.say(f"Registered {candidate}. Scoring it{f' against {champion}' if champion else ''}.")
    load_back(registry, candidate)
    verdict = gate_verdict(
        job, registry, [candidate, champion] if champion else [candidate], dataset, progress
    )
    candidate = registry.tag(candidate, {"verdict": json.dumps(verdict)})
    if verdict["promote"]:
        lease.confirm()
        if number_of(registry.aliased()) != number_of(champion):
            raise UnavailableError(f"The champion of '{registry.name}' was changed during the comparison.")
        crown(registry, candidate, champion, "gate")
    return registry.tag(candidate, {"status": "promoted" if verdict["promote"] else "rejected"})


def number_of(version: Version | None) -> str | None:
    return version.number if version else None


def load_back(registry: Registry, version: Version) -> None:
    (row,) = predict_with(registry.download(version), [example_image()])
    if row["error"]:
        raise RuntimeError(f"{version} does not predict after being loaded back: {row['error']}")


def gate_verdict(
    job: RunJob, registry: Registry, versions: list[Version], dataset: DatasetVersion, progress: Progress
) -> dict[str, Any]:
    """`versions` are the candidate and any champion.

    Both come from the registry, as they do for consumers.
    """
    from yolov5_dist.pipeline.judging import Case, judge

    candidate, files = versions[0], [registry.weights_path(version) for version in versions]
    case = Case(
        title=str(candidate),
        models=[TravellingModel.of(file, read_blocks(file.parent)) for file in files],
        champion=versions[1].number if versions[1:] else None,
        trained_on=np.concatenate([read_trained_on(locate(file.parent)) for file in files]),
        dataset=dataset,
        settings=narrow(job, GateSettings),
        single_class=job.single_cls,
        device="cpu" if read_request(job).gpu is False else None,
    )
    if is_external():
        layout = check_cluster(job).within(1)
        wait_for_room(layout, progress)
        verdict, report = on_a_worker(layout, judge, case)
    else:
        verdict, report = judge(case)
    location = RunFolder(locate(candidate.tags["run_dir"])).gate_report
    location.write_bytes(report.encode())
    RunLog(registry.server, candidate.run_id).attach_text(report, location.name)
    return verdict | {"report": str(location)}
