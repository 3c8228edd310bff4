"""Two real processes on gloo against one."""

import dataclasses
import os

import numpy as np
import pytest
import torch
from torch import distributed, multiprocessing

from tests.training.rig import ALONE, drawn_data, plan_in
from yolov5_dist.evaluation.metrics import summarise
from yolov5_dist.model.weights import read_weights
from yolov5_dist.progress import SILENT
from yolov5_dist.training.loop import train
from yolov5_dist.training.observer import Observer
from yolov5_dist.training.parts import assemble

CASES = ("frozen", "synchronised", "accumulated")


def gradients(folder, ranks, case):
    # Five images a batch give the ranks unequal shares.
    plan = plan_in(folder, 5, float32=True, sync_bn=case == "synchronised", mixup=0.5)
    parts = assemble(plan, drawn_data(folder), ranks, SILENT)
    parts.learner.network.train(case == "synchronised")
    if case == "accumulated":
        with parts.learner.module.no_sync() if ranks.count > 1 else torch.enable_grad():
            parts.learner.accumulate(parts.batches[2])
    parts.learner.accumulate(parts.batches[3])
    return [parameter.grad.clone() for parameter in parts.learner.parameters]


def after_one_rank_fails(folder, ranks):
    parts = assemble(plan_in(folder, nominal_batch=4), drawn_data(folder), ranks, SILENT)
    if ranks.rank == ranks.count - 1:
        parts.learner.network.model[0].register_forward_hook(lambda _, __, output: output * torch.nan)
    parts.learner.learn(0, parts.batches[0])
    return parts.learner.skipped.item(), all(
        tensor.isfinite().all() for tensor in parts.learner.tensors().values()
    )


def images_seen_by_all(folder, ranks, cache):
    images = assemble(
        plan_in(folder, 5, cache=cache), drawn_data(folder), ranks, SILENT
    ).batches.recent.images
    assert images.on_disk == (cache == "disk")
    images.pixels(ranks.rank)
    ranks.gather("filled")
    return int(images.filled.sum())


def observations(folder, ranks, trained):
    seen = {case: gradients(folder, ranks, case) for case in CASES}
    parts = assemble(plan_in(folder, 5), drawn_data(folder), ranks, SILENT)
    seen["samples"] = [parts.batches.samples(number)[0] for number in range(8)]
    seen["cached"] = [images_seen_by_all(folder, ranks, cache) for cache in ("ram", "disk")]
    for count in (7, 1):
        parts = assemble(plan_in(folder, float32=True), drawn_data(folder, val=count), ranks, SILENT)
        parts.learner.average.network.load_state_dict(trained)
        seen[f"val {count}"] = summarise(
            parts.validator(parts.learner.average.network, SILENT)[0], parts.validator.names
        )
    return seen | {"failure": after_one_rank_fails(folder, ranks)}


def as_rank(rank, folder, trained):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2)
    ranks = dataclasses.replace(ALONE, rank=rank, count=2)
    torch.save(observations(folder / str(rank), ranks, trained), folder / f"seen{rank}")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What one process alone observes, then what each of two ranks does."""

    folder = tmp_path_factory.mktemp("ranks")
    recipe = {"optimizer": "AdamW", "nominal_batch": 4, "obj": 30, "mosaic": 0, "warmup_steps": 0}
    train(plan_in(folder, epochs=8, noval=True, **recipe), drawn_data(folder, train=48), ALONE, Observer())
    trained = read_weights(folder / "weights/best.safetensors").state
    multiprocessing.spawn(as_rank, (folder, trained), nprocs=2)
    pair = [torch.load(folder / f"seen{rank}", weights_only=False) for rank in range(2)]
    return observations(folder / "alone", ALONE, trained), *pair


def test_ranks_share_out_the_same_samples(seen):
    for alone, first, second in zip(*(each["samples"] for each in seen), strict=True):
        assert np.array_equal(alone, np.concatenate([first, second]))


@pytest.mark.parametrize("case", CASES)
def test_gradients_agree(seen, case):
    for alone, first, second in zip(*(each[case] for each in seen), strict=True):
        assert torch.equal(first, second)
        assert (alone - first).norm() <= 1e-4 * alone.norm() + 1e-9


@pytest.mark.parametrize("count", [7, 1])
def test_validation_scores_each_image_once(seen, count):
    alone, first, second = (each[f"val {count}"] for each in seen)
    assert first == second
    assert (first.images, first.boxes) == (count, count)
    assert first.map50_95 == pytest.approx(alone.map50_95, abs=1e-6) and alone.map50_95 > 0


def test_a_node_has_one_image_cache(seen):
    assert [each["cached"] for each in seen] == [[1, 1], [2, 2], [2, 2]]


def test_a_failure_on_one_rank_is_skipped_on_all(seen):
    assert [each["failure"] for each in seen] == [(1, True)] * 3
