import pytest

from yolov5_dist.cluster.resources import Layout, Node, lay_out, read_request
from yolov5_dist.cluster.settings import ClusterSettings
from yolov5_dist.errors import InputError

HEAD, LAPTOP, GPUS = Node(0, 0), Node(8, 0), Node(32, 4)


def layout(present, possible=None, **settings):
    return lay_out(read_request(ClusterSettings(**settings)), present, possible or present, loaders=8)


def test_by_default_every_gpu_else_one_process():
    assert layout([LAPTOP]) == Layout(fewest=1, most=1, gpu=False, cpus=8)
    assert layout([HEAD, GPUS, GPUS]) == Layout(fewest=8, most=8, gpu=True, cpus=8)
    assert layout([GPUS], device="cpu") == Layout(fewest=1, most=1, gpu=False, cpus=32)


def test_cpu_ranks_share_the_cores():
    assert layout([LAPTOP], ranks="3").cpus == 2
    assert layout([HEAD, LAPTOP, Node(4, 0)], ranks="1:3") == Layout(fewest=1, most=3, gpu=False, cpus=4)
    assert layout([Node(2, 0)], ranks="1:4") == Layout(fewest=1, most=4, gpu=False, cpus=1)


def test_an_autoscaling_cluster_counts_at_its_largest():
    possible = [HEAD, Node(16, 1, count=8)]
    assert layout([HEAD], possible, ranks="4:12") == Layout(fewest=4, most=12, gpu=True, cpus=9)
    with pytest.raises(InputError, match=r"needs 9 GPUs.* at most 8"):
        layout([HEAD], possible, ranks="9")


@pytest.mark.parametrize("settings", [{"ranks": "0"}, {"ranks": "4:2"}, {"ranks": "two"}, {"device": "tpu"}])
def test_nonsense_is_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        layout([LAPTOP], **settings)
