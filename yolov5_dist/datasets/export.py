"""Writes a version as a YOLO dataset."""

import posixpath
from collections import Counter

import yaml

from yolov5_dist import images
from yolov5_dist.boxes import OBJECT, to_centre_size
from yolov5_dist.datasets.inspection import encode
from yolov5_dist.datasets.listing import OUTPUT_MARKER, address_of
from yolov5_dist.datasets.pairing import folded
from yolov5_dist.datasets.split import Split
from yolov5_dist.datasets.version import SPLITS, DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.storage import LocalLocation, Location
from yolov5_dist.threads import in_parallel

EXPORT_MARK = b"yolo export\n"


def check_target(target: Location, source: Location) -> None:
    """Only an earlier export is ever replaced."""
    if target == source or f"{address_of(source)}/".startswith(f"{address_of(target)}/"):
        raise InputError(f"--export-yolo {target} holds the source. Give another folder.")
    marker = target / OUTPUT_MARKER
    is_ours = marker.is_file() and marker.read_bytes() == EXPORT_MARK
    if target.is_file() or (not is_ours and any(e.path != ".DS_Store" for e in target.walk())):
        raise InputError(f"--export-yolo {target} is not empty. Give a new folder, or an earlier export.")


def export_yolo(version: DatasetVersion, target: Location, progress: Progress = SILENT) -> Location:
    """Returns data.yaml, which is written last. Difficult and crowd boxes have no YOLO form."""
    stale = {f"{part}/{entry.path}" for part in ("images", "labels") for entry in (target / part).walk()}
    write(target / OUTPUT_MARKER, EXPORT_MARK)
    (target / "data.yaml").delete()
    present = [name for name in SPLITS if version.splits[name]["images"]]
    for name in present:
        split = version.split(name)
        jobs = ((split, name, *item, target) for item in enumerate(unique_stems(split)))
        for done, paths in enumerate(in_parallel(lambda job: export_image(*job), jobs, 8), 1):
            stale -= paths
            progress.advance(f"Exporting {name}", done, len(split))
    for path in stale:
        (target / path).delete()
    # Upstream resolves a relative `path` against its own folder, so only an absolute one works.
    document = {"path": address_of(target)} | {name: f"images/{name}" for name in present}
    text = yaml.safe_dump(
        document | {"nc": len(version.classes), "names": version.classes}, sort_keys=False, allow_unicode=True
    )
    (target / "data.yaml").write_bytes(text.encode())
    return target / "data.yaml"


def unique_stems(split: Split) -> list[str]:
    stems = [posixpath.splitext(posixpath.basename(source))[0].replace("\\", "_") for source in split.sources]
    counts = Counter(map(folded, stems))
    taken = set(counts)
    for place, stem in enumerate(stems):
        if counts[folded(stem)] > 1:
            name = f"{stem}_{split.hashes[place][:8]}"
            while folded(name) in taken:
                name += "_"
            taken.add(folded(name))
            stems[place] = name
    return stems


def export_image(split: Split, name: str, index: int, stem: str, target: Location) -> set[str]:
    data = split.encoded(index)
    header = images.read_header(data)
    # Other tools differ on EXIF, CMYK and alpha, so they get those images as we read them.
    if not (header.plain and header.orientation == 1 and header.format in ("JPEG", "PNG")):
        data = encode(images.decode(data), lossless=header.format != "JPEG")
    labels = split.labels(index)
    labels = labels[labels.kinds == OBJECT]
    boxes = to_centre_size(labels.boxes.astype(float)) / [*split.sizes[index], *split.sizes[index]]
    rows = zip(labels.classes.tolist(), boxes.tolist(), strict=True)
    files = {
        f"images/{name}/{stem}.{'jpg' if header.format == 'JPEG' else 'png'}": data,
        f"labels/{name}/{stem}.txt": "".join(
            "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(number, *box) for number, box in rows
        ).encode(),
    }
    for path, content in files.items():
        write(target / path, content)
    return set(files)


def write(file: Location, data: bytes) -> None:
    """An export can be made again, so it is not worth a flush to disk for every file."""
    if not isinstance(file, LocalLocation):
        file.write_bytes(data)
        return
    try:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        file.path.write_bytes(data)
    except OSError as error:
        raise InputError(
            f"Cannot write {file}: {error.strerror}. Give --export-yolo another folder."
        ) from None
