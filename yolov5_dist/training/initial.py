"""The network that a run starts from: its anchors, what it takes from other weights, and what is frozen."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from yolov5_dist.datasets.anchors import fit_anchors
from yolov5_dist.errors import InputError
from yolov5_dist.inference.letterbox import round_up
from yolov5_dist.model.network import Network
from yolov5_dist.model.spec import ModelSpec, load_spec
from yolov5_dist.model.weights import Weights, read_weights
from yolov5_dist.progress import Progress
from yolov5_dist.training.data import TrainingData
from yolov5_dist.training.plan import Plan

BOX_AND_OBJECTNESS = 5


def initial_network(
    plan: Plan, data: TrainingData, progress: Progress
) -> tuple[Network, int, dict[str, Any]]:
    """The network, the image size that suits it, and its lineage. Every rank gets the same."""
    start = read_weights((plan.folder.resumable / plan.start).local_copy()) if plan.start else None
    start_anchors = start.pixel_anchors if start else None
    if start and start_anchors is not None and not plan.settings.cfg:
        spec = start.spec.with_anchors(start_anchors.tolist())
    else:
        spec = load_spec(plan.folder.model_yaml.local_copy())
    torch.manual_seed(plan.settings.seed)
    network = Network(shaped(spec, plan, len(data.names)))

    side = max(round_up(plan.settings.imgsz, network.size_multiple), 2 * network.size_multiple)
    if side != plan.settings.imgsz:
        progress.say(f"Using image size {side}: this model takes multiples of {network.size_multiple}.")
    choose_anchors(network, plan, data, side, progress)
    if start:
        anchors_stay = np.array_equal(start_anchors, network.head.pixel_anchors())  # type: ignore[arg-type]
        transfer(start, network, data.names, anchors_stay, progress)
    return network, side, plan.lineage | {"licence": start.lineage.get("licence") if start else None}


def shaped(spec: ModelSpec, plan: Plan, class_count: int) -> ModelSpec:
    if spec.input_channels != 3:
        raise InputError(f"The model has ch: {spec.input_channels}, but images are read as RGB. Set ch: 3.")
    spec = spec.with_classes(class_count)
    if plan.hyp.anchors:
        spec = spec.with_anchor_count(max(round(plan.hyp.anchors), 1))
    if spec.placeholder_anchors and plan.settings.noautoanchor:
        raise InputError("The model or the hyp file gives only a count of anchors. Leave out --noautoanchor.")
    return spec


def choose_anchors(network: Network, plan: Plan, data: TrainingData, side: int, progress: Progress) -> None:
    if plan.settings.noautoanchor:
        return
    current = network.head.pixel_anchors()
    fit = fit_anchors(data.version, current, side, plan.hyp.anchor_t, force=network.spec.placeholder_anchors)
    if fit.replaced:
        network.head.set_pixel_anchors(fit.anchors)
        progress.say(f"Fitted new anchors, with a best possible recall of {fit.best_possible_recall:.3f}.")


@torch.no_grad()
def transfer(
    start: Weights, network: Network, names: list[str], anchors_stay: bool, progress: Progress
) -> None:
    """Copies the tensors that match in name and shape. The head's rows go by what they mean."""
    state, head = network.state_dict(), f"model.{len(network.model) - 1}."
    rows = head_rows(start.names, names, anchors_stay)
    same_anchor_count = len(start.spec.anchors[0]) == len(network.spec.anchors[0])
    copied = 0
    for name, tensor in state.items():
        source = start.state.get(name)
        if source is None or name == f"{head}anchors":
            continue
        if not name.startswith(head):
            if source.shape == tensor.shape:
                tensor.copy_(source)
                copied += 1
        elif same_anchor_count and source.shape[1:] == tensor.shape[1:]:
            by_field(tensor, len(names))[:, list(rows)] = by_field(source, len(start.names))[
                :, list(rows.values())
            ]
    body = sum(not name.startswith(head) for name in state)
    if copied < body:
        progress.say(
            f"Only {copied} of the model's {body} tensors fit the starting weights; the rest start afresh."
        )


def head_rows(old: list[str], new: list[str], anchors_stay: bool) -> dict[int, int]:
    """For each of an anchor's outputs that is kept, its place in the old head."""
    rows = {row: row for row in range(BOX_AND_OBJECTNESS)} if anchors_stay or old == new else {}
    # A lone class has no loss: its row must start, and stay, at "always".
    if (len(old) == 1) == (len(new) == 1):
        places = {name: place for place, name in enumerate(old, BOX_AND_OBJECTNESS)}
        rows |= {row: places[name] for row, name in enumerate(new, BOX_AND_OBJECTNESS) if name in places}
    return rows


def by_field(tensor: Tensor, class_count: int) -> Tensor:
    return torch.unflatten(tensor, 0, (-1, BOX_AND_OBJECTNESS + class_count))


def freeze(network: Network, plan: Plan) -> None:
    """Also puts the network in the mode that it trains in."""
    numbers, last = plan.settings.freeze, len(network.model) - 1
    frozen = set(range(numbers[0]) if len(numbers) == 1 else numbers)
    if not frozen <= set(range(last + 1)) or len(frozen) > last or any(number < 0 for number in numbers):
        raise InputError(f"--freeze must leave something to train, and this model's layers are 0 to {last}.")
    fixed = min(plan.hyp.fixed_layers, last)
    for number, layer in enumerate(network.model):
        layer.requires_grad_(number not in frozen and number >= fixed)
        layer.train(number >= fixed)
