import dataclasses

import pytest
import torch

from tests.training.rig import TINY_MODEL, drawn_data, plan_in
from yolov5_dist.errors import InputError
from yolov5_dist.model.network import Network
from yolov5_dist.model.spec import load_spec
from yolov5_dist.model.weights import Weights, serialise_weights
from yolov5_dist.progress import SILENT
from yolov5_dist.training.initial import by_field, initial_network


def heads(tmp_path, old_names, new_names, *, other_anchors=False):
    """The first level's weights by anchor and field: those of the start, then those of the new network."""
    plan = plan_in(tmp_path, cfg="tiny" if other_anchors else None, seed=1)
    spec = load_spec(plan.folder.model_yaml.path).with_classes(len(old_names))
    old = Network(spec).half().float()
    (plan.folder.resumable / "start").write_bytes(
        serialise_weights(Weights(spec, old.state_dict(), old_names, 64))
    )
    plan.folder.model_yaml.write_bytes(TINY_MODEL.replace("36, 36", "40, 50").encode())
    data = dataclasses.replace(drawn_data(tmp_path), names=new_names)
    new, _, _ = initial_network(dataclasses.replace(plan, start="start"), data, SILENT)
    assert torch.equal(old.model[3].cv1.conv.weight, new.model[3].cv1.conv.weight)
    return by_field(old.head.m[0].weight, len(old_names)), by_field(new.head.m[0].weight, len(new_names))


def test_class_rows_follow_their_names(tmp_path):
    old, new = heads(tmp_path, ["cat", "dog", "cow"], ["dog", "hen", "cat", "fox"])
    assert torch.equal(new[:, [0, 1, 2, 3, 4, 5, 7]], old[:, [0, 1, 2, 3, 4, 6, 5]])
    assert not torch.equal(new[:, 6], old[:, 7])


def test_box_rows_start_afresh_with_other_anchors(tmp_path):
    old, new = heads(tmp_path, ["cat", "dog"], ["dog", "hen"], other_anchors=True)
    assert not torch.equal(new[:, :5], old[:, :5])
    assert torch.equal(new[:, 5], old[:, 6])


@pytest.mark.parametrize(("old_names", "new_names"), [(["cat", "dog"], ["cat"]), (["cat"], ["cat", "dog"])])
def test_a_lone_class_row_is_never_exchanged_with_a_trained_one(tmp_path, old_names, new_names):
    old, new = heads(tmp_path, old_names, new_names)
    assert torch.equal(new[:, :5], old[:, :5])
    assert not torch.equal(new[:, 5], old[:, 5])


def test_placeholder_anchors_cannot_be_kept(tmp_path):
    with pytest.raises(InputError, match="noautoanchor"):
        initial_network(plan_in(tmp_path, anchors=3.4), drawn_data(tmp_path), SILENT)
