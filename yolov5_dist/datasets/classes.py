"""Class names, their order, and the class of each label."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from yolov5_dist.datasets.annotation import class_name
from yolov5_dist.datasets.findings import Finding
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.errors import InputError, suggestion

IGNORED, UNKNOWN = -1, -2


class Classes:
    """`labels` are all that the source's usable annotations hold; `previous` is the last version's order."""

    def __init__(
        self, settings: SourceSettings, namings: list[list[str]], labels: Collection[str], previous: list[str]
    ) -> None:
        self.rename = {class_name(old): class_name(new) for old, new in settings.rename.items()}
        self.ignore = set(map(class_name, settings.ignore))
        self.given = list(map(class_name, settings.names))
        self.findings: list[Finding] = []
        if "" in [*self.given, *self.rename.values()]:
            raise InputError("A class name in 'names' or 'rename' is empty. To drop a class, give --ignore.")
        numbers = [int(label) for label in labels if label.startswith(" ")]
        self.namings = [self.naming(names, numbers, previous) if numbers else names for names in namings]
        listed = [name for names in self.namings for name in names]
        found = [label for label in labels if not label.startswith(" ")]
        self.rename = misread_as_utf8([*listed, *found]) | self.rename
        self.check_settings({*listed, *found, *self.given}, is_first=not previous)
        present = sorted(self.kept(found))
        if self.given:
            order = self.kept(self.given) if set(self.given) <= {*listed, *found} else self.given
        else:
            order = (self.kept(listed) or self.inherited(previous, present)) + present
        self.names = [name for name in dict.fromkeys(order) if name not in self.ignore]
        self.ids = {name: place for place, name in enumerate(self.names)}
        if not self.given:
            check_case(self.names)

    def naming(self, own: list[str], numbers: list[int], previous: list[str]) -> list[str]:
        """What class numbers mean. Given names replace the source's, unless they only put them in order."""
        shared = set(own) & set(self.given)
        in_place = len(own) == len(self.given) and all(own.index(n) == self.given.index(n) for n in shared)
        if self.given and not self.rename.keys() & set(own) and (not shared or in_place):
            return self.given
        if own:
            return own
        self.findings.append(Finding("unnamed-classes", ""))
        earlier = [int(name) for name in previous if name.isascii() and name.isdigit()]
        return [str(number) for number in range(max(numbers + earlier) + 1)]

    def kept(self, names: Iterable[str]) -> list[str]:
        renamed = (self.rename.get(name, name) for name in names if name not in self.ignore)
        return [name for name in renamed if name not in self.ignore]

    def inherited(self, previous: list[str], present: list[str]) -> list[str]:
        """A class that has vanished keeps its place, so that the others do too."""
        spellings = {name.casefold(): name for name in present}
        names = (name if name in present else self.rename.get(name, name) for name in previous)
        return [name if name in present else spellings.get(name.casefold(), name) for name in names]

    def check_settings(self, known: set[str], *, is_first: bool) -> None:
        """A scheduled job outlives the stray class that its `rename` was for, so later that is no error."""
        targets = set(self.rename.values())
        for setting, names in (
            ("rename", self.rename.keys() - known),
            ("ignore", self.ignore - known - targets),
        ):
            for name in sorted(names):
                if (hint := suggestion(name, known - targets)) or is_first:
                    hint = hint or f" Its classes are: {', '.join(sorted(known)[:30])}."
                    raise InputError(f"Setting '{setting}' names '{name}', which the source lacks.{hint}")
                self.findings.append(Finding("unused-setting", "", f"{setting}: {name}"))

    def name_of(self, label: str, naming: int) -> str | None:
        if not label.startswith(" "):
            return label
        names = self.namings[naming]
        return names[int(label)] if int(label) < len(names) else None

    def id_of(self, label: str, naming: int) -> int:
        if (name := self.name_of(label, naming)) is None:
            return UNKNOWN
        if not (kept := self.kept([name])):
            return IGNORED
        alike = [place for known, place in self.ids.items() if known.casefold() == kept[0].casefold()]
        return self.ids.get(kept[0], alike[0] if len(alike) == 1 else UNKNOWN)


def misread_as_utf8(names: list[str]) -> dict[str, str]:
    """A few GBK words are valid UTF-8 too: alone in its file, 猫 reads as è. The other classes tell."""
    if not any(re.search("[\u4e00-\u9fff]", name) for name in names):
        return {}
    return {name: name.encode().decode("gb18030") for name in names if re.fullmatch("[\xa1-\u07ff]+", name)}


def check_case(names: list[str]) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[name.casefold()].append(name)
    for first, *others in spellings.values():
        if others:
            raise InputError(
                f"The classes '{first}' and '{others[0]}' differ only in case. Merge them with "
                f'--rename "{first}={others[0]}", or list both in --names to keep them apart.'
            )
