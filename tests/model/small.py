"""A model small enough to build in a millisecond."""

import torch

from yolov5_dist.model.network import Network
from yolov5_dist.model.spec import parse_spec
from yolov5_dist.model.weights import Weights, serialise_weights


def small_document(**changes):
    return {
        "nc": 2,
        "depth_multiple": 1,
        "width_multiple": 1,
        "anchors": [[8, 10, 14, 12], [20, 28, 40, 30]],
        "backbone": [
            [-1, 1, "Conv", [8, 3, 2]],
            [-1, 1, "Conv", [8, 3, 2]],
            [-1, 1, "Conv", [16, 3, 2]],
            [-1, 1, "C3", [16]],
            [-1, 1, "Conv", [16, 3, 2]],
        ],
        "head": [[[3, 4], 1, "Detect", ["nc", "anchors"]]],
    } | changes


def small_network(**changes):
    torch.manual_seed(0)
    return Network(parse_spec(small_document(**changes), "small"))


@torch.no_grad()
def eager_weights(path, names=("cat", "dog"), **changes):
    """Untrained, but with outputs that vary with the image and often pass the usual confidence."""
    network = small_network(nc=len(names), **changes)
    for conv in network.head.m:
        conv.bias.zero_()
    for _ in range(100):
        network(torch.rand(2, 3, 8, 8).repeat_interleave(8, 2).repeat_interleave(8, 3))
    path.write_bytes(serialise_weights(Weights(network.spec, network.state_dict(), list(names), 64)))
    return path
