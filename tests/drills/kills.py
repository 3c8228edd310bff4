"""Kills a training run at random moments, and checks that it ends as an undisturbed one does.

python -m tests.drills.kills --kills 10
"""

import argparse
import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import safetensors.torch
import torch

from tests.commands import epochs_done, kill_tree, last_json, run_json, started, train_workers
from tests.servers import wait_until
from tests.training.rig import TINY_MODEL
from yolov5_dist.datasets.demo import draw_dataset
from yolov5_dist.storage import locate
from yolov5_dist.tracking.server import connect


def partial_files(run_dir):
    return set((run_dir / "resume").glob(".*.partial"))


def wait_for_moment(job, run_dir, inside_write, chance):
    """Lets the run get further, then waits a random while, or for a checkpoint to be under way."""
    done = epochs_done(run_dir)
    wait_until(lambda: epochs_done(run_dir) > done or job.poll() is not None)
    assert job.poll() is None, f"the run ended before all kills were made:\n{job.output()}"
    time.sleep(chance.uniform(0, 0.4))
    workers, earlier = train_workers(job), partial_files(run_dir)
    while inside_write and job.poll() is None:
        if partial_files(run_dir) - earlier:
            for worker in workers:
                worker.suspend()
            if partial_files(run_dir) - earlier:
                break
            for worker in workers:
                worker.resume()
    return workers


def drill(folder, kills, ranks=2, seed=0):
    """`kills` of a worker, and as many of the whole job, in one run. Returns how many cut a write short."""
    chance, run_dir = random.Random(seed), folder / "runs/train/killed"
    draw_dataset(folder / "data")
    (folder / "tiny.yaml").write_text(TINY_MODEL, encoding="utf-8")
    place = ["--storage", folder / "runs"]
    training = ["train", *place, "--data", folder / "data", "--cfg", folder / "tiny.yaml", "--imgsz", 128]
    training += ["--epochs", 6 + 12 * kills, "--checkpoint-minutes", 0.001, "--noplots", "--ranks", ranks]

    with ExitStack() as jobs:
        job = jobs.enter_context(started(*training, "--name", "killed", "--json"))
        for number in range(2 * kills):
            inside_write = number % 4 >= 2
            workers = wait_for_moment(job, run_dir, inside_write, chance)
            if number % 2:
                kill_tree(job)
                job = jobs.enter_context(started("train", *place, "--resume", run_dir, "--json"))
            else:
                for worker in workers if inside_write else [chance.choice(workers)]:
                    worker.kill()
            wait_until(
                lambda job=job, old=workers: set(train_workers(job)) - set(old) or job.poll() is not None
            )
        assert job.wait(600) == 0, job.output()
        compare(run_json(*training, "--name", "whole"), last_json(job.output()), folder / "runs")
    return len(partial_files(run_dir))


def compare(expected, result, storage):
    for name in ("resume/checkpoint", "weights/best", "weights/last"):
        whole, killed = (
            safetensors.torch.load_file(f"{run['run_dir']}/{name}.safetensors") for run in (expected, result)
        )
        assert [key for key in whole if key != "standing" and not torch.equal(whole[key], killed[key])] == []
    assert result["metrics"] == expected["metrics"]

    client = connect(locate(storage)).client
    assert len(client.search_runs([client.get_run(result["mlflow_run_id"]).info.experiment_id])) == 2
    whole, killed = (
        sorted(
            (point.step, point.value)
            for point in client.get_metric_history(run["mlflow_run_id"], "train/box_loss")
        )
        for run in (expected, result)
    )
    assert whole == killed and len(whole) == epochs_done(result["run_dir"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cut_short = drill(Path(scratch), options.kills, options.ranks, options.seed)
    print(f"Identical after {options.kills} kills of a worker and of the job; {cut_short} cut a write short.")
