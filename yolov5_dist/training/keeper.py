"""What a run keeps: its standing, its best weights, checkpoints and stripped files."""

import functools
import time

from torch import Tensor

from yolov5_dist.errors import InputError
from yolov5_dist.model.network import Network
from yolov5_dist.model.weights import Weights, read_weights, serialise_weights
from yolov5_dist.training import checkpoint
from yolov5_dist.training.observer import Observer, Row
from yolov5_dist.training.parts import Parts
from yolov5_dist.training.plan import Plan
from yolov5_dist.words import counted

DIVERGED_STEPS = 25
# Stripped files are refreshed this often, so that an interrupted run leaves usable weights.
STRIP_SECONDS = 60


class Keeper:
    """Every rank keeps the standing, since all must stop together. Only the leader writes."""

    def __init__(self, plan: Plan, parts: Parts, observer: Observer) -> None:
        self.plan, self.parts, self.observer = plan, parts, observer
        self.learner, self.leads = parts.learner, parts.learner.ranks.leads
        self.average = self.learner.average.network.state_dict()
        self.best = {name: tensor.clone() for name, tensor in self.average.items()}
        self.writer = checkpoint.Writer(observer)
        self.saved_at = self.stripped_at = time.monotonic()

        restored = checkpoint.restore(plan.folder.checkpoint, self.tensors())
        self.standing = restored or checkpoint.Standing(plan.mlflow_run_id)
        self.learner.steps = self.standing.steps
        if restored:
            epoch, batch = divmod(restored.next_batch, parts.schedule.epoch_batches)
            rest = f" and {counted(batch, 'batch')}" if batch else ""
            observer.say(f"Resuming after {counted(epoch, 'epoch')}{rest}.")

    def tensors(self) -> dict[str, Tensor]:
        return self.learner.tensors() | {f"best/{name}": tensor for name, tensor in self.best.items()}

    @property
    def out_of_patience(self) -> bool:
        patience, standing = self.plan.settings.patience, self.standing
        return standing.best_epoch >= 0 and 0 < patience <= len(standing.history) - 1 - standing.best_epoch

    def after_step(self, next_batch: int) -> None:
        """Within an epoch."""
        if not self.leads:
            return
        overdue = time.monotonic() - self.saved_at > self.plan.loop.checkpoint_minutes * 60
        if self.observer.wants_checkpoint() or (overdue and not self.plan.loop.nosave):
            self.save(next_batch)

    def after_epoch(self, next_batch: int, row: Row, fitness: float | None) -> None:
        standing, period = self.standing, self.plan.loop.save_period
        epoch = len(standing.history)
        standing.history.append(row)
        if fitness is not None and fitness >= standing.best_fitness:
            standing.best_fitness, standing.best_epoch = fitness, epoch
            for name, tensor in self.average.items():
                self.best[name].copy_(tensor)
        if not self.leads:
            return
        if period > 0 and epoch % period == 0:
            self.strip(f"epoch{epoch}", self.average, epoch)
        if not self.plan.loop.nosave or next_batch == self.parts.schedule.batches or self.out_of_patience:
            self.save(next_batch)
        else:
            self.observer.epochs_saved(standing.history)
        if time.monotonic() - self.stripped_at > STRIP_SECONDS:
            self.strip_best_and_last()

    def save(self, next_batch: int) -> None:
        # While steps keep failing the weights are suspect, and must not replace the last good checkpoint.
        if self.check_convergence() > 1 and next_batch < self.parts.schedule.batches:
            return
        self.standing.next_batch, self.standing.steps = next_batch, self.learner.steps
        announce = functools.partial(self.observer.epochs_saved, list(self.standing.history))
        self.writer.write(
            self.plan.folder.checkpoint, checkpoint.serialise(self.standing, self.tensors()), announce
        )
        self.saved_at = time.monotonic()

    def check_convergence(self) -> int:
        """The number of steps in a row that have been skipped."""
        failures, schedule = int(self.learner.skipped_in_a_row), self.parts.schedule
        if failures >= min(DIVERGED_STEPS, schedule.batches // schedule.accumulation // 2 + 1):
            self.writer.wait()
            raise InputError(
                f"Training has diverged: the loss or gradient was not finite in the last {failures} steps. "
                "The last good checkpoint is kept. Lower lr0 in a --hyp file, or try --float32."
            )
        return failures

    def strip(self, name: str, state: dict[str, Tensor], epoch: int) -> None:
        validator, on_host = self.parts.validator, {key: tensor.cpu() for key, tensor in state.items()}
        lineage = self.parts.lineage | {"epoch": epoch}
        weights = Weights(self.learner.network.spec, on_host, validator.names, validator.images.side, lineage)
        self.writer.write(self.plan.folder.weights(name), serialise_weights(weights))

    def strip_best_and_last(self) -> None:
        if self.standing.best_epoch >= 0:
            self.strip("best", self.best, self.standing.best_epoch)
        self.strip("last", self.average, len(self.standing.history) - 1)
        self.stripped_at = time.monotonic()

    def finish(self) -> Network:
        """The best network, read back from its stripped file."""
        if self.leads:
            self.strip_best_and_last()
            self.writer.wait()
        self.learner.ranks.gather("written")
        return read_weights(self.plan.folder.weights("best").local_copy()).network()
