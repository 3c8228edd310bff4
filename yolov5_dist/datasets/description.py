"""Files that describe a dataset: its yaml, or Darknet's obj.data."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from yolov5_dist.datasets.annotation import AnnotationError, class_name
from yolov5_dist.datasets.folders import SPLIT_WORDS, TRAIN, split_of, words_of
from yolov5_dist.datasets.listing import ABSOLUTE, Listing, folder_of, is_below, name_of, resolve, suffix_of
from yolov5_dist.datasets.text import lines_of, to_text
from yolov5_dist.errors import InputError
from yolov5_dist.storage import LocalLocation

YAML_SUFFIXES = (".yaml", ".yml")
DESCRIPTION_SUFFIXES = (*YAML_SUFFIXES, ".data")
MAX_BYTES = 2_000_000
NOTHING = ("", "null", "~", "None")


@dataclass
class Description:
    file: str
    names: list[str] = field(default_factory=list)
    folders: list[tuple[int, str]] = field(default_factory=list)  # a split's flag and a folder of it
    lists: list[tuple[int, str]] = field(default_factory=list)
    dead: list[str] = field(default_factory=list)  # holdouts that lead nowhere
    keypoints: bool = False


def read_text(listing: Listing, path: str) -> str:
    try:
        return to_text(listing.read(path))
    except AnnotationError as error:
        raise InputError(f"Cannot read {listing.location(path)}: {error}.") from None


def is_dataset_yaml(listing: Listing, path: str) -> bool:
    """Judged by the text, so that a dataset yaml with a typo is reported and not passed over."""
    if listing.size(path) > MAX_BYTES or path in listing.broken_links:
        return False
    text = listing.read(path).replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore")
    keys = {key.lower() for key in re.findall(r"""(?m)(?:^ {0,4}|[{,] *)["']?(\w+)["']?[ \t]*:""", text)}
    # A model's yaml has `nc` too, and an exported model's metadata has `names`.
    return not keys & {"backbone", "stride"} and bool(
        keys & {"names", "nc"} and keys & {"names", *SPLIT_WORDS}
    )


def load(listing: Listing, path: str) -> dict[str, Any]:
    text = read_text(listing, path)
    if suffix_of(path) == ".data":
        return {key.lower(): value.strip() for key, value in re.findall(r"(?m)^\s*(\w+)\s*=(.*)$", text)}
    # Windows paths in double quotes are meant as they are typed, and tabs and hard spaces as spaces.
    text = re.sub(r'"((?:[A-Za-z]:|\.\.?)\\[^"\'\n]*)"', r"'\1'", text).expandtabs(2).replace("\xa0", " ")
    try:
        # The base loader makes nothing but text, lists and mappings: a class named `no` stays text.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{listing.location(path)} is not valid YAML: {cause}. Correct it.") from None
    if not isinstance(document, dict):
        raise InputError(f"{listing.location(path)} must hold the keys train, val and names.")
    return {key.lower(): value for key, value in document.items()}


def read_description(listing: Listing, path: str) -> Description:
    document = load(listing, path)
    finder = PathFinder(listing, path, document.get("path"))
    description = Description(path, names_in(document, finder), keypoints="kpt_shape" in document)
    for key, flag in SPLIT_WORDS.items():
        value = document.get(key, [])
        for entry in value if isinstance(value, list) else [value]:
            if not isinstance(entry, str):
                raise InputError(f"{finder.where}: '{key}' must be a folder, a .txt list, or several.")
            if entry in NOTHING:
                continue
            found = finder.find(entry)
            if found in listing.files:
                description.lists.append((flag, str(found)))
                finder.include_entries(str(found))
            elif found is not None:
                description.folders.append((flag, found))
                finder.include_labels(found)
            elif flag != TRAIN:
                description.dead.append(f"{key}: {entry}")
            elif suffix_of(path) != ".data":
                raise InputError(
                    f"{finder.where}: '{key}: {entry}' matches no folder or list. Correct the path."
                )
    return description


def names_in(document: dict[str, Any], finder: "PathFinder") -> list[str]:
    names = document.get("names", [])
    if isinstance(names, str):
        found = finder.find(names) if suffix_of(names) in (".names", ".txt", ".labels") else None
        if found is not None or suffix_of(finder.file) == ".data":
            return read_names(finder.listing, found) if found else []
        names = [] if names in NOTHING else names.split(",")
    if isinstance(names, dict):
        numbered = {int(key): name for key, name in names.items() if re.fullmatch("[0-9]{1,6}", key)}
        if sorted(numbered) != list(range(len(names))):
            raise InputError(f"{finder.where}: the keys of 'names' must be 0, 1, 2… without a gap.")
        names = [numbered[index] for index in range(len(numbered))]
    if not all(isinstance(name, str) and class_name(name) for name in names):
        raise InputError(f"{finder.where}: 'names' must be a list of class names, none of them empty.")
    count = document.get("nc")
    if not (isinstance(count, str) and re.fullmatch("[0-9]{1,5}", count)):
        return list(map(class_name, names))
    if names and int(count) != len(names):
        raise InputError(f"{finder.where}: 'nc' is {count}, but 'names' lists {len(names)}. Correct one.")
    return list(map(class_name, names))


def read_names(listing: Listing, path: str) -> list[str]:
    return [class_name(line) for line in lines_of(read_text(listing, path))]


class PathFinder:
    """Finds what a description's paths mean here; many were written on another machine."""

    def __init__(self, listing: Listing, file: str, base: object) -> None:
        self.listing, self.file = listing, file
        self.where = listing.location(file)
        self.bases = [self.where.parent]
        if isinstance(self.where, LocalLocation):
            self.bases.append(LocalLocation(Path.cwd()))
        if isinstance(base, str) and base not in NOTHING:
            self.bases = [resolve(start, cleaned(base)) for start in self.bases] + self.bases

    def find(self, entry: str) -> str | None:
        path = cleaned(entry)
        # Roboflow writes ../train/images for a folder that lies beside the yaml.
        attempts = [(self.where.parent, path[3:])] if path.startswith("../") else []
        for base, relative in attempts + [(base, path) for base in self.bases]:
            if self.reaches(relative) and self.listing.include(found := self.path(base, relative)):
                return found
        return self.by_tail(path)

    def reaches(self, path: str) -> bool:
        """A description in S3 never means a file of this machine."""
        return isinstance(self.where, LocalLocation) or path.startswith("s3://") or not ABSOLUTE.match(path)

    def path(self, base: Any, relative: str) -> str:
        return self.listing.path_of(resolve(base, relative))

    def by_tail(self, path: str) -> str | None:
        self.listing.include("")
        parts = [part for part in path.casefold().split("/") if part not in ("", ".", "..")]
        is_file = suffix_of(path) in (".txt", ".names", ".labels")
        pool = (
            [p for p in self.listing.files if suffix_of(p) == suffix_of(path)]
            if is_file
            else self.listing.folders
        )
        # `valid/images` may have become `val/images`, but never `train/images`.
        split = 0 if is_file else split_of("/".join(parts[-2:]))
        known = {p: p.casefold().split("/") for p in pool if not split or split_of(p) == split}
        for length in range(len(parts), 0, -1):
            matches = [p for p, its_parts in known.items() if its_parts[-length:] == parts[-length:]]
            if not matches and length == 1 and split:
                matches = [p for p in known if words_of(name_of(p)) == (f"split {split}",)]
            matches = [p for p in matches if is_below(p, folder_of(self.file))] or matches
            matches = [p for p in matches if "labels" not in known[p]] or matches
            if len(matches) > 1:
                raise InputError(
                    f"{self.where}: '{path}' does not exist, and could mean "
                    f"{' or '.join(sorted(matches)[:3])}. Correct the path."
                )
            if matches:
                return matches[0]
        return None

    def include_labels(self, folder: str) -> None:
        before, found, after = f"/{folder}/".rpartition("/images/")
        if found:
            for name in ("labels", "labelTxt"):
                self.listing.include(f"{before}/{name}/{after}"[1:-1])

    def include_entries(self, list_file: str) -> None:
        """A list may name images outside the source's folder."""
        examples = {
            folder_of(e): name_of(e) for e in map(cleaned, lines_of(read_text(self.listing, list_file)))
        }
        for folder, name in examples.items():
            bases = [self.listing.location(list_file).parent, *self.bases] if self.reaches(folder) else []
            for found in (self.path(base, folder) for base in bases):
                image = f"{found}/{name}" if found else name
                if image in self.listing.files or self.listing.location(image).is_file():
                    self.listing.include(found)
                    self.include_labels(found)
                    break
            else:
                self.listing.include("")


def cleaned(path: str) -> str:
    path = path.strip().strip("\"'").replace("\\", "/")
    return Path.home().as_posix() + path[1:] if path.startswith("~/") else path.rstrip("/") or path
