"""Finds the annotations of a source by their content, and pairs them with images."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice

from yolov5_dist.datasets.annotation import MAX_LABEL_BYTES, AnnotationError
from yolov5_dist.datasets.folders import split_in, split_of
from yolov5_dist.datasets.formats.base import Format
from yolov5_dist.datasets.formats.registry import FORMATS, UNSUPPORTED, unsupported_format
from yolov5_dist.datasets.listing import Listing, folder_of, name_of, suffix_of
from yolov5_dist.datasets.pairing import ImageIndex, Pairing, Sample
from yolov5_dist.errors import InputError
from yolov5_dist.threads import in_parallel

SUFFIXES = {known.suffix for known in FORMATS} | {suffix for suffix, _ in UNSUPPORTED.values()}
NOT_LABELS = re.compile(
    r"(?i)(^|/)(imagesets/.*|splits/[^/]*|(_?classes|predefined_classes|class_list|labels|label_list|labelmap"
    r"|names|readme[^/]*|licen[cs]e|requirements|notes|train(val)?|val|valid|validation|test)\.txt)$"
)
COCO_SIDE_FILES = ("person_keypoints_", "stuff_", "panoptic_", "captions_")
START_BYTES = 4096
SAMPLES = 6  # files of a folder that are opened to tell its format
LONERS = 64  # and files named after no image, each of which may hold many


@dataclass
class Found:
    """One format's annotations."""

    format: Format
    files: list[str]
    pairing: Pairing = field(default_factory=Pairing)
    names: list[str] = field(default_factory=list)


class Detector:
    """`verdicts` holds what each opened file looked like, by its stamp, so that none is opened twice."""

    def __init__(
        self, listing: Listing, index: ImageIndex, candidates: list[str], verdicts: dict[str, str]
    ) -> None:
        self.listing, self.index, self.verdicts = listing, index, verdicts
        self.passed_over: list[str] = []
        self.groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path in candidates:
            if suffix_of(path) in SUFFIXES and not self.is_bystander(path):
                self.groups[folder_of(path), suffix_of(path)].append(path)
        opened = sorted(path for files in self.groups.values() for path in self.telling_files(files))
        self.looks = dict(
            zip(opened, in_parallel(self.look_at, opened, listing.root.concurrency), strict=True)
        )
        verdicts.clear()
        verdicts |= {self.stamp(path): look for path, look in self.looks.items()}

    def stamp(self, path: str) -> str:
        return f"{self.listing.files[path]:x}"

    def is_bystander(self, path: str) -> bool:
        # test.txt is a list, unless there is a test.jpg.
        return bool(NOT_LABELS.search(path)) and (
            "imagesets/" in path.lower() or not self.index.find_for(path)
        )

    def telling_files(self, files: list[str]) -> set[str]:
        files = [path for path in files if self.listing.size(path)]
        if len(files) <= SAMPLES:
            return set(files)
        known = [path for path in files if self.verdicts.get(self.stamp(path))] if self.verdicts else []
        loners = (path for path in files if not self.index.find_for(path))
        many = 0 if suffix_of(files[0]) == ".txt" else LONERS
        return {*(known or files[:: len(files) // SAMPLES]), *islice(loners, many)}

    def look_at(self, path: str) -> str:
        """The name of the file's format, if it has one."""
        if self.stamp(path) in self.verdicts:
            return self.verdicts[self.stamp(path)]
        data = self.listing.read(path, START_BYTES)
        # Only the ASCII in it, which is the same in every encoding.
        start, suffix = data.replace(b"\0", b"").decode("ascii", "ignore"), suffix_of(path)
        names = (kind.name for kind in FORMATS if kind.suffix == suffix and kind.recognises(start))
        return next(names, unsupported_format(suffix, start) or "")

    def unsupported(self) -> str | None:
        named = (
            f"{self.listing.location(path)} is {look}"
            for path, look in self.looks.items()
            if look in UNSUPPORTED
        )
        return next(named, None)

    def find(self, kind: Format, *, expected: bool = False) -> Found:
        recognised = [path for path, look in self.looks.items() if look == kind.name]
        folders = set(map(folder_of, recognised))
        if kind.collect:
            # An empty val.json beside train.json is a failed export, and must not pass for no val.
            siblings = (path for folder in sorted(folders) for path in self.groups[folder, kind.suffix])
            empty = [path for path in siblings if not self.listing.size(path) and split_in(name_of(path))]
            return self.pair_collections(kind, recognised + empty)
        found = Found(kind, [])
        for (folder, suffix), files in self.groups.items():
            if suffix == kind.suffix and (recognised or expected):
                # A folder of nothing but empty or damaged labels still belongs to its images.
                found.files += files if folder in folders else filter(self.index.find_for, files)
        self.pair_files(found)
        return found

    def pair_files(self, found: Found) -> None:
        orphans = []
        for path in found.files:
            if images := self.index.find_for(path):
                found.pairing.add(Sample("", path), images)
            else:
                orphans.append(path)
        taken = {*found.pairing.samples} if orphans else set()
        names = in_parallel(
            lambda p: self.named_image(found.format, p), orphans, self.listing.root.concurrency
        )
        for path, name in zip(orphans, names, strict=True):
            images = self.index.find(f"{folder_of(path)}/{name}") if name else []
            # A copied annotation keeps the name of the original's image.
            found.pairing.add(Sample(name, path), [] if taken.intersection(images) else images)
        found.pairing.close()

    def named_image(self, kind: Format, path: str) -> str:
        if not (kind.parse and kind.names_its_image and 0 < self.listing.size(path) <= MAX_LABEL_BYTES):
            return ""
        try:
            return name_of(kind.parse(self.listing.read(path)).image_name.replace("\\", "/"))
        except AnnotationError:
            return ""

    def pair_collections(self, kind: Format, files: list[str]) -> Found:
        assert kind.collect
        if any(name_of(path).startswith("instances_") for path in files):
            files = [path for path in files if not name_of(path).startswith(COCO_SIDE_FILES)]
        found = Found(kind, [])
        # Train's file comes first, since its order of classes counts.
        for path in sorted(files, key=lambda path: split_in(name_of(path)) or split_of(folder_of(path))):
            try:
                collection = kind.collect(self.listing.read(path))
            except AnnotationError as error:
                raise InputError(
                    f"Cannot read {self.listing.location(path)} as {kind.name}: {error}. "
                    "Export it again, or choose other labels with --annotations."
                ) from None
            found.files += [path] if collection.records else []
            found.names += collection.names
            if collection.instead:
                self.passed_over.append(f"{self.listing.location(path)} holds {collection.instead}")
            for name, annotation, subset in collection.records:
                split = split_in(subset) or split_in(name_of(path)) or split_of(folder_of(path))
                claim = Sample(name, path, annotation, split)
                found.pairing.add(claim, self.images_of(path, subset, name))
        found.names = list(dict.fromkeys(found.names))
        found.pairing.close()
        return found

    def images_of(self, path: str, subset: str, name: str) -> list[str]:
        folder = folder_of(path)
        # A val file may list images that lie in the train folder, so the hints are dropped in turn.
        hints = (f"{folder}/{subset or name_of(path).rpartition('.')[0]}", folder, "")
        return next(filter(None, (self.index.find_named(hint, name) for hint in hints)), [])
