from dataclasses import dataclass

from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """Where labelled images lie, and how to read them."""

    data: str = setting(
        help="Labelled images: a folder, an s3:// prefix, a dataset yaml or a dataset version", is_path=True
    )
    annotations: str | None = setting(
        None,
        help="The labels, where they lie apart from --data or several sets compete: "
        "a folder, a file, or a pattern such as DIR/*.xml",
        is_path=True,
    )
    names: tuple[str, ...] = setting((), help="The class names in order, or a file that lists them")
    rename: dict[str, str] = setting({}, help="Classes to rename or merge, as OLD=NEW")
    ignore: tuple[str, ...] = setting((), help="Classes whose boxes are dropped")
    group_by: str | None = setting(
        None,
        help="Regular expression on image paths; images with the same match (or first group) "
        "are drawn into the same split",
    )
    max_side: int | None = setting(None, help="Shrink images whose long side is over this many pixels", ge=32)
    allow_shrink: bool = setting(
        False, help="Accept a source that has lost images or labels since its previous version"
    )
