"""Mapping blocks of work on Ray Data."""

import logging
import pickle
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from yolov5_dist.cluster.connection import connected
from yolov5_dist.errors import InputError, UnavailableError

Work = TypeVar("Work")
Result = TypeVar("Result")

WORKER_RETRIES = 3  # Ray Data's own default repeats a task that kills its worker for ever.


def map_blocks(function: Callable[[Work], Result], blocks: Iterable[Work]) -> Iterator[Result]:
    """Results come as they finish. Keep both small: `function` should read and write the storage itself."""
    with connected():
        dataset = as_dataset(blocks)
        # `max_retries` is deprecated, but has no successor yet.
        with warnings.catch_warnings(action="ignore"):
            mapped = dataset.map_batches(
                run_batch, fn_args=[function], batch_format="pyarrow", max_retries=WORKER_RETRIES
            )
        yield from results_of(mapped)


def as_dataset(blocks: Iterable[Any]) -> Any:
    import pyarrow as pa
    import ray.data

    quieten(ray.data.DataContext.get_current())
    return ray.data.from_arrow(
        [pa.table({"item": [zlib.compress(pickle.dumps(block), 1)]}) for block in blocks]
    )


def results_of(mapped: Any) -> Iterator[Any]:
    from ray.exceptions import OutOfMemoryError, RayActorError, WorkerCrashedError

    try:
        for batch in mapped.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for result in map(pickle.loads, batch["result"].to_pylist()):
                if isinstance(result, InputError | UnavailableError):
                    raise result
                yield result
    except (WorkerCrashedError, OutOfMemoryError, RayActorError) as error:
        raise UnavailableError(
            f"A Ray worker died {WORKER_RETRIES + 1} times ({type(error).__name__}). Check the nodes' "
            "memory and run the command again; finished blocks are kept."
        ) from None


def run_batch(batch: Any, function: Callable[[Any], Any]) -> Any:
    import pyarrow as pa

    results = []
    for item in batch["item"].to_pylist():
        try:
            results.append(function(pickle.loads(zlib.decompress(item))))
        except (InputError, UnavailableError) as error:
            results.append(error)  # Raised here, it would reach people wrapped in Ray's traceback.
    return pa.table({"result": list(map(pickle.dumps, results))})


def quieten(context: Any) -> None:
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context.enable_progress_bars = False
    context.print_on_execution_start = False
