"""Picks the one set of annotations to read, or says why there is none."""

import re

from yolov5_dist.datasets.detection import Detector, Found
from yolov5_dist.datasets.formats.registry import FORMATS
from yolov5_dist.datasets.formats.yolo import YOLO
from yolov5_dist.datasets.listing import Listing, folder_of, is_below, name_of, shared_start
from yolov5_dist.errors import InputError

SUPPORTED = "Labels are read from " + ", ".join(known.name for known in FORMATS)


def choose(detector: Detector, where: object, *, described: bool) -> Found:
    """A dataset yaml settles it for YOLO, if there are YOLO labels."""
    finds = [detector.find(YOLO, expected=True)] if described else []
    if not (finds and finds[0].pairing.samples):
        finds = [detector.find(kind) for kind in FORMATS]
    paired = [found for found in finds if found.pairing.samples or found.pairing.ambiguous]
    if not paired:
        raise InputError(nothing_found(detector, finds, where))
    if len(paired) > 1 or paired[0].pairing.competing_sets():
        offers = [(found.format.name, path) for found in paired for path in choices(found, paired)]
        raise competing(detector.listing, offers)
    return paired[0]


def choices(found: Found, everything: list[Found]) -> list[str]:
    """For each set of a format, what --annotations would select it alone."""
    paths = found.pairing.competing_sets() or [
        found.files[0] if len(found.files) == 1 else common_folder(found.files)
    ]
    others = [path for other in everything if other is not found for path in other.files] + paths
    return [
        f"{path}/*{found.format.suffix}".removeprefix("/" * (not path))
        if any(is_below(other, path) and other != path for other in others)
        else path
        for path in paths
    ]


def competing(listing: Listing, choices: list[tuple[str, str]]) -> InputError:
    lines = "".join(
        f"\n  --annotations {quoted(str(listing.location(path)))}  ({kind})" for kind, path in choices
    )
    return InputError(f"{listing.root} holds competing sets of annotations. Choose one:{lines}")


def nothing_found(detector: Detector, finds: list[Found], where: object) -> str:
    listing = detector.listing
    for found in finds:
        if found.pairing.orphans:
            _, file, named, *_ = found.pairing.orphans[0]
            return (
                f"No {found.format.name} annotation in {where} matches an image in {listing.root}; "
                f"for one, {file} finds none called {named or name_of(file).rpartition('.')[0]}. "
                "Give --data the folder that holds their images."
            )
    if detector.passed_over:
        return f"{detector.passed_over[0]}. {SUPPORTED}: give --annotations the labelled boxes."
    if unsupported := detector.unsupported():
        return f"{unsupported}, which is not supported. {SUPPORTED}: export them as one of those."
    return f"There are no annotations in {where}. {SUPPORTED}; give --annotations if they lie elsewhere."


def common_folder(files: list[str]) -> str:
    return "/".join(shared_start(set(map(folder_of, files))))


def quoted(path: str) -> str:
    """Double quotes work in every shell."""
    return f'"{path}"' if re.search(r"[^\w/\\:.@+=-]", path) else path
