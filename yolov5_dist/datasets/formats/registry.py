"""The formats that are read, and those that are only named."""

import re

from yolov5_dist.datasets.formats.coco import COCO
from yolov5_dist.datasets.formats.cvat import CVAT
from yolov5_dist.datasets.formats.voc import VOC
from yolov5_dist.datasets.formats.yolo import YOLO

FORMATS = (VOC, YOLO, COCO, CVAT)

UNSUPPORTED = {
    "LabelMe JSON": (".json", r'"shapes"\s*:|"imagePath"\s*:'),
    "Label Studio JSON": (".json", r'"(from_name|completed_by|rectanglelabels)"\s*:'),
    "Create ML JSON": (".json", r'"coordinates"\s*:'),
    "VGG Image Annotator JSON": (".json", r'"(_via_\w+|shape_attributes)"\s*:'),
    "Supervisely JSON": (".json", r'"classTitle"\s*:'),
    "Datumaro JSON": (".json", r'"dm_format_version"|"items"\s*:'),
    "COCO detections or captions": (".json", r'"image_id"\s*:'),
    "KITTI text": (".txt", r"(?m)^[A-Za-z_]+( -?[\d.]+){14}"),
    "YOLO text with names in place of class numbers": (".txt", r"(?m)^[A-Za-z_]+( [\d.]+){4}"),
    "Keras YOLO text": (".txt", r"(?im)\.(jpe?g|png) \d+,\d+,\d+,\d+"),
    "CSV": (".csv", r"(?i)x_?min|bbox|\.(jpe?g|png)\b"),
    "TFRecord": (".tfrecord", ""),
}


def unsupported_format(suffix: str, start: str) -> str | None:
    matches = (name for name, (end, sign) in UNSUPPORTED.items() if end == suffix and re.search(sign, start))
    return next(matches, None)
