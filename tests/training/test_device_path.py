"""What can be shown of the GPU path without a GPU."""

import pytest
import torch

from tests.training.rig import ALONE, drawn_data, plan_in
from yolov5_dist.model.network import Network
from yolov5_dist.model.spec import load_spec
from yolov5_dist.progress import SILENT
from yolov5_dist.training.parts import assemble

# Each of these reads a value on the host, or has a result whose size depends on the values.
WAITS_FOR_THE_DEVICE = {
    "aten::item",
    "aten::_local_scalar_dense",
    "aten::nonzero",
    "aten::masked_select",
    "aten::_unique2",
}


def own_calls(profile):
    """Calls made from Python. A CPU kernel may read its own scalar arguments, as its CUDA twin does not."""
    return {event.name for event in profile.events() if event.cpu_parent is None}


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW", "Muon"])
def test_a_step_never_reads_a_value_on_the_host(tmp_path, optimizer, monkeypatch):
    plan = plan_in(tmp_path, optimizer=optimizer, nominal_batch=4, fl_gamma=1.5, obj_pw=0.7)
    parts = assemble(plan, drawn_data(tmp_path), ALONE, SILENT)
    batch = parts.batches[0]
    # On a CPU these leave no trace in a profile.
    for method in ("tolist", "cpu", "numpy"):
        monkeypatch.setattr(
            torch.Tensor, method, lambda _, name=method: pytest.fail(f"the step calls {name}")
        )
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        parts.learner.learn(0, batch)
    everywhere = {event.name for event in profile.events()}
    assert "aten::conv2d" in everywhere
    assert not own_calls(profile) & (WAITS_FOR_THE_DEVICE | {"aten::is_nonzero"})
    assert not everywhere & {"aten::nonzero", "aten::masked_select"}


def test_the_network_compiles_as_one_graph():
    network, images = Network(load_spec("yolov5n")), torch.rand(2, 3, 64, 64)
    compiled = torch.compile(network, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(images), network(images))
