"""The training loop."""

import time
from collections.abc import Iterator
from contextlib import closing

import torch

from yolov5_dist.evaluation.metrics import summarise
from yolov5_dist.training.batches import Batch
from yolov5_dist.training.data import TrainingData
from yolov5_dist.training.keeper import Keeper
from yolov5_dist.training.observer import Observer, Row
from yolov5_dist.training.outcome import Outcome, out_of_memory
from yolov5_dist.training.parts import Parts, assemble
from yolov5_dist.training.plan import Plan
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.sampling import LAYERS
from yolov5_dist.words import counted

PICTURED_BATCHES = 3
TERMS = ("box_loss", "obj_loss", "cls_loss")


def train(plan: Plan, data: TrainingData, ranks: Ranks, observer: Observer) -> Outcome:
    """Goes on from the run folder's checkpoint if it has one."""
    try:
        parts = assemble(plan, data, ranks, observer)
        keeper = Keeper(plan, parts, observer)
        if ranks.leads and not plan.loop.noplots and keeper.standing.next_batch == 0:
            for number in range(min(PICTURED_BATCHES, parts.schedule.batches)):
                observer.saw_samples(number, *parts.batches.samples(number), data.names)
        train_epochs(plan, parts, keeper, observer)
        image_scores, _ = parts.validator(keeper.finish(), observer)
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise out_of_memory(plan.batch_size) from None
        raise
    return Outcome(keeper.standing.history, keeper.standing.best_epoch, data.names, image_scores)


def train_epochs(plan: Plan, parts: Parts, keeper: Keeper, observer: Observer) -> None:
    schedule, start = parts.schedule, keeper.standing.next_batch
    with closing(parts.batches.stream(range(start, schedule.batches), plan.loop.workers)) as stream:
        while start < schedule.batches and not keeper.out_of_patience:
            numbers = range(start, (start // schedule.epoch_batches + 1) * schedule.epoch_batches)
            row, fitness = train_epoch(numbers, stream, parts, keeper, observer), None
            keeper.check_convergence()
            parts.learner.average.agree(parts.learner.ranks)
            if not plan.settings.noval or numbers.stop == schedule.batches:
                row |= validate(parts, observer)
                fitness = 0.1 * row["metrics/mAP_0.5"] + 0.9 * row["metrics/mAP_0.5:0.95"]
            keeper.after_epoch(numbers.stop, row | {"time": time.time()}, fitness)
            start = numbers.stop
    if start < schedule.batches:
        observer.say(f"Stopped early: no better model in {counted(plan.settings.patience, 'epoch')}.")


def train_epoch(
    numbers: range, stream: Iterator[Batch], parts: Parts, keeper: Keeper, observer: Observer
) -> Row:
    schedule, learner = parts.schedule, parts.learner
    epoch, started, waited = numbers.start // schedule.epoch_batches, time.perf_counter(), 0.0
    for number in numbers:
        asked = time.perf_counter()
        batch = next(stream)
        waited += time.perf_counter() - asked
        # For layers that draw random numbers, such as dropout.
        torch.manual_seed(parts.batches.sampler.random(LAYERS, number, learner.ranks.rank).integers(2**32))
        if learner.learn(number, batch) and not schedule.ends_epoch(number):
            keeper.after_step(number + 1)
        observer.advance("Training", number, schedule.batches, f"epoch {epoch + 1} of {schedule.epochs}")

    *sums, count = learner.epoch_sums.tolist()
    learner.epoch_sums.zero_()
    seconds, rates = time.perf_counter() - started, schedule.rates(numbers[-1])
    return {
        "epoch": epoch,
        **{f"train/{term}": total / count for term, total in zip(TERMS, sums, strict=True) if count},
        "x/lr0": rates.biases,
        "x/lr1": rates.weights,
        "x/lr2": rates.weights,
        "train/skipped_steps": learner.skipped.item(),
        "speed/images_per_second": len(numbers) * schedule.batch_size / seconds,
        "speed/data_wait_share": waited / seconds,
        "speed/ranks": learner.ranks.count,
    }


def validate(parts: Parts, observer: Observer) -> Row:
    image_scores, losses = parts.validator(
        parts.learner.average.network, observer, half=bool(parts.learner.dtype)
    )
    scores = summarise(image_scores, parts.validator.names)
    return {
        "metrics/precision": scores.precision,
        "metrics/recall": scores.recall,
        "metrics/mAP_0.5": scores.map50,
        "metrics/mAP_0.5:0.95": scores.map50_95,
        **{f"val/{term}": loss for term, loss in zip(TERMS, losses, strict=True)},
    }
