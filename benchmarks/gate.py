"""How often the gate promotes simulated models of known quality: python -m benchmarks.gate

Two detectors see one population of images. They share each object's difficulty and half the variance of
their errors, as two trainings on like data do. Holdouts are drawn from the population.
"""

import argparse
import functools

import numpy as np

from yolov5_dist.boxes import Labels
from yolov5_dist.evaluation.comparison import compare
from yolov5_dist.evaluation.gate import worse_than_champion
from yolov5_dist.evaluation.gate_settings import GateSettings
from yolov5_dist.evaluation.matching import score_image
from yolov5_dist.evaluation.metrics import summarise

NAMES = ["a", "b", "c"]
POPULATION = 5000
CHAMPION_BLUR = 0.05
# The candidate's blur that gives each gain in mAP50-95, as `true_gain` reports.
CANDIDATES = {"worse": 0.0591, "equal": CHAMPION_BLUR, "better": 0.0408}


def simulated_image(number, blur, seed, blind_to):
    scene, own = np.random.default_rng([0, number]), np.random.default_rng([seed, number])
    count = scene.integers(1, 6)
    corners, sides = scene.uniform(0, 500, (count, 2)), scene.uniform(40, 140, (count, 2))
    boxes, classes = np.hstack([corners, corners + sides]), scene.integers(len(NAMES), size=count)
    difficulty = scene.lognormal(0, 0.4, (count, 1))
    error = (scene.normal(size=(count, 4)) + own.normal(size=(count, 4))) / 2**0.5
    found = boxes + error * np.tile(sides, 2) * difficulty * blur
    scores = 1 / (1 + np.exp(2 * difficulty[:, 0] - 3.5 + own.normal(0, 0.5, count)))
    seen = (scores > 0.3) & (classes != blind_to)
    alarms = own.uniform(0, 500, (own.poisson(1), 2))
    return score_image(
        np.vstack([found[seen], np.hstack([alarms, alarms + 80])]),
        np.concatenate([scores[seen], own.beta(2, 4, len(alarms))]),
        np.concatenate([classes[seen], own.integers(len(NAMES), size=len(alarms))]),
        Labels(boxes, classes, np.zeros(count, np.uint8)),
    )


@functools.cache
def population(blur, seed, blind_to=-1):
    return [simulated_image(number, blur, seed, blind_to) for number in range(POPULATION)]


def champion():
    return population(CHAMPION_BLUR, 1)


def true_gain(candidate):
    return summarise(candidate, NAMES).map50_95 - summarise(champion(), NAMES).map50_95


def objections(candidate, holdout, trial):
    chosen = np.random.default_rng([holdout, trial]).integers(POPULATION, size=holdout)
    comparison = compare([candidate[n] for n in chosen], [champion()[n] for n in chosen], NAMES, NAMES)
    return list(worse_than_champion(comparison, GateSettings().margin))


def promotion_rate(candidate, holdout, trials):
    return np.mean([not objections(candidate, holdout, trial) for trial in range(trials)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    for name, blur in CANDIDATES.items():
        candidate = population(blur, 2)
        rates = [f"{size} images {promotion_rate(candidate, size, trials):.1%}" for size in (30, 100, 1000)]
        print(f"{name} ({true_gain(candidate):+.3f}): {', '.join(rates)}", flush=True)


if __name__ == "__main__":
    main()
