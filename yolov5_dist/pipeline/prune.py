"""`prune`: freeing the shards and checkpoints that nothing needs. Manifests, reports and weights stay."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from yolov5_dist.datasets.store import versions_by_source
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.pipeline.lease import try_lease
from yolov5_dist.pipeline.planning import stored_plan
from yolov5_dist.pipeline.readers import datasets_being_read
from yolov5_dist.pipeline.registry_settings import PruneJob
from yolov5_dist.storage import Location, locate
from yolov5_dist.threads import in_parallel
from yolov5_dist.tracking.registry import NoSuchVersionError, aliased_versions, existing_server
from yolov5_dist.training.plan import Plan, RunFolder

# A shard of no version may belong to a prepare that is under way, or that was killed and will be repeated.
LOOSE_SHARD_SECONDS = 7 * 24 * 3600

Files = Iterator[tuple[Location, int]]


def prune(job: PruneJob) -> dict[str, Any]:
    storage = locate(job.storage)
    histories = list(versions_by_source(storage).values())
    if not histories:
        raise InputError(f"{storage} holds no dataset versions. Check --storage.")
    kept = {version.id for history in histories for version in history[: job.keep]} | aliased_datasets(
        storage
    )
    kept |= datasets_being_read(storage, tidy=job.yes)
    with ExitStack() as leases:
        plans = list(plans_in(storage))
        kept |= live_datasets(plans, kept, storage, leases)
        versions = [version for history in histories for version in history]
        files = [*spare_checkpoints(plans, kept), *spare_shards(storage, versions, kept)]
        if job.yes:
            list(in_parallel(lambda file: file[0].delete(), files, storage.concurrency))
    return {
        "deleted": job.yes,
        "bytes": sum(size for _, size in files),
        "files": {str(location): size for location, size in files},
        "kept_versions": sorted(kept),
    }


def aliased_datasets(storage: Location) -> set[str]:
    try:
        versions = aliased_versions(existing_server(storage))
    except NoSuchVersionError:
        # Runs of `run` have a registry somewhere, and it may name any of their datasets.
        if any(entry.path.endswith("/plan.json") for entry in (storage / "models").walk()):
            raise
        return set()
    return {version.tags["dataset_version"] for version in versions if "dataset_version" in version.tags}


def plans_in(storage: Location) -> Iterator[Plan]:
    for entry in storage.walk(
        lambda folder: folder in ("datasets", "mlartifacts") or folder.endswith("/tensorboard")
    ):
        if entry.path.endswith("/plan.json") and (
            plan := stored_plan(RunFolder((storage / entry.path).parent))
        ):
            yield plan


def live_datasets(plans: list[Plan], kept: set[str], storage: Location, leases: ExitStack) -> set[str]:
    """Holds the leases of the dead runs, so that none starts again while its files go."""
    live, is_free = set(), {}
    for plan in plans:
        folder, dataset = plan.folder, plan.lineage["dataset_version"]
        is_gated = folder.root.parent.parent == storage / "models"
        if dataset in kept or (folder.gate_report if is_gated else folder.result).is_file():
            continue
        lease = folder.root.parent / ".lease" if is_gated else folder.lease
        if lease not in is_free:
            is_free[lease] = leases.enter_context(try_lease(lease)) is not None
        if not is_free[lease]:
            live.add(dataset)
    return live


def spare_checkpoints(plans: list[Plan], kept: set[str]) -> Files:
    """An unfinished run keeps its checkpoint as long as its dataset is kept."""
    for plan in plans:
        folder = plan.folder
        if not folder.result.is_file():
            if plan.lineage["dataset_version"] in kept:
                continue
            # It goes first, so that nothing tries to resume from what is gone.
            yield folder.plan, folder.plan.entry().size
        yield from ((folder.resumable / entry.path, entry.size) for entry in folder.resumable.walk())


def spare_shards(storage: Location, versions: list[DatasetVersion], kept: set[str]) -> Files:
    needed = {name for version in versions if version.id in kept for name in version.shards}
    # A version's index may name other shards than its later preparations do.
    locations = {version.location for version in versions if version.id in kept}
    needed |= {name for location in locations for name in DatasetVersion.open(location).shards}
    known = {name for version in versions for name in version.shards}
    folder = storage / "datasets/shards"
    for entry in folder.walk():
        if entry.path not in needed and (
            entry.path in known or entry.modified < time.time() - LOOSE_SHARD_SECONDS
        ):
            yield folder / entry.path, entry.size
