"""How the loop tells the outside what happens."""

from collections.abc import Sequence

from yolov5_dist.boxes import Labels
from yolov5_dist.images import Pixels
from yolov5_dist.progress import Progress

# One epoch's figures, under the names of the columns of results.csv.
Row = dict[str, float]


class Observer(Progress):
    """Does nothing. `say` and `advance` are called on every rank, the rest on the leader alone."""

    def epochs_saved(self, history: list[Row]) -> None:
        """All epochs so far. A checkpoint holds them, so a restart will not do them again."""

    def saw_samples(self, number: int, images: Pixels, labels: Sequence[Labels], names: list[str]) -> None:
        """One of the first batches, as the network gets it."""

    def wants_checkpoint(self) -> bool:
        """Asked after each optimiser step."""
        return False
