"""The resumable state of a run, as one safetensors file."""

import dataclasses
import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import safetensors.torch
import torch
from torch import Tensor

from yolov5_dist.errors import InputError
from yolov5_dist.outages import persistently
from yolov5_dist.progress import Progress
from yolov5_dist.storage import Location
from yolov5_dist.training.observer import Row

FORMAT = 1


@dataclass
class Standing:
    """The state that is not tensors."""

    mlflow_run_id: str
    next_batch: int = 0
    steps: int = 0
    history: list[Row] = field(default_factory=list)
    best_epoch: int = -1
    best_fitness: float = -1.0


def serialise(standing: Standing, tensors: dict[str, Tensor]) -> bytes:
    facts = json.dumps(dataclasses.asdict(standing) | {"format": FORMAT}).encode()
    stored = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(
        stored | {"standing": torch.frombuffer(bytearray(facts), dtype=torch.uint8)}
    )


def restore(location: Location, tensors: dict[str, Tensor]) -> Standing | None:
    """Fills `tensors` from the checkpoint, if there is one."""
    try:
        stored = safetensors.torch.load(location.read_bytes())
    except FileNotFoundError:
        return None
    except safetensors.SafetensorError as error:
        raise InputError(
            f"{location} is damaged ({error}). Delete it to train this run from its start."
        ) from None
    facts = json.loads(stored["standing"].numpy().tobytes())
    if facts.pop("format") > FORMAT:
        raise InputError(f"{location} was written by a later yolov5-dist. Upgrade to resume it.")
    for name, tensor in tensors.items():
        tensor.copy_(stored[name])
    return Standing(**facts)


class Writer:
    """Writes while training goes on, and outlasts a full disk or an absent store for some minutes."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.thread = ThreadPoolExecutor(1)
        self.latest: Future[None] | None = None

    def write(self, location: Location, data: bytes, then: Callable[[], None] = lambda: None) -> None:
        self.wait()
        self.latest = self.thread.submit(self.persist, location, data, then)

    def wait(self) -> None:
        if self.latest:
            self.latest.result()

    def persist(self, location: Location, data: bytes, then: Callable[[], None]) -> None:
        persistently(lambda: location.write_bytes(data), self.progress)
        then()
