"""From a source's listing to its samples, without reading an image."""

import fnmatch
import re
from dataclasses import dataclass

from yolov5_dist.datasets.choice import choose, common_folder, competing
from yolov5_dist.datasets.description import (
    DESCRIPTION_SUFFIXES,
    YAML_SUFFIXES,
    Description,
    is_dataset_yaml,
    read_description,
)
from yolov5_dist.datasets.detection import Detector, Found
from yolov5_dist.datasets.findings import Finding
from yolov5_dist.datasets.formats.base import Format
from yolov5_dist.datasets.formats.yolo import YOLO, YOLO_POSE
from yolov5_dist.datasets.listing import (
    ARCHIVES,
    UNSUPPORTED_IMAGES,
    Listing,
    folder_of,
    is_below,
    suffix_of,
)
from yolov5_dist.datasets.membership import assign_source_splits, named_members
from yolov5_dist.datasets.names import USUAL_NAMES, names_by_folder, nearest
from yolov5_dist.datasets.pairing import ImageIndex, Sample
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.errors import InputError
from yolov5_dist.images import IMAGE_SUFFIXES
from yolov5_dist.storage import LocalLocation, Location, locate


@dataclass
class Source:
    format: Format
    origin: str  # where the labels were found, in words
    samples: list[Sample]
    namings: list[list[str]]  # the source's own lists of class names; nearly always one
    findings: list[Finding]


class Survey:
    """Lists a source at once, and works out the rest on request."""

    def __init__(self, settings: SourceSettings, storage: Location) -> None:
        self.settings = settings
        data = locate(settings.data)
        is_file = bool(suffix_of(data.name)) and data.is_file()
        if is_file and suffix_of(data.name) not in DESCRIPTION_SUFFIXES:
            remedy = "Unpack it" if suffix_of(data.name) in ARCHIVES else "Give labels with --annotations"
            raise InputError(f"{data} is a file. {remedy}, and give --data the folder of images or a yaml.")
        self.listing = Listing(data.parent if is_file else data, storage)
        if not is_file and not self.listing.storage:
            raise InputError(f"--storage is the source {data}, which is only ever read. Give another folder.")
        self.described_by = data.name if is_file else None
        if not self.listing.include(self.described_by or "") and not exists(data):
            raise InputError(f"{data} does not exist or is empty. Give --data a folder of labelled images.")
        self.scope = self.include_annotations(settings.annotations) if settings.annotations else None

    def include_annotations(self, address: str) -> str:
        """Returns the path or pattern within the listing."""
        location = locate(address)
        path = self.listing.path_of(location)
        wildcard = re.search(r"\*", path)
        start = folder_of(path[: wildcard.start()]) if wildcard else path
        if not self.listing.include(start):
            raise InputError(f"{location} does not exist or holds no labels. Correct --annotations.")
        if suffix_of(path) in DESCRIPTION_SUFFIXES and path in self.listing.files:
            self.described_by = path
            return folder_of(path) if suffix_of(path) == ".data" else ""
        if start not in self.listing.files and not is_below(start, ""):
            for name in ("ImageSets/Main", "splits", *USUAL_NAMES):
                self.listing.include(self.listing.path_of(self.listing.location(start).parent / name))
        return path

    def candidates(self) -> list[str]:
        paths = (path for path in self.listing.files if suffix_of(path) not in IMAGE_SUFFIXES)
        if not (scope := self.scope):
            inside = scope == "" and self.settings.annotations and not self.described_by
            return sorted(path for path in paths if not inside or is_below(path, ""))
        if "*" in scope:
            pattern = re.compile(
                fnmatch.translate(scope.replace("[", "[[]").replace("**/", "")), re.IGNORECASE
            )
            return sorted(filter(pattern.match, paths))
        return sorted(path for path in paths if path == scope or is_below(path, scope))

    def source(self, verdicts: dict[str, str]) -> Source:
        """`verdicts` is the detector's memory of earlier runs, and is brought up to date."""
        description = self.dataset_yaml()
        if description and len(self.listing.with_suffix([".txt"])) <= len(description.lists):
            self.listing.include("")  # A yaml that was given alone has not led to its labels.
        index = self.index()
        found = self.choose(index, description, verdicts)
        if found.format is YOLO and not description:
            listed = len(self.listing.files)
            description = self.nearest_description(found)
            if len(self.listing.files) > listed:  # Its lists led outside the source's folder.
                found = self.choose(index := self.index(), description, verdicts)
        findings = [*found.pairing.orphans, *found.pairing.ambiguous.values()]
        findings += [
            Finding("unsupported-image", path) for path in self.listing.with_suffix(UNSUPPORTED_IMAGES)
        ]
        members = named_members(self.listing, index, description, findings)
        samples = self.samples(found, index, members, findings)
        kind = YOLO_POSE if found.format is YOLO and description and description.keypoints else found.format
        origin = description.file if description else common_folder(found.files) or "."
        return Source(kind, origin, samples, self.namings(found, description, samples), findings)

    def index(self) -> ImageIndex:
        images = self.listing.with_suffix(IMAGE_SUFFIXES)
        if images:
            return ImageIndex(images)
        hint = "Give --data the folder that holds them, and --annotations the labels if they lie apart."
        if others := self.listing.with_suffix(UNSUPPORTED_IMAGES):
            hint = f"Convert files such as {others[0]} to JPEG or PNG."
        elif others := self.listing.with_suffix(ARCHIVES):
            hint = f"Unpack {others[0]} first."
        raise InputError(f"There are no images in {self.listing.root}. {hint}")

    def dataset_yaml(self) -> Description | None:
        if self.described_by:
            return read_description(self.listing, self.described_by)
        yamls = [path for path in self.candidates() if suffix_of(path) in YAML_SUFFIXES]
        for depth in sorted({path.count("/") for path in yamls}):
            level = [p for p in yamls if p.count("/") == depth and is_dataset_yaml(self.listing, p)]
            if len({(folder_of(path), self.listing.read(path)) for path in level}) > 1:
                raise competing(self.listing, [("dataset yaml", path) for path in level])
            if level:
                return read_description(self.listing, level[0])
        return None

    def nearest_description(self, found: Found) -> Description | None:
        """Darknet's obj.data, or a yaml that lies outside --annotations."""
        files = [path for path in self.listing.with_suffix([".data"]) if self.listing.size(path) < 10_000]
        yamls = [path for path in self.listing.with_suffix(YAML_SUFFIXES) if "/" not in path]
        files += [path for path in yamls if is_dataset_yaml(self.listing, path)]
        closest = nearest(files, common_folder(found.files), aside=True)
        return read_description(self.listing, closest[0]) if len(closest) == 1 else None

    def choose(self, index: ImageIndex, description: Description | None, verdicts: dict[str, str]) -> Found:
        detector = Detector(self.listing, index, self.candidates(), verdicts)
        return choose(detector, self.settings.annotations or self.listing.root, described=bool(description))

    def samples(
        self, found: Found, index: ImageIndex, members: dict[str, int], findings: list[Finding]
    ) -> list[Sample]:
        paired = found.pairing.samples
        # Without a list to say so, images are background only among labelled ones: others may be anything.
        labelled_folders = set(map(folder_of, paired))
        samples = []
        for image in index.images:
            if image in found.pairing.ambiguous:
                continue
            is_expected = image in members or folder_of(image) in labelled_folders
            sample = paired.get(image) or (
                Sample(image) if found.format.missing_is_background and is_expected else None
            )
            if sample is None:
                findings.append(Finding("unlabelled-image", image))
            elif broken := self.listing.broken_links & {image, sample.label}:
                findings.append(Finding("broken-link", min(broken)))
            else:
                samples.append(sample)
        unlisted = assign_source_splits(samples, members)
        findings += [Finding("unlisted-image", sample.image) for sample in unlisted]
        return [sample for sample in samples if sample.splits] if unlisted else samples

    def namings(
        self, found: Found, description: Description | None, samples: list[Sample]
    ) -> list[list[str]]:
        if names := (description and description.names) or found.names:
            return [names]
        folders = sorted({folder_of(sample.label) for sample in samples if sample.label})
        try:
            by_folder = names_by_folder(self.listing, folders, numbered=found.format is YOLO)
        except InputError:
            if not self.settings.names:
                raise
            by_folder = {}
        namings = sorted(dict.fromkeys(map(tuple, by_folder.values())), key=len, reverse=True)
        numbers = {folder: namings.index(tuple(names)) for folder, names in by_folder.items()}
        for sample in samples:
            sample.naming = numbers.get(folder_of(sample.label), 0)
        return [list(names) for names in namings] or [[]]


def exists(location: Location) -> bool:
    return isinstance(location, LocalLocation) and location.path.is_dir()
