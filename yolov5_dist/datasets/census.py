"""One pass over the ledger for the few numbers an image that decide classes and splits."""

import json
import re
from collections import Counter
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from yolov5_dist.boxes import Integers
from yolov5_dist.datasets.classes import IGNORED, UNKNOWN, Classes
from yolov5_dist.datasets.findings import Finding
from yolov5_dist.datasets.folders import TEST, TRAIN, VAL
from yolov5_dist.datasets.ledger import Ledger
from yolov5_dist.datasets.listing import digest64
from yolov5_dist.datasets.memory import Memory
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.datasets.splitting import draw, groups_of, repeats, settle_overlaps
from yolov5_dist.datasets.version import SPLITS
from yolov5_dist.errors import InputError
from yolov5_dist.words import counted

SPLIT_NAMES = dict(zip((TRAIN, VAL, TEST), SPLITS, strict=True))
ABOUT_THE_IMAGE = ("truncated-image", "background-image")


def group_pattern(settings: SourceSettings) -> re.Pattern[str] | None:
    try:
        return re.compile(settings.group_by) if settings.group_by else None
    except re.error as error:
        raise InputError(f"Setting 'group_by' is not a regular expression: {error}. Correct it.") from None


def box_rows(table: pa.Table) -> Integers:
    """The row of each box."""
    return np.repeat(np.arange(len(table)), np.asarray(pc.list_value_length(table["labels"])))


class Census:
    """Arrays with an entry for each of the source's samples."""

    def __init__(self, ledger: Ledger, settings: SourceSettings, previous_classes: list[str]) -> None:
        self.samples = samples = ledger.source.samples
        labels: set[str] = set()
        for _, table in ledger.tables(["labels"]):
            labels.update(pc.list_flatten(table["labels"]).unique().to_pylist())
        self.classes = Classes(settings, ledger.source.namings, labels, previous_classes)
        self.id_of = cache(self.classes.id_of)
        self.findings = ledger.source.findings + self.classes.findings
        self.namings = np.fromiter((sample.naming for sample in samples), np.int32)
        self.paths = np.fromiter((digest64(sample.image) for sample in samples), np.uint64)
        self.contents, self.likenesses = np.zeros((2, len(samples)), np.uint64)
        self.boxes = np.zeros(len(samples), np.int32)  # with those of ignored classes
        self.usable, self.labelled = np.zeros((2, len(samples)), bool)
        self.splits = np.zeros(len(samples), np.uint8)
        self.ignored: Counter[str] = Counter()
        for places, table in ledger.tables(
            ["hash", "likeness", "usable", "labels", "image_notes", "label_notes"]
        ):
            self.count(places, table)
            self.gather_notes(places, table)
        self.findings += [
            Finding("ignored-class", "", f"{name}: {counted(n, 'box')}") for name, n in self.ignored.items()
        ]

    def class_ids(self, places: Integers, table: pa.Table) -> Integers:
        labels = pc.list_flatten(table["labels"]).combine_chunks().dictionary_encode()
        namings, rows = np.unique(self.namings[places], return_inverse=True)
        words = labels.dictionary.to_pylist()
        ids = np.array(
            [[self.id_of(word, naming) for word in words] for naming in namings.tolist()], np.int32
        )
        return np.asarray(ids[rows[box_rows(table)], np.asarray(labels.indices)])

    def count(self, places: Integers, table: pa.Table) -> None:
        ids, owners = self.class_ids(places, table), places[box_rows(table)]
        self.contents[places] = np.frombuffer(b"".join(table["hash"].to_pylist()), np.uint64)[::4]
        self.likenesses[places] = table["likeness"].to_numpy()
        self.usable[places] = table["usable"].to_numpy()
        self.boxes[places] = np.asarray(pc.list_value_length(table["labels"]))
        self.labelled[owners[ids >= 0]] = True
        odd = np.flatnonzero(ids < 0)
        for box, label in zip(odd, pc.list_flatten(table["labels"]).take(odd).to_pylist(), strict=True):
            sample = self.samples[owners[box]]
            name = self.classes.name_of(label, sample.naming)
            if ids[box] == IGNORED:
                self.ignored[str(name)] += 1
            elif ids[box] == UNKNOWN and self.usable[owners[box]]:
                self.usable[owners[box]] = False
                last = len(self.classes.namings[sample.naming]) - 1
                detail = (
                    f"'{name}' is not in the names" if name else f"class{label}, and the names end at {last}"
                )
                self.findings.append(Finding("unknown-class", sample.label, detail, sample.image))

    def gather_notes(self, places: Integers, table: pa.Table) -> None:
        notes = zip(places, table["image_notes"].to_pylist(), table["label_notes"].to_pylist(), strict=True)
        for place, image_notes, label_notes in notes:
            sample = self.samples[place]
            for code, detail in json.loads(image_notes) if image_notes else ():
                if code != "repaired-truncation" or self.usable[place]:
                    self.findings.append(Finding(code, sample.image, detail, sample.image))
            for code, detail in json.loads(label_notes) if label_notes else ():
                file = sample.image if code in ABOUT_THE_IMAGE or sample.inline else sample.label
                self.findings.append(Finding(code, file, detail, sample.image))

    def split(self, memory: Memory, pattern: re.Pattern[str] | None) -> None:
        usable = np.flatnonzero(self.usable)
        flags = np.fromiter((sample.splits for sample in self.samples), np.uint8)
        if not flags.any():
            self.draw(usable, (VAL, TEST), memory, pattern)
        else:
            self.splits[usable], leaked = settle_overlaps(flags[usable], self.contents[usable])
            self.note_leaks(usable[leaked])
            # A val that the source has, but whose images are all unusable, is not replaced.
            given = flags[~self.usable] == VAL
            if not (self.splits == VAL).any() and not given.any() and (self.splits == TRAIN).any():
                self.draw(np.flatnonzero(self.splits == TRAIN), (VAL,), memory, pattern)
                self.findings.append(Finding("drawn-val", "", counted((self.splits == VAL).sum(), "image")))
        self.note_twins()
        if pattern:
            kept = np.flatnonzero(self.splits)
            self.note_apart("split-group", kept, self.group_keys(kept, pattern))

    def draw(
        self, places: Integers, holdouts: tuple[int, ...], memory: Memory, pattern: re.Pattern[str] | None
    ) -> None:
        contents, paths = self.contents[places], self.paths[places]
        kept, hinted = memory.recall(contents), memory.recall(paths)
        if TEST not in holdouts:
            kept[kept == TEST] = VAL
        ties = [self.group_keys(places, pattern)] if pattern else []
        # If every image looks like every other, as from a fixed camera, they still have to be split.
        for likenesses in ([self.likenesses[places]], []):
            splits = draw(
                groups_of(contents, ties + likenesses), kept, hinted, self.labelled[places], holdouts
            )
            if (splits == VAL).any():
                break
        self.splits[places] = splits
        memory.remember(np.concatenate([contents, paths]), np.tile(splits, 2))

    def group_keys(self, places: Integers, pattern: re.Pattern[str]) -> Integers:
        matches = (pattern.search(self.samples[place].image) for place in places)
        keys = np.fromiter((digest64(repr(m.groups()[:1] or m[0])) if m else 0 for m in matches), np.uint64)
        if len(keys) and not keys.any():
            example = self.samples[places[0]].image
            raise InputError(f"Setting 'group_by' matches no image's path, such as {example}. Correct it.")
        return keys

    def note_leaks(self, places: Integers) -> None:
        kept = np.flatnonzero((self.splits > 0) & np.isin(self.contents, self.contents[places]))
        twins = dict(zip(self.contents[kept].tolist(), kept.tolist(), strict=True))
        for place in places:
            self.note_pair("leaked-image", place, twins[int(self.contents[place])])

    def note_twins(self) -> None:
        kept = np.flatnonzero(self.splits)
        for place, first in kept[np.column_stack(repeats(self.contents[kept]))]:
            self.note_pair("duplicate-image", place, first)
        self.note_apart("similar-across-splits", kept, self.likenesses[kept])

    def note_apart(self, code: str, kept: Integers, ties: Integers) -> None:
        """Images that belong together, and lie in different splits."""
        places, firsts = kept[ties != 0][np.array(repeats(ties[ties != 0]))]
        apart = (self.splits[places] != self.splits[firsts]) & (
            self.contents[places] != self.contents[firsts]
        )
        for place, first in zip(places[apart], firsts[apart], strict=True):
            self.note_pair(code, place, first)

    def note_pair(self, code: str, place: int, other: int) -> None:
        image, twin = self.samples[place].image, self.samples[other].image
        where = SPLIT_NAMES[int(self.splits[other])]
        detail = f"also listed in {where}" if image == twin else f"{twin} in {where}"
        self.findings.append(Finding(code, image, detail, image, twin))
