from dataclasses import dataclass

from yolov5_dist.model.settings import ModelSettings
from yolov5_dist.settings import fields_of, setting


@dataclass(frozen=True, kw_only=True)
class BlockSettings:
    blocks: tuple[str, ...] = setting(
        (), help=fields_of(ModelSettings)["blocks"].metadata["description"], is_path=True
    )


@dataclass(frozen=True, kw_only=True)
class DeviceSettings:
    device: str | None = setting(None, help="cpu, mps or a GPU's number; by default the first GPU, else cpu")
    half: bool = setting(False, help="Use 16-bit numbers: faster where the hardware has them, and less exact")


@dataclass(frozen=True, kw_only=True)
class WeightsSettings(BlockSettings):
    weights: str = setting(
        help="A weights file, an official release by name, s3:// or models:/NAME@champion", is_path=True
    )


@dataclass(frozen=True, kw_only=True)
class DetectorSettings(DeviceSettings, WeightsSettings):
    imgsz: int | None = setting(
        None,
        help="Long side of the images in pixels; by default the size the model was trained at",
        aliases=("img", "img-size"),
        ge=32,
        le=8192,
    )
    augment: bool = setting(False, help="Test-time augmentation: three passes an image")
    square: bool = setting(False, help="Pad every image to a square, as a static export has to")
    batch_size: int | None = setting(
        None,
        help="Images a forward pass; it does not change results, and by default suits the device",
        aliases=("batch",),
        ge=1,
        le=1024,
    )


@dataclass(frozen=True, kw_only=True)
class SelectionSettings:
    """Which detections are kept."""

    conf_thres: float = setting(0.25, help="Lowest score that is kept", aliases=("conf",), ge=0, le=1)
    iou_thres: float = setting(0.45, help="IoU above which NMS drops a box", aliases=("iou",), ge=0, le=1)
    max_det: int = setting(1000, help="Most detections an image", ge=1, le=30_000)
    classes: tuple[str, ...] = setting((), help="Keep only these classes, by name or number")
    agnostic_nms: bool = setting(False, help="Let boxes of different classes suppress each other")


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    """The shape of an exported model."""

    imgsz: tuple[int, ...] = setting(
        (),
        help="Input side, or height and width, in pixels; by default the size the model was trained at",
        aliases=("img", "img-size"),
    )
    batch_size: int = setting(1, help="Images a call, unless --dynamic", aliases=("batch",), ge=1, le=1024)
    dynamic: bool = setting(False, help="Leave the batch, height and width open")
    half: bool = setting(False, help="Weights, input and output in float16")
    nms: bool = setting(False, help="Put NMS into the ONNX file: rows of x1, y1, x2, y2, score, class")
    opset: int = setting(18, help="ONNX operator set", ge=17, le=23)
    simplify: bool = setting(True, help="Accepted for old scripts; the graph is always simplified")
