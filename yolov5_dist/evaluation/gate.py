"""The rules for moving the champion alias."""

from collections.abc import Iterator, Sequence

from yolov5_dist.evaluation.comparison import Comparison
from yolov5_dist.evaluation.gate_settings import GateSettings
from yolov5_dist.evaluation.metrics import Scores

RISK = 0.1
CLASS_RISK = 0.05  # for all classes together
ENOUGH_IMAGES = 30
ENOUGH_CLASS_IMAGES = 10


def below_floors(scores: Scores, settings: GateSettings) -> Iterator[str]:
    """Like the functions below, gives the reasons not to promote."""
    if not scores.boxes:
        yield "the holdout has no objects that the models have not trained on"
        return
    for name, value, floor in (
        ("mAP50", scores.map50, settings.min_map50),
        ("mAP50-95", scores.map50_95, settings.min_map50_95),
    ):
        if value < floor:
            yield f"its {name} of {value:.3f} is under the floor of {floor:g}"


def dropped_classes(candidate: Sequence[str], champion: Sequence[str]) -> Iterator[str]:
    if dropped := [name for name in champion if name not in set(candidate)]:
        yield f"it lacks the champion's classes {', '.join(dropped[:10])}{' and more' * (len(dropped) > 10)}"


def worse_than_champion(comparison: Comparison | None, margin: float) -> Iterator[str]:
    if comparison is None:
        yield "the holdout has no objects of the classes that it shares with the champion"
        return
    overall = comparison.overall
    lower, upper = overall.bounds(RISK)
    if overall.images < ENOUGH_IMAGES:
        if overall.value < 0:
            yield f"its mAP50-95 is {-overall.value:.3f} under the champion's"
    elif upper < 0:
        # Without this rule, losses within the margin could add up night after night.
        yield f"its mAP50-95 is clearly under the champion's, by {-overall.value:.3f}"
    elif lower <= -margin and overall.error > 0:
        yield (
            f"the holdout cannot rule out a loss of {-lower:.3f} in mAP50-95, beyond the margin of {margin:g}"
        )

    judged = {name: gain for name, gain in comparison.classes.items() if gain.images >= ENOUGH_CLASS_IMAGES}
    for name, gain in judged.items():
        if gain.bounds(CLASS_RISK / len(judged))[1] < -margin:
            yield f"it is clearly worse on '{name}': {gain.candidate:.3f} against {gain.champion:.3f}"
