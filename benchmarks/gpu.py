"""Checks and times the real training step and loader, without Ray, MLflow or pydantic.

python -m benchmarks.gpu --images FOLDER_OF_JPEGS [--compile] [--optimizer Muon] [--device cpu]

The boxes are random, since only speed is measured. On a GPU, any step that waits for the device fails.
"""

import argparse
import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from yolov5_dist.boxes import Labels
from yolov5_dist.datasets.split import Split
from yolov5_dist.images import upright_size
from yolov5_dist.model.spec import load_spec
from yolov5_dist.progress import SILENT
from yolov5_dist.training.data import TrainingData
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.parts import assemble
from yolov5_dist.training.plan import Plan
from yolov5_dist.training.ranks import Ranks
from yolov5_dist.training.settings import LoopSettings, TrainSettings

BOXES, CLASSES = 7, 80  # as in COCO


def split_of(folder):
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    sizes, random = np.array([upright_size(path.read_bytes()) for path in files]), np.random.default_rng(0)
    corners = np.sort(random.uniform(size=(len(files), BOXES, 2, 2)), axis=2) * sizes[:, None, None]
    count = len(files) * BOXES
    return Split(
        sources=files,
        hashes=files,
        sizes=sizes,
        all_labels=Labels(
            np.float32(corners.reshape(-1, 4)),
            random.integers(CLASSES, size=count),
            np.zeros(count, np.uint8),
        ),
        label_offsets=np.arange(len(files) + 1) * BOXES,
        shards=files,
        places=np.array([(number, 0, path.stat().st_size) for number, path in enumerate(files)]),
    )


def parts_for(options, folder):
    plan = Plan(
        run_dir=folder,
        dataset="",
        settings=TrainSettings(cfg=options.cfg, imgsz=options.imgsz, epochs=1000, noautoanchor=True),
        loop=LoopSettings(cache=options.cache, compile=options.compile),
        hyp=Hyperparameters(optimizer=options.optimizer),
        batch_size=options.batch_size,
    )
    plan.folder.model_yaml.write_bytes(json.dumps(load_spec(options.cfg).as_document()).encode())
    split = split_of(options.images)
    ranks = Ranks(device=torch.device(options.device), cores=options.workers + 1, cache_bytes=2**34)
    return assemble(plan, TrainingData(None, list(map(str, range(CLASSES))), split, split), ranks, SILENT)


def run_steps(parts, stream, numbers):
    """Returns the seconds in all, and those spent waiting for data."""
    started, waited = time.perf_counter(), 0
    for number in numbers:
        asked = time.perf_counter()
        batch = next(stream)
        waited += time.perf_counter() - asked
        parts.learner.learn(number, batch)
    torch.get_device_module(parts.learner.ranks.device).synchronize()
    return time.perf_counter() - started, waited


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--images", required=True, type=Path)
    parser.add_argument("--compile", action="store_true")
    defaults = {"device": "cuda", "cfg": "yolov5s", "optimizer": "SGD", "cache": "none"}
    for name, default in (defaults | {"imgsz": 640, "batch-size": 64, "workers": 8, "steps": 100}).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    steps = options.steps
    with tempfile.TemporaryDirectory() as folder:
        parts = parts_for(options, folder)
    with closing(parts.batches.stream(range(2 * steps + 1), options.workers)) as stream:
        run_steps(parts, stream, range(steps))
        seconds, waited = run_steps(parts, stream, range(steps, 2 * steps))
        if options.device != "cpu":
            batch = next(stream)
            torch.cuda.set_sync_debug_mode("error")
            parts.learner.learn(2 * steps, batch)
            torch.cuda.set_sync_debug_mode("default")
    assert parts.learner.skipped_in_a_row == 0 and all(
        tensor.isfinite().all() for tensor in parts.learner.tensors().values()
    )
    print(
        f"{steps * options.batch_size / seconds:.0f} images/s, {waited / seconds:.1%} of the "
        "time waiting for data"
    )


if __name__ == "__main__":
    main()
