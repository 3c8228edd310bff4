from dataclasses import dataclass

from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class WeightsSettings:
    """Which trained model to use."""

    weights: str = setting(
        help="A weights file, an official release by name, s3:// or models:/NAME@champion", is_path=True
    )
    blocks: tuple[str, ...] = setting(
        (), help="Python files or modules that register blocks of your own", is_path=True
    )


@dataclass(frozen=True, kw_only=True)
class DetectorSettings(WeightsSettings):
    """How it runs."""

    imgsz: int | None = setting(
        None,
        help="Long side of the images in pixels; by default the size the model was trained at",
        aliases=("img", "img-size"),
        ge=32,
        le=8192,
    )
    device: str | None = setting(None, help="cpu, mps or a GPU's number; by default the first GPU, else cpu")
    half: bool | None = setting(
        None, help="Use 16-bit numbers; by default where they are faster, and 'false' gives float32"
    )
    augment: bool = setting(False, help="Test-time augmentation: three passes an image")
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
