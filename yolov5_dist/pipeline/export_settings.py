from dataclasses import dataclass

from yolov5_dist.errors import InputError, suggestion
from yolov5_dist.inference.settings import ExportSettings, SelectionSettings
from yolov5_dist.pipeline.loading_settings import WeightsJob
from yolov5_dist.settings import setting

FORMATS = ("onnx", "pt2")
REPLACEMENTS = {
    "torchscript": "torch has replaced TorchScript; use --include pt2",
    "engine": "export ONNX, and give that file to trtexec",
    "openvino": "export ONNX, which OpenVINO reads directly",
}


@dataclass(frozen=True, kw_only=True)
class ExportJob(WeightsJob, SelectionSettings, ExportSettings):
    include: tuple[str, ...] = setting(("onnx",), help="Formats: onnx, and pt2 for a torch.export program")
    device: str | None = setting(
        None, help="Accepted for old scripts; an export is the same for every device"
    )

    def __post_init__(self) -> None:
        for name in self.include:
            if name not in FORMATS:
                remedy = REPLACEMENTS.get(name, f"give {' or '.join(FORMATS)}")
                raise InputError(f"--include {name} is not supported: {remedy}.{suggestion(name, FORMATS)}")
        if self.nms and "pt2" in self.include:
            raise InputError("--nms is for ONNX only. Export pt2 without it.")
