"""Getting a run's epochs to the screen, the run folder and MLflow, without ever holding up training."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.progress import Progress
from yolov5_dist.reports.history import results_csv, tensorboard_events
from yolov5_dist.tracking.run_log import RunLog
from yolov5_dist.training.observer import Observer, Row
from yolov5_dist.training.plan import Plan
from yolov5_dist.words import counted

RETRY_SECONDS = 5


class Publisher(Observer):
    """Each delivery brings its destination up to the whole history, so a failed one loses nothing."""

    def __init__(self, plan: Plan, log: RunLog, progress: Progress) -> None:
        self.plan, self.log, self.progress = plan, log, progress
        self.history: list[Row] = []
        self.filed = 0
        results = plan.folder.root / "results.csv"
        self.earlier_epochs = results.read_bytes().count(b"\n") - 1 if results.is_file() else 0
        self.news, self.closing = threading.Event(), threading.Event()
        self.delayed: set[str] = set()

    def say(self, text: str) -> None:
        self.progress.say(text)

    def advance(self, label: str, done: float, total: float, note: str = "") -> None:
        self.progress.advance(label, done, total, note)

    def epochs_saved(self, history: list[Row]) -> None:
        for row in history[len(self.history) or self.earlier_epochs :]:
            self.progress.say(epoch_line(row, self.plan.settings.epochs))
        self.history = history
        self.news.set()

    @contextmanager
    def delivering(self) -> Iterator[None]:
        thread = threading.Thread(target=self.deliver_until_closed, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.closing.set()
            self.news.set()
        thread.join()

    def deliver_until_closed(self) -> None:
        while not self.closing.is_set() and self.news.wait():
            self.news.clear()
            if not all([self.attempt(self.file_epochs), self.attempt(self.log_epochs)]):
                self.closing.wait(RETRY_SECONDS)
                self.news.set()

    def attempt(self, delivery: Callable[[], None]) -> bool:
        try:
            delivery()
        except (UnavailableError, InputError) as error:
            if delivery.__name__ not in self.delayed:
                self.progress.say(f"{error} Training goes on, and the logs will follow.")
            self.delayed.add(delivery.__name__)
            return False
        self.delayed.discard(delivery.__name__)
        return True

    def file_epochs(self) -> None:
        history, folder = self.history, self.plan.folder.root
        for row in history[self.filed :]:
            (folder / f"tensorboard/events.out.tfevents.{int(row['epoch']):06d}").write_bytes(
                tensorboard_events(row)
            )
        (folder / "results.csv").write_bytes(results_csv(history))
        self.filed = len(history)

    def log_epochs(self) -> None:
        self.log.log_epochs(self.history)


def epoch_line(row: Row, epochs: int) -> str:
    figures = {
        "box": "train/box_loss",
        "obj": "train/obj_loss",
        "cls": "train/cls_loss",
        "mAP50": "metrics/mAP_0.5",
        "mAP50-95": "metrics/mAP_0.5:0.95",
    }
    cells = [f"{label} {row[name]:.3f}" for label, name in figures.items() if name in row]
    cells.append(f"{row['speed/images_per_second']:.0f} images/s")
    if row["train/skipped_steps"]:
        cells.append(f"{counted(int(row['train/skipped_steps']), 'step')} skipped so far")
    return f"Epoch {int(row['epoch']) + 1:>{len(str(epochs))}}/{epochs}  {'  '.join(cells)}"
