"""Mapping work on a Ray Data pool of actors, for a function that is costly to set up."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from yolov5_dist.cluster.data import WORKER_RETRIES, as_dataset, results_of, run_batch
from yolov5_dist.cluster.resources import Layout
from yolov5_dist.environment import KEEP_FREED_MEMORY

Work = TypeVar("Work")
Result = TypeVar("Result")


class Actor:
    """Sets up on first use, so that bad input found then comes back as a message, like any other."""

    def __init__(self, setup: Callable[[], Callable[[Any], Any]]) -> None:
        self.setup = setup
        self.function: Callable[[Any], Any] | None = None

    def __call__(self, batch: Any) -> Any:
        return run_batch(batch, self.apply)

    def apply(self, work: Any) -> Any:
        self.function = self.function or self.setup()
        return self.function(work)


def map_on_actors(
    setup: Callable[[], Callable[[Work], Result]], work: Iterable[Work], layout: Layout
) -> Iterator[Result]:
    """Needs a connection. Each actor calls `setup` once, to get its function."""
    import ray.data

    with warnings.catch_warnings(action="ignore"):
        mapped = as_dataset(work).map_batches(
            Actor,
            fn_constructor_args=[setup],
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                min_size=layout.fewest, max_size=layout.most, initial_size=layout.most
            ),
            num_cpus=layout.cpus,
            num_gpus=int(layout.gpu),
            runtime_env={"env_vars": KEEP_FREED_MEMORY},
            max_task_retries=WORKER_RETRIES,
        )
    return results_of(mapped)
