"""Running a plan on Ray Train, and starting it again when a worker or node is lost."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from yolov5_dist.cluster.channel import Channel
from yolov5_dist.cluster.connection import Cluster
from yolov5_dist.cluster.nodes import wait_for_room
from yolov5_dist.cluster.resources import Layout
from yolov5_dist.cluster.task import PeerLostError, Task
from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.training.observer import Observer
from yolov5_dist.training.outcome import Outcome, out_of_memory
from yolov5_dist.training.plan import Plan

POLL_SECONDS = 0.25
# Restarts after which the run has got further do not count, so a long run outlasts any number of spot losses.
FRUITLESS_RESTARTS = 3


def launch(
    plan: Plan,
    cluster: Cluster,
    layout: Layout,
    observer: Observer,
    *,
    blocks: dict[str, str],
    check: Callable[[], None],
    meanwhile: Callable[[], None],
) -> Outcome:
    """`observer` hears what the leading rank reports. If `check` raises, training stops with its error."""
    from ray.exceptions import RayActorError
    from ray.train import TrainingFailedError

    from yolov5_dist.cluster.trainer import fit

    relay = Relay(observer, check)
    fruitless = 0
    while True:
        relay.saw_checkpoint = False
        wait_for_room(layout, observer)
        try:
            with relay.listening() as channel:
                return fit(Task(plan, layout, blocks, channel, cluster.embedded), meanwhile)
        except RayActorError:
            raise UnavailableError(
                "Ray's training controller has died, as it can when a machine is suspended. "
                "Repeat `run`, or use `train --resume`, to go on from the last checkpoint."
            ) from None
        except TrainingFailedError as failure:
            check()
            raise_unless_loss(failure, plan)
            fruitless = 0 if relay.saw_checkpoint and not plan.loop.nosave else fruitless + 1
            if fruitless >= FRUITLESS_RESTARTS:
                raise UnavailableError(
                    f"Training was cut off {fruitless} times without getting further.\n{failure}"
                ) from None
            observer.say("A worker was lost or stalled. Going on from the last checkpoint.")


def raise_unless_loss(failure: Exception, plan: Plan) -> None:
    """A bug would only fail again, so it ends the run at once, with its traceback."""
    from ray.exceptions import OutOfMemoryError, RayError
    from ray.train.v2._internal.exceptions import RayTrainError

    causes = list(getattr(failure, "worker_failures", {}).values())
    for cause in causes or [getattr(failure, "controller_failure", failure)]:
        if isinstance(cause, InputError | UnavailableError):
            raise cause from None
        if isinstance(getattr(cause, "health_check_failure", None), OutOfMemoryError):
            raise out_of_memory(plan.batch_size) from None
        if not isinstance(cause, PeerLostError | RayError | RayTrainError):
            raise failure


class Relay:
    """Hands the leading rank's messages to an observer on the driver."""

    def __init__(self, observer: Observer, check: Callable[[], None]) -> None:
        self.observer, self.check = observer, check
        self.said: set[str] = set()
        self.bar: list[Any] | None = None
        self.saw_checkpoint = False

    @contextmanager
    def listening(self) -> Iterator[Channel]:
        channel, finished = Channel(), threading.Event()
        thread = threading.Thread(target=self.listen, args=(channel, finished), daemon=True)
        thread.start()
        try:
            yield channel
        except KeyboardInterrupt:
            # The calling program may stay connected to a cluster whose workers would go on.
            channel.put("stop", True)
            raise
        finally:
            finished.set()
            thread.join()
            self.deliver(channel)
            self.show(None)
        channel.clear()

    def listen(self, channel: Channel, finished: threading.Event) -> None:
        while not finished.wait(POLL_SECONDS):
            self.deliver(channel)
            try:
                self.check()
            except UnavailableError:
                channel.put("stop", True)

    def deliver(self, channel: Channel) -> None:
        if (history := channel.take("history")) is not None:
            self.saw_checkpoint = True
            self.observer.epochs_saved(history)
        for notice in channel.take("notices") or []:
            if notice not in self.said:
                self.said.add(notice)
                self.observer.say(notice)
        if bar := channel.take("bar"):
            self.show(bar)

    def show(self, bar: list[Any] | None) -> None:
        if self.bar and (not bar or bar[0] != self.bar[0]):
            self.observer.advance(self.bar[0], 1, 1)
        if bar:
            self.observer.advance(*bar)
        self.bar = bar
