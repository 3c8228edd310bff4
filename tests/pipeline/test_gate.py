import pytest

from benchmarks import gate as simulation
from yolov5_dist.evaluation.comparison import Comparison, Gain, compare, most_worsened
from yolov5_dist.evaluation.gate import below_floors, dropped_classes, worse_than_champion
from yolov5_dist.evaluation.gate_settings import GateSettings
from yolov5_dist.evaluation.metrics import Scores


def candidate(name):
    return simulation.population(simulation.CANDIDATES[name], 2)


@pytest.mark.parametrize(("name", "gain"), [("worse", -0.05), ("equal", 0), ("better", 0.05)])
def test_the_simulated_models_differ_as_claimed(name, gain):
    assert simulation.true_gain(candidate(name)) == pytest.approx(gain, abs=0.003)


@pytest.mark.parametrize(("holdout", "trials"), [(30, 60), (100, 30), (1000, 4)])
def test_a_worse_model_is_kept_out_and_a_better_one_let_in(holdout, trials):
    assert simulation.promotion_rate(candidate("worse"), holdout, trials) < 0.05
    assert simulation.promotion_rate(candidate("better"), holdout, trials) >= (0.9 if holdout >= 100 else 0.7)


def test_a_collapsed_class_vetoes_a_model_that_is_better_overall():
    champion, sharp = simulation.population(0.11, 1)[:100], simulation.population(0.005, 2, 2)[:100]
    comparison = compare(sharp, champion, simulation.NAMES, simulation.NAMES)
    assert comparison.overall.bounds(0.1)[0] > 0
    (reason,) = worse_than_champion(comparison, 0.02)
    assert "clearly worse on 'c'" in reason
    assert compare(sharp, champion, simulation.NAMES, ["a", "b"]).classes.keys() == {"a", "b"}


@pytest.mark.parametrize(
    ("gain", "error", "images", "passes"),
    [
        (-0.01, 0.002, 5000, False),  # within the margin, but certain
        (-0.002, 0.005, 500, True),
        (0.01, 0.03, 40, False),
        (0.001, 0.2, 29, True),
        (-0.001, 0.0, 29, False),
        (0.0, 0.0, 100, True),
    ],
)
def test_the_overall_rule(gain, error, images, passes):
    comparison = Comparison(Gain(0.5 + gain, 0.5, error, images), {})
    assert (not list(worse_than_champion(comparison, 0.02))) == passes


def test_a_class_on_few_images_has_no_veto():
    classes = {"rare": Gain(0, 0.9, 0.01, 9)}
    assert not list(worse_than_champion(Comparison(Gain(0.6, 0.5, 0.01, 100), classes), 0.02))


def test_floors_and_dropped_classes():
    assert not list(below_floors(Scores(images=5, boxes=5, map50=0.1), GateSettings()))
    assert "under the floor" in next(below_floors(Scores(images=5, boxes=5, map50=0.09), GateSettings()))
    assert "no objects" in next(below_floors(Scores(images=0), GateSettings(min_map50=0)))
    assert "cat" in next(dropped_classes(["dog", "hen"], ["cat", "dog"]))
    assert not list(dropped_classes(["hen", "dog"], ["dog"]))


def test_the_worsened_images_are_those_of_the_lost_class():
    champion, blind = simulation.population(0.005, 2)[:50], simulation.population(0.005, 2, 2)[:50]
    lost = [int((champion[index].labels.classes == 2).sum()) for index in most_worsened(blind, champion, 0.3)]
    assert lost[0] >= 2 and min(lost) >= 1
