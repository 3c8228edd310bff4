import dataclasses

import numpy as np
import pytest
import safetensors.torch
import torch

from tests.training.rig import ALONE, drawn_data, drawn_split, plan_in
from yolov5_dist.errors import InputError
from yolov5_dist.evaluation.metrics import summarise
from yolov5_dist.model.weights import read_weights
from yolov5_dist.progress import SILENT
from yolov5_dist.training.learner import Learner
from yolov5_dist.training.loop import train
from yolov5_dist.training.observer import Observer
from yolov5_dist.training.parts import assemble


def saved_state(plan):
    tensors = safetensors.torch.load(plan.folder.checkpoint.read_bytes())
    return {name: tensor for name, tensor in tensors.items() if name != "standing"}


def assert_identical(first, second):
    assert first.keys() == second.keys()
    assert [name for name in first if not torch.equal(first[name], second[name])] == []


def copied(tensors, *parts):
    return {
        name: tensor.clone()
        for name, tensor in tensors.items()
        if name.startswith(parts) and "tracked" not in name
    }


@pytest.mark.parametrize(
    ("optimizer", "rate"), [("SGD", 0.05), ("Adam", 0.01), ("AdamW", 0.01), ("Muon", 0.01)]
)
def test_every_optimiser_learns(tmp_path, optimizer, rate):
    recipe = {
        "nominal_batch": 8,
        "warmup_steps": 0,
        "mosaic": 0,
        "scale": 0.1,
        "obj": 30,
        "cls": 10,
        "box": 0.2,
    }
    plan = plan_in(tmp_path, 8, epochs=14, noval=True, nosave=True, optimizer=optimizer, lr0=rate, **recipe)
    outcome = train(plan, drawn_data(tmp_path, train=96, val=20), ALONE, Observer())
    assert summarise(outcome.image_scores, outcome.names).map50 > 0.6


class Interrupter(Observer):
    """Asks for a checkpoint after every step, and fails at a given batch."""

    def __init__(self, batch):
        self.batch = batch

    def wants_checkpoint(self):
        return True

    def advance(self, label, done, total, note=""):
        if label == "Training" and done == self.batch:
            raise KeyboardInterrupt


@pytest.mark.parametrize("settings", [{"nominal_batch": 12}, {"optimizer": "Muon", "multi_scale": True}])
def test_resuming_within_an_epoch_is_exact(tmp_path, settings):
    data = drawn_data(tmp_path, train=22)
    whole, broken = (plan_in(tmp_path / name, epochs=3, **settings) for name in ("whole", "broken"))
    expected = train(whole, data, ALONE, Observer())
    for batch in (2, 5, 13):
        with pytest.raises(KeyboardInterrupt):
            train(broken, data, ALONE, Interrupter(batch))
    outcome = train(broken, data, ALONE, Observer())

    assert_identical(saved_state(whole), saved_state(broken))
    assert whole.folder.weights("best").read_bytes() == broken.folder.weights("best").read_bytes()
    assert [row["train/box_loss"] for row in outcome.history] == [
        row["train/box_loss"] for row in expected.history
    ]


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW", "Muon"])
@pytest.mark.parametrize("fault", ["activation", "gradient", "statistics"])
def test_a_step_that_is_not_finite_changes_nothing(tmp_path, optimizer, fault):
    parts = assemble(
        plan_in(tmp_path, optimizer=optimizer, nominal_batch=4), drawn_data(tmp_path), ALONE, SILENT
    )
    learner, unit = parts.learner, parts.learner.network.model[1]
    for number in range(3):
        learner.learn(number, parts.batches[number])
    before = copied(learner.tensors(), "network", "optimizer")

    if fault == "gradient":
        hook = unit.conv.weight.register_hook(lambda gradient: gradient * torch.inf)
    else:
        # An overflowing variance normalises the features to zero, so the loss itself stays finite.
        gain = torch.nan if fault == "activation" else 1e30
        hook = unit.conv.register_forward_hook(lambda _, __, output: output * gain)
    learner.learn(3, parts.batches[3])
    hook.remove()

    assert_identical(before, copied(learner.tensors(), "network", "optimizer"))
    assert all(tensor.isfinite().all() for tensor in learner.tensors().values())
    learner.learn(4, parts.batches[4])
    assert (learner.skipped, learner.skipped_in_a_row) == (1, 0)
    assert not torch.equal(before["network/model.1.conv.weight"], unit.conv.weight)


def test_lasting_divergence_stops_and_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    plan, learn, good = plan_in(tmp_path, epochs=20, nominal_batch=4), Learner.learn, {}

    def failing_from_the_third_epoch(self, number, batch):
        if number == 8:
            good.update(copied(self.tensors(), "network", "average"))
            self.network.model[0].register_forward_hook(lambda _, __, output: output * torch.nan)
        return learn(self, number, batch)

    monkeypatch.setattr(Learner, "learn", failing_from_the_third_epoch)
    with pytest.raises(InputError, match="diverged"):
        train(plan, drawn_data(tmp_path), ALONE, Observer())
    assert_identical(good, copied(saved_state(plan), "network", "average"))


def test_float16_lowers_its_loss_scale_until_steps_succeed(tmp_path):
    parts = assemble(plan_in(tmp_path, nominal_batch=4, epochs=10), drawn_data(tmp_path), ALONE, SILENT)
    learner = Learner(parts.learner.network, parts.learner.loss, parts.schedule, ALONE, torch.float16)
    learner.loss_scale.fill_(2**24)
    for number in range(16):
        learner.learn(number, parts.batches[number])
    assert learner.skipped > 0 and learner.skipped_in_a_row == 0
    assert learner.loss_scale.item() == pytest.approx(2 ** (24 - learner.skipped.item()), rel=0.01)


@pytest.mark.parametrize(
    "shape",
    [
        {"train": 5, "val": 1},
        {"boxes": 2000, "train": 4, "val": 1},
        {"class_count": 1},
        {"class_count": 1000},
    ],
    ids=["five images", "2,000 boxes", "one class", "1,000 classes"],
)
def test_odd_datasets_train(tmp_path, shape):
    outcome = train(plan_in(tmp_path, 8), drawn_data(tmp_path, **shape), ALONE, Observer())
    assert outcome.history[-1]["train/skipped_steps"] == 0
    assert outcome.history[-1]["train/box_loss"] > 0
    assert np.isfinite([value for row in outcome.history for value in row.values()]).all()


def test_all_background_batches_train(tmp_path):
    data = dataclasses.replace(drawn_data(tmp_path), train=drawn_split(tmp_path / "empty", 8, boxes=0))
    first, *_, last = train(
        plan_in(tmp_path, epochs=6, optimizer="AdamW", nominal_batch=4), data, ALONE, Observer()
    ).history
    assert (last["train/box_loss"], last["train/skipped_steps"]) == (0, 0)
    assert 0 < last["train/obj_loss"] < first["train/obj_loss"]


def test_patience_stops_a_run_and_its_resumption(tmp_path, monkeypatch):
    fitness = iter([0.1, 0.3, 0.3, 0.2, 0.2, 0.9])
    row = {"metrics/mAP_0.5": 0}
    monkeypatch.setattr(
        "yolov5_dist.training.loop.validate", lambda *_: row | {"metrics/mAP_0.5:0.95": next(fitness)}
    )
    plan, data = plan_in(tmp_path, epochs=9, patience=2, save_period=2), drawn_data(tmp_path)
    for _ in range(2):
        outcome = train(plan, data, ALONE, Observer())
        assert (len(outcome.history), outcome.best_epoch) == (5, 2)
    best, kept = (read_weights(tmp_path / f"weights/{name}.safetensors") for name in ("best", "epoch2"))
    assert_identical(best.state, kept.state)
    assert read_weights(tmp_path / "weights/last.safetensors").lineage["epoch"] == 4


@pytest.mark.parametrize(("freeze", "frozen"), [((2,), {0, 1}), ((1, 3), {1, 3})])
def test_frozen_layers_keep_their_weights_but_not_their_statistics(tmp_path, freeze, frozen):
    plan, data = plan_in(tmp_path, freeze=freeze), drawn_data(tmp_path)
    initial = assemble(plan, data, ALONE, SILENT).learner.tensors()
    train(plan, data, ALONE, Observer())
    changed = [
        name
        for name, tensor in saved_state(plan).items()
        if name.startswith("network") and not torch.equal(tensor, initial[name])
    ]
    assert {int(name.split(".")[1]) for name in changed if name.endswith("weight")} == set(range(6)) - frozen
    assert "network/model.1.bn.running_mean" in changed


def test_running_out_of_memory_names_a_batch_size(tmp_path, monkeypatch):
    monkeypatch.setattr(Learner, "accumulate", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(InputError, match="Try --batch-size 4,"):
        train(plan_in(tmp_path, 8), drawn_data(tmp_path), ALONE, Observer())


@pytest.mark.parametrize("optimizer", ["SGD", "Adam", "AdamW"])
def test_steps_equal_those_of_torchs_optimisers(tmp_path, optimizer):
    plan = plan_in(
        tmp_path, 64, optimizer=optimizer, weight_decay=0.1, warmup_steps=0, warmup_epochs=0, lrf=1
    )
    learner = assemble(plan, drawn_data(tmp_path), ALONE, SILENT).learner
    twins = [parameter.detach().clone() for parameter in learner.parameters]
    groups = [{"params": [twin], "weight_decay": 0.1 * (twin.ndim > 1)} for twin in twins]
    options = {"momentum": 0.937, "nesterov": True} if optimizer == "SGD" else {"betas": (0.937, 0.999)}
    reference = getattr(torch.optim, optimizer)(groups, lr=0.01, **options)
    for number in range(3):
        for parameter, twin in zip(learner.parameters, twins, strict=True):
            parameter.grad = torch.randn_like(parameter)
            twin.grad = parameter.grad.clone()
        torch.nn.utils.clip_grad_norm_(twins, 10)
        reference.step()
        learner.pending.append(torch.zeros(3))
        learner.step(number)
    torch.testing.assert_close(learner.parameters, twins, rtol=1e-3, atol=1e-4)


def test_head_lr_scales_the_last_layers_step_alone(tmp_path):
    def moves(factor):
        plan = plan_in(tmp_path, head_lr=factor, nominal_batch=4, float32=True)
        parts = assemble(plan, drawn_data(tmp_path), ALONE, SILENT)
        layers = [parts.learner.network.model[0].conv, parts.learner.network.head.m[0]]
        before = [layer.weight.detach().clone() for layer in layers]
        parts.learner.learn(4, parts.batches[4])
        return [(layer.weight - old).norm().item() for layer, old in zip(layers, before, strict=True)]

    body, head = moves(1)
    assert min(body, head) > 0 and moves(3) == pytest.approx([body, 3 * head], rel=1e-3)
