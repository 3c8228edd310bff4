"""Small sources to prepare, and reading a version back."""

import io
import json

import numpy as np
from PIL import Image

from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.pipeline.prepare import prepare_dataset
from yolov5_dist.storage import locate

BOX = ("cat", 10, 12, 40, 36)


def pixels(seed, size=(80, 64)):
    patches = np.random.default_rng(seed).integers(0, 200, (6, 6, 3), np.uint8)
    return np.array(Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC))


def encoded(array, kind="JPEG", orientation=None, **options):
    buffer = io.BytesIO()
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    Image.fromarray(array).save(buffer, kind, **options)
    return buffer.getvalue()


def photo(seed, size=(80, 64), **options):
    return encoded(pixels(seed, size), **options)


def voc(*boxes, size=(80, 64), filename="", extra=""):
    objects = "".join(
        f"<object><name>{name}</name>{''.join(more)}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for name, x1, y1, x2, y2, *more in boxes
    )
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation>\n<filename>{filename}</filename>{stated}{extra}\n{objects}</annotation>\n"


def coco(names, categories=("cat", "dog"), **entry):
    return json.dumps(
        {
            "images": [
                {"id": n, "file_name": name, "width": 80, "height": 64} for n, name in enumerate(names)
            ],
            "annotations": [
                {"id": n, "image_id": n, "category_id": 1, "bbox": [10, 12, 30, 24]} | entry
                for n in range(len(names))
            ],
            "categories": [{"id": n, "name": name} for n, name in enumerate(categories, 1)],
        }
    )


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def voc_files(numbers, images="JPEGImages", labels="Annotations"):
    return {f"{images}/{n}.jpg": photo(n) for n in numbers} | {f"{labels}/{n}.xml": voc(BOX) for n in numbers}


def yolo_files(numbers, images="images", labels="labels", row="0 0.5 0.5 0.25 0.5\n"):
    return {f"{images}/{n}.jpg": photo(n) for n in numbers} | {f"{labels}/{n}.txt": row for n in numbers}


def prepared(data, storage, distributed=False, for_training=True, **settings):
    if settings.get("annotations"):
        settings["annotations"] = str(settings["annotations"])
    source = SourceSettings(data=str(data), **settings)
    return prepare_dataset(source, locate(str(storage)), distributed=distributed, for_training=for_training)


def rows_of(version):
    """Each image's split, its place in that, and the split's name."""
    splits = {name: version.split(name) for name in version.splits}
    return {
        source: (split, n, name) for name, split in splits.items() for n, source in enumerate(split.sources)
    }


def boxes_of(version):
    def boxes(labels):
        pairs = zip(labels.classes, labels.boxes.tolist(), strict=True)
        return [(version.classes[number], *(round(value, 2) for value in box)) for number, box in pairs]

    return {source: boxes(split.labels(n)) for source, (split, n, _) in rows_of(version).items()}


def splits_of(version):
    return {source: name for source, (_, _, name) in rows_of(version).items()}


def stored(version, source):
    split, index, _ = rows_of(version)[source]
    return split.encoded(index)
