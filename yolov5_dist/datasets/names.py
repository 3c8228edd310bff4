"""The names file nearest a folder of labels."""

import re
from collections.abc import Iterable

from yolov5_dist.datasets.description import read_names
from yolov5_dist.datasets.listing import Listing, folder_of, suffix_of
from yolov5_dist.errors import InputError
from yolov5_dist.storage import locate

NAMES_FILE = re.compile(r"(?i)(.*/)?(_?classes|class_list|labels|label_list|names)\.txt|.*\.(names|labels)")
USUAL_NAMES = ("classes.txt", "obj.names", "obj.data")


def given_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """The setting `names`, which may be the path of a names file."""
    if len(names) != 1 or suffix_of(names[0]) not in (".txt", ".names"):
        return names
    file = locate(names[0])
    listing = Listing(file.parent, file.parent)
    if not listing.include(file.name) or not (listed := read_names(listing, file.name)):
        raise InputError(f"The names file {file} is missing or empty. Correct --names.")
    return tuple(listed)


def steps(folder: str, other: str) -> tuple[int, int]:
    """How many folders down, after how many up, `other` lies from `folder`."""
    parts, others = (path.split("/") if path else [] for path in (folder, other))
    while parts and others and parts[0] == others[0]:
        del parts[0], others[0]
    return len(others) - others.count(".."), len(parts) + others.count("..")


def nearest(files: Iterable[str], folder: str, *, aside: bool) -> list[str]:
    """Files in or above `folder` come first; with `aside`, those in other folders count too."""
    distances = {path: steps(folder, folder_of(path)) for path in files}
    best = min((distance for distance in distances.values() if aside or not distance[0]), default=None)
    return [path for path, distance in distances.items() if distance == best]


def names_by_folder(listing: Listing, folders: Iterable[str], *, numbered: bool) -> dict[str, list[str]]:
    """labelImg writes a classes.txt in every folder, and their orders may differ."""
    files = [path for path in listing.files if NAMES_FILE.fullmatch(path) and listing.size(path)]
    contents: dict[str, list[str]] = {}
    names = {}
    for folder in folders:
        closest = sorted(nearest(files, folder, aside=numbered))
        contents |= {path: read_names(listing, path) for path in closest if path not in contents}
        if numbered and any(contents[path] != contents[closest[0]] for path in closest):
            raise InputError(
                f"{' and '.join(str(listing.location(path)) for path in closest)} list different class names "
                "for the same labels. Remove the wrong one, or give --names."
            )
        names[folder] = contents[closest[0]] if closest else []
    return names
