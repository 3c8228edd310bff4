"""Which image each annotation and each list entry means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from yolov5_dist.datasets.annotation import Annotation, AnnotationError
from yolov5_dist.datasets.findings import Finding
from yolov5_dist.datasets.folders import TRAINVAL, split_of, words_of
from yolov5_dist.datasets.listing import folder_of, name_of, shared_start, suffix_of
from yolov5_dist.images import IMAGE_SUFFIXES

ALWAYS_MASKS = re.compile(r"(?i)(^|/)(segmentation(class|object)\w*|\w+visuali[sz]ation)(/|$)")
# A folder called `mask` may as well hold photos of people who wear one.
PERHAPS_MASKS = re.compile(
    r"(?i)(^|[/_ -])(masks?|segmentations?|seg|trimaps|labels|annotations|gt)([/_ -]|$)"
)
MANY = 8


@dataclass(slots=True)
class Sample:
    image: str
    label: str = ""  # the file that holds its annotation; none for a background image
    inline: Annotation | AnnotationError | None = None  # where that file holds many
    splits: int = 0
    naming: int = 0  # which of the source's lists of names its class numbers refer to


def stem_of(name: str) -> str:
    return name[: name.rfind(".")] if suffix_of(name) in IMAGE_SUFFIXES else name


def folded(text: str) -> str:
    """macOS decomposes accents, and Windows ignores case."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def without_masks(images: list[str]) -> list[str]:
    folders = {folder_of(image) for image in images}
    certain = {folder for folder in folders if ALWAYS_MASKS.search(folder)}
    possible = {folder for folder in folders if PERHAPS_MASKS.search(folder)} - certain
    if not certain and not possible:
        return images
    images = [image for image in images if folder_of(image) not in certain]
    suspects = {i for i in images if folder_of(i) in possible and suffix_of(i) not in (".jpg", ".jpeg")}
    stems = {stem_of(name_of(image)) for image in images if image not in suspects}
    return [image for image in images if image not in suspects or stem_of(name_of(image)) not in stems]


def lie_in_parallel(one: str, other: str) -> bool:
    """Whether two folders differ only by role, as `a/images` and `a/any name` do."""
    parts, others = one.split("/"), other.split("/")
    one_apart = len(parts) == len(others) and sum(map(str.__ne__, parts, others)) <= 1
    return one_apart or words_of(one) == words_of(other)


class ImageIndex:
    def __init__(self, images: list[str]) -> None:
        self.images = without_masks(images)
        # A list for every stem would double the index, and most stems are unique.
        self.by_stem: dict[int, str | list[str]] = {}
        self.by_place: dict[str, dict[tuple[str, ...], list[str]]] = {}
        for image in self.images:
            key = hash(folded(stem_of(name_of(image))))
            earlier = self.by_stem.setdefault(key, image)
            if isinstance(earlier, list):
                earlier.append(image)
            elif earlier is not image:
                self.by_stem[key] = [earlier, image]

    def find(self, path: str) -> list[str]:
        """The images that fit best: by folder, then by stem alone. `path` may lack its suffix."""
        folder, _, name = path.rpartition("/")
        stem = folded(stem_of(name))
        found = self.by_stem.get(hash(stem), [])
        images = [found] if isinstance(found, str) else found
        if len(images) > MANY:  # frames numbered alike in many folders
            images = self.places(stem, images).get(words_of(folder), images)
        if (split := split_of(folder)) not in (0, TRAINVAL):
            images = [image for image in images if split_of(folder_of(image)) in (0, split, TRAINVAL)]
        if len(images) < 2:
            return images
        scores = [closeness(folder, name, image) for image in images]
        best = max(scores)
        return [image for image, score in zip(images, scores, strict=True) if score == best]

    def places(self, stem: str, images: list[str]) -> dict[tuple[str, ...], list[str]]:
        if stem not in self.by_place:
            self.by_place[stem] = {}
            for image in images:
                self.by_place[stem].setdefault(words_of(folder_of(image)), []).append(image)
        return self.by_place[stem]

    def find_named(self, folder: str, name: str) -> list[str]:
        """For a path that a file in `folder` gives. Its start may be that of another machine."""
        *parts, name = name.replace("\\", "/").split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        # A tail of bare roles says too little: `val/images/1.jpg` does not mean `train/images/1.jpg`.
        known = (tail for tail in tails if folded(tail) in self.folder_tails and words_of(tail))
        tail = next(known, "/".join(parts[-2:]))
        return self.find("/".join(filter(None, (folder, tail, name))))

    @cached_property
    def folder_tails(self) -> set[str]:
        folders = [folded(folder).split("/") for folder in set(map(folder_of, self.images))]
        return {"/".join(parts[start:]) for parts in folders for start in range(len(parts))}

    def find_for(self, label: str) -> list[str]:
        return self.find(label[: label.rfind(".")])


def closeness(folder: str, name: str, image: str) -> tuple[int, ...]:
    its_folder, _, its_name = image.rpartition("/")
    words, its_words = words_of(folder), words_of(its_folder)
    return (
        words == its_words,
        (Counter(words) & Counter(its_words)).total(),
        lie_in_parallel(folder, its_folder),
        len(shared_start([folder, its_folder])),
        name == its_name,
        folded(name) == folded(its_name),
        stem_of(name) == stem_of(its_name),
    )


@dataclass
class Pairing:
    """Annotations come in sets: a folder of files, or one file of many images."""

    samples: dict[str, Sample] = field(default_factory=dict)  # by image
    ambiguous: dict[str, Finding] = field(default_factory=dict)  # by image
    undecided: dict[str, Finding] = field(default_factory=dict)  # by image; ambiguous unless paired otherwise
    orphans: list[Finding] = field(default_factory=list)
    sizes: Counter[str] = field(default_factory=Counter)  # of each set
    overlaps: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, claim: Sample, images: list[str]) -> None:
        """`claim.image` is the image as the annotation names it, if it does."""
        if len(images) != 1:
            detail = f"fits {' and '.join(images[:3])}" if images else claim.image
            for image in images:
                self.undecided[image] = Finding("ambiguous-pairing", image, f"{claim.label} {detail}")
            self.orphans += [] if images else [Finding("missing-image", claim.label, detail)]
            return
        claim.image = images[0]
        self.sizes[set_of(claim)] += 1
        if (earlier := self.samples.setdefault(claim.image, claim)) is not claim:
            self.settle(earlier, claim)

    def settle(self, earlier: Sample, claim: Sample) -> None:
        image = claim.image
        if claim.inline and earlier.splits and claim.splits and not earlier.splits & claim.splits:
            holdout = max(earlier, claim, key=lambda sample: sample.splits % TRAINVAL)
            holdout.splits = earlier.splits | claim.splits
            self.samples[image] = holdout
            return
        if set_of(earlier) != set_of(claim):
            self.overlaps[set_of(earlier), set_of(claim)] += 1
        near = [s for s in (earlier, claim) if lie_in_parallel(folder_of(s.label), folder_of(image))]
        if len(near) == 1 and not claim.inline:
            self.samples[image] = near[0]
            other = claim if near[0] is earlier else earlier
            self.orphans.append(Finding("missing-image", other.label, f"{image} has {near[0].label}"))
        elif not claim.inline or claim.inline != earlier.inline:
            detail = f"annotated by both {earlier.label} and {claim.label}"
            self.ambiguous[image] = Finding("ambiguous-pairing", image, detail)

    def close(self) -> None:
        self.ambiguous |= {image: why for image, why in self.undecided.items() if image not in self.samples}
        for image in self.ambiguous:
            self.samples.pop(image, None)

    def competing_sets(self) -> list[str]:
        """Sets that annotate mostly the same images; a stray copy or two are only ambiguous."""
        competing: set[str] = set()
        for sets, shared in self.overlaps.items():
            smaller, larger = sorted(self.sizes[name] for name in sets)
            if 2 * shared > smaller and (shared > 3 or shared == larger):
                competing.update(sets)
        return sorted(competing)


def set_of(sample: Sample) -> str:
    return sample.label if sample.inline else folder_of(sample.label)


def entries_to_images(
    index: ImageIndex, folder: str, entries: Iterable[str]
) -> Iterable[tuple[str, list[str]]]:
    """Each entry of a list with its images. Some lists put a flag or the label's path after the image."""
    for entry in entries:
        path = entry.strip("\"'")
        yield entry, index.find_named(folder, path) or index.find_named(folder, re.split(r"[\s,;]", path)[0])
