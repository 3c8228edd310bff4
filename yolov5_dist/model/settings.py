from dataclasses import dataclass

from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """Which model a dataset is prepared and trained for."""

    weights: str | None = setting(
        None,
        help="Starting weights: a file, an official release by name, s3:// or models:/; "
        "yolov5s.pt unless --cfg is given",
        is_path=True,
    )
    cfg: str | None = setting(
        None, help="Model yaml, by name (yolov5n) or path; alone, it trains from scratch", is_path=True
    )
    imgsz: int = setting(
        640, help="Long side of the images in pixels", aliases=("img", "img-size"), ge=32, le=8192
    )
    blocks: tuple[str, ...] = setting(
        (), help="Python files or modules that register blocks of your own", is_path=True
    )
