"""How `prune` learns of live runs whose folders are not in the storage, and may be on another machine."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from yolov5_dist.errors import UnavailableError
from yolov5_dist.pipeline.lease import try_lease
from yolov5_dist.storage import Location
from yolov5_dist.training.plan import Plan

FOLDER = "readers"
LEASE_NAME = re.compile(r"(?P<dataset>[0-9a-f]+)-[0-9a-f]+\.lease")


@contextmanager
def reading_dataset(plan: Plan, storage: Location) -> Iterator[None]:
    if plan.folder.root.parent == storage / "train":
        yield
        return
    lease = storage / FOLDER / f"{plan.lineage['dataset_version']}-{secrets.token_hex(6)}.lease"
    try:
        with try_lease(lease):
            yield
    finally:
        # A failure to tidy must not hide why the run ended.
        with suppress(UnavailableError, OSError):
            lease.delete()


def datasets_being_read(storage: Location, *, tidy: bool) -> set[str]:
    """`tidy` removes the leases of runs that died."""
    datasets = set()
    for entry in list((storage / FOLDER).walk()):
        if name := LEASE_NAME.fullmatch(entry.path):
            with try_lease(storage / FOLDER / entry.path) as is_free:
                if not is_free:
                    datasets.add(name["dataset"])
            if is_free and tidy:
                (storage / FOLDER / entry.path).delete()
    return datasets
