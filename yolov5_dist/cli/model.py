"""`model`: the layer table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.errors import InputError
from yolov5_dist.inference.settings import BlockSettings, DeviceSettings
from yolov5_dist.settings import setting
from yolov5_dist.words import counted

if TYPE_CHECKING:
    from yolov5_dist.model.network import Network

WEIGHT_SUFFIXES = (".pt", ".safetensors")


@dataclass(frozen=True, kw_only=True)
class ModelJob(DeviceSettings, BlockSettings):
    cfg: str = setting("", help="Model yaml, by name (yolov5n) or path, or a weights file", positional=True)
    imgsz: int = setting(640, help="Side of the image in pixels", aliases=("img", "img-size"), ge=32, le=8192)
    profile: bool = setting(False, help="Time each layer of the fused model")
    batch_size: int = setting(1, help="Images a timed pass", aliases=("batch",), ge=1, le=1024)


SETTINGS = ModelJob


def execute(job: ModelJob, terminal: Terminal) -> dict[str, Any]:
    network = named_network(job, terminal)

    from yolov5_dist.inference.letterbox import round_up
    from yolov5_dist.model.profile import layer_costs, parameter_count

    side = round_up(job.imgsz, network.size_multiple)
    fused = network.fused()
    layers = layer_rows(network, side)
    if job.profile:
        for row, milliseconds in zip(layers, timings(network, side, job, terminal), strict=True):
            row["ms"] = milliseconds
    result = {
        "parameters": parameter_count(network),
        "fused_parameters": parameter_count(fused),
        "gflops": sum(row["gflops"] for row in layers),
        "fused_gflops": sum(gflops for _, gflops in layer_costs(fused, side)),
        "imgsz": side,
        "strides": list(network.strides),
        "layers": layers,
    }
    headers = ["Layer", "From", "Repeats", "Module", "Arguments", "Output", "Parameters", "GFLOPs", "ms"]
    terminal.table(headers[: len(layers[0])], [list(row.values()) for row in layers])
    classes = counted(network.spec.class_count, "class")
    terminal.say(f"{classes}, strides {list(network.strides)}, image {side}×{side}")
    for title, prefix in (("As trained", ""), ("Fused", "fused_")):
        terminal.say(
            f"{title}: {result[f'{prefix}parameters']:,} parameters, {result[f'{prefix}gflops']:.1f} GFLOPs"
        )
    return result


def named_network(job: ModelJob, terminal: Terminal) -> "Network":
    from yolov5_dist.model.registry import load_blocks
    from yolov5_dist.model.spec import load_spec

    if not job.cfg:
        raise InputError("Name a model, as in: yolov5-dist model yolov5s")
    load_blocks(job.blocks)
    if Path(job.cfg).suffix in WEIGHT_SUFFIXES:
        from yolov5_dist.model.releases import weights_path
        from yolov5_dist.model.weights import read_weights

        return read_weights(weights_path(job.cfg, terminal)).network()
    spec = load_spec(job.cfg)

    from yolov5_dist.model.network import Network

    return Network(spec).eval()


def layer_rows(network: "Network", side: int) -> list[dict[str, Any]]:
    from yolov5_dist.model.builder import scaled_repeats
    from yolov5_dist.model.profile import layer_costs, parameter_count

    layers = zip(network.spec.layers, network.model, layer_costs(network, side), strict=True)
    return [
        {
            "layer": number,
            "from": ", ".join(
                str(-1 if source == number - 1 and layer.module != "Detect" else source)
                for source in layer.sources
            ),
            "repeats": scaled_repeats(network.spec, layer),
            "module": layer.module,
            "arguments": ", ".join(map(str, layer.arguments)),
            "output": "×".join(map(str, shape)),
            "parameters": parameter_count(module),
            "gflops": gflops,
        }
        for number, (layer, module, (shape, gflops)) in enumerate(layers)
    ]


def timings(network: "Network", side: int, job: ModelJob, terminal: Terminal) -> list[float]:
    import numpy as np

    from yolov5_dist.inference.backend import TorchBackend
    from yolov5_dist.model.precision import choose_device
    from yolov5_dist.model.profile import layer_milliseconds

    backend = TorchBackend(network, side, choose_device(job.device), job.half, augment=False)
    noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    images = backend.input_tensor([noise] * job.batch_size)
    times = layer_milliseconds(backend.network, lambda: backend.raw(images), backend.device)
    terminal.say(
        f"A batch of {job.batch_size} takes {sum(times):.1f} ms on {backend.device} in {backend.dtype}."
    )
    return times
