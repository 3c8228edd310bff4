import pickle

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from tests.model.small import small_document, small_network
from yolov5_dist.inference.augment import augmented_rows
from yolov5_dist.model.builder import plan_layers
from yolov5_dist.model.network import Network
from yolov5_dist.model.profile import layer_costs, parameter_count, watching
from yolov5_dist.model.spec import load_spec, parse_spec, shipped_names
from yolov5_dist.model.weights import read_weights

PUBLISHED_PARAMETERS = {
    "yolov5n": 1_872_157,
    "yolov5s": 7_235_389,
    "yolov5m": 21_190_557,
    "yolov5l": 46_563_709,
    "yolov5x": 86_749_405,
    "yolov5n6": 3_246_940,
    "yolov5s6": 12_626_620,
    "yolov5m6": 35_731_932,
    "yolov5l6": 76_770_172,
    "yolov5x6": 140_794_780,
}


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_models_have_the_published_parameter_counts(name):
    with torch.device("meta"):
        layers = nn.ModuleList(plan.build() for plan in plan_layers(load_spec(name)))
    assert parameter_count(layers) == PUBLISHED_PARAMETERS[name]


def test_yolov5s_before_and_after_fusion():
    network = Network(load_spec("yolov5s.yaml"))
    fused = network.fused()
    assert (parameter_count(network), parameter_count(fused)) == (7_235_389, 7_225_885)
    assert sum(gflops for _, gflops in layer_costs(fused, 640)) == pytest.approx(16.4, abs=0.05)
    assert network.training and network.strides == (8, 16, 32)


def test_p6_has_four_levels():
    network = Network(load_spec("yolov5n6"))
    assert (network.strides, network.size_multiple) == ((8, 16, 32, 64), 64)
    assert network.head.pixel_anchors()[3].tolist() == [[436, 615], [739, 380], [925, 792]]


@torch.no_grad()
def test_every_module_matches_the_reference(shared):
    golden = load_file(shared / "golden/zoo.safetensors")
    network = Network(load_spec(shared / "golden/zoo.yaml")).eval()
    assert torch.equal(network.head.anchors, golden["state/model.26.anchors"])
    network.load_state_dict({key[6:]: value for key, value in golden.items() if key.startswith("state/")})
    outputs = []
    with watching(network.model[:-1], lambda _, __, output: outputs.append(output)):
        raw = network(golden["input"])
    assert len(outputs) == 26
    for number, output in enumerate(outputs):
        torch.testing.assert_close(output, golden[f"layer/{number}"], atol=1e-4, rtol=0)
    torch.testing.assert_close(network.head.decode(raw), golden["decoded"], atol=1e-4, rtol=0)
    fused_rows = network.head.decode(network.fused()(golden["input"]))
    torch.testing.assert_close(fused_rows, golden["decoded"], atol=1e-4, rtol=1e-4)


def test_every_module_trains_in_bfloat16_and_channels_last(shared):
    network = Network(load_spec(shared / "golden/zoo.yaml")).to(memory_format=torch.channels_last)
    with torch.autocast("cpu"):
        raw = network(torch.rand(2, 3, 64, 96).contiguous(memory_format=torch.channels_last))
    sum(level.float().square().mean() for level in raw).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("kind", ["decoded", "tta"])
def test_yolov5n_rows_match_the_reference(shared, kind):
    golden = load_file(shared / "golden/yolov5n-forward.safetensors")
    network, images = read_weights(shared / "weights/yolov5n.pt").network().fused(), golden["input"] / 255
    raw = network(images)
    rows = (augmented_rows(network, network, images, raw) if kind == "tta" else network.head.decode(raw))[0]
    assert len(rows) == golden[f"{kind}/row_count"]
    torch.testing.assert_close(
        rows[golden[f"{kind}/row_index"]], golden[f"{kind}/rows"], atol=1e-4, rtol=1e-4
    )


def test_building_leaves_batch_statistics_alone_and_sets_priors():
    network = Network(load_spec("yolov5n").with_classes(3))
    for norm in (module for module in network.modules() if isinstance(module, nn.BatchNorm2d)):
        assert (norm.eps, norm.momentum, norm.num_batches_tracked) == (1e-3, 0.03, 0)
        assert (norm.running_var == 1).all()
    bias = network.head.m[0].bias.detach().view(3, 8).mean(0)
    assert bias.tolist() == pytest.approx([0] * 4 + [-6.685] + [-1.204] * 3, abs=0.13)


@torch.no_grad()
def test_sparse_decoding_gives_the_rows_of_full_decoding():
    head = small_network().head
    raw = [torch.randn(3, 2, side, 2 * side, 7, generator=torch.manual_seed(side)) for side in (8, 4)]
    for level in raw:
        level[2, ..., 4] = -9
    for likely, rows in zip(head.decode_likely(raw, 0.6), head.decode(raw), strict=True):
        torch.testing.assert_close(likely, rows[rows[:, 4] > 0.6])


def test_an_activation_stays_within_its_model():
    leaky, plain = small_network(activation="nn.LeakyReLU(0.1)"), small_network()
    assert leaky.model[0].act.negative_slope == 0.1
    assert isinstance(plain.model[0].act, nn.SiLU)


def test_a_row_may_choose_its_own_activation():
    document = small_document(activation="nn.ReLU()")
    document["backbone"][0][3] = [8, 3, 2, "None", 1, 1, "nn.Hardswish()"]
    document["backbone"][1][3] = [8, 3, 2, "None", 1, False]
    layers = Network(parse_spec(document, "small")).model
    assert [type(layer.act) for layer in layers[:3]] == [nn.Hardswish, nn.Identity, nn.ReLU]


def test_stacked_copies_take_the_width_of_the_one_before():
    document = small_document()
    document["backbone"][3] = [-1, 2, "Conv", [32, 3, 1]]
    stack = Network(parse_spec(document, "small")).model[3]
    assert [(unit.conv.in_channels, unit.conv.out_channels) for unit in stack] == [(16, 32), (32, 32)]


def test_a_width_that_equals_the_heads_is_scaled_too():
    document = small_document(nc=3, width_multiple=0.5)
    assert Network(parse_spec(document, "small")).model[2].conv.out_channels == 8


def test_anchor_levels_are_put_in_the_order_of_the_strides():
    network = small_network(anchors=[[40, 50, 60, 70], [4, 5, 6, 7]])
    assert network.head.pixel_anchors()[:, 0].tolist() == [[4, 5], [40, 50]]


def test_one_level_finer_than_the_backbone():
    document = small_document(anchors=4)
    document["backbone"] += [[-1, 1, "Conv", [16, 3, 2]]] * 2
    document["head"] = [[[2], 1, "Detect", ["nc", "anchors"]]]
    network = Network(parse_spec(document, "small"))
    assert network.spec.placeholder_anchors and (network.strides, network.size_multiple) == ((8,), 64)
    assert [level.shape for level in network(torch.zeros(2, 3, 64, 128))] == [(2, 4, 8, 16, 7)]


def test_a_network_pickles():
    network, images = small_network().eval(), torch.rand(1, 3, 32, 32)
    assert torch.equal(pickle.loads(pickle.dumps(network))(images)[0], network(images)[0])


@pytest.mark.drill
def test_the_forward_pass_is_one_graph():
    network = small_network()
    assert len(torch.compile(network, backend="eager", fullgraph=True)(torch.rand(2, 3, 32, 32))) == 2
