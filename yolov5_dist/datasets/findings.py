"""Every change or refusal, with its code, the action taken and the remedy."""

from typing import NamedTuple

QUARANTINED, LEFT_OUT, REPAIRED, NOTED = "quarantined", "left out", "repaired", "noted"
LISTED, PICTURED = 200, 8  # how many findings of each code a report shows


class Kind(NamedTuple):
    severity: str
    action: str
    remedy: str


def quarantine(remedy: str) -> Kind:
    return Kind(QUARANTINED, "Image quarantined", remedy)


KINDS = {
    "unreadable-image": quarantine("Replace the file with a sound copy."),
    "truncated-image": quarantine("Copy the file again; its end is missing."),
    "oversized-image": quarantine("Tile or shrink it to 200 megapixels or fewer."),
    "decoder-crash": quarantine("Save the image again with another program."),
    "unreadable-annotation": quarantine("Correct the file, or save it again from the labelling tool."),
    "oversized-annotation": quarantine("Keep one image's labels under 16 MB."),
    "pixel-coordinates": quarantine("Divide x and width by the image's width, y and height by its height."),
    "size-mismatch": quarantine("Label the image again; it was cropped, stretched or turned since."),
    "unknown-class": quarantine("Add the class to the names, or give --rename or --ignore."),
    "ambiguous-pairing": quarantine("Give each image a stem of its own, and one annotation."),
    "broken-link": quarantine("Restore the link's target."),
    "unlabelled-image": Kind(LEFT_OUT, "Image left out", "Label it; an empty annotation marks background."),
    "unlisted-image": Kind(LEFT_OUT, "Image left out", "Add it to one of the source's splits."),
    "missing-image": Kind(
        LEFT_OUT, "Annotation or list entry skipped", "Add the image, or remove the entry."
    ),
    "unsupported-image": Kind(LEFT_OUT, "File left out", "Convert it to JPEG or PNG."),
    "leaked-image": Kind(LEFT_OUT, "Removed from train; it stays in val or test", "Keep it in one split."),
    "empty-box": Kind(REPAIRED, "Box dropped", "Delete the box, or draw it again."),
    "duplicate-box": Kind(REPAIRED, "Box dropped", "Delete the copy."),
    "clipped-box": Kind(REPAIRED, "Box clipped to the image", "Check that the box is where it belongs."),
    "swapped-corners": Kind(REPAIRED, "Corners reordered", "None needed."),
    "missing-size": Kind(REPAIRED, "Decoded size used", "None needed."),
    "scaled-boxes": Kind(REPAIRED, "Boxes scaled to the image", "Check that the image was only resized."),
    "rotated-boxes": Kind(REPAIRED, "Boxes turned with the image's EXIF rotation", "None needed."),
    "enclosed-shape": Kind(REPAIRED, "Polygon, mask or rotated box replaced by its bounds", "None needed."),
    "skipped-shape": Kind(REPAIRED, "Points, lines and tags dropped", "Draw a box if it is an object."),
    "repaired-xml": Kind(REPAIRED, "Malformed XML read in full", "None needed."),
    "missing-end-marker": Kind(REPAIRED, "End marker added", "None needed."),
    "repaired-truncation": Kind(
        REPAIRED, "Lost rows, which no box touches, made grey", "Copy the file again."
    ),
    "converted-image": Kind(REPAIRED, "CMYK, 16-bit, alpha or palette read as 8-bit RGB", "None needed."),
    "shrunk-image": Kind(REPAIRED, "Image and boxes shrunk to max_side", "None needed."),
    "ignored-class": Kind(REPAIRED, "Its boxes dropped, as `ignore` asks", "None needed."),
    "orientation-assumed": Kind(
        NOTED, "Boxes taken as drawn on the upright image", "Check the boxes against the thumbnail."
    ),
    "background-image": Kind(NOTED, "No label file; used as background", "Label it if it shows an object."),
    "duplicate-image": Kind(NOTED, "Both copies kept", "Delete one, after comparing their labels."),
    "similar-across-splits": Kind(
        NOTED, "Both kept; scores may be too high", "Move look-alikes into one split."
    ),
    "split-group": Kind(
        NOTED,
        "Splits kept; scores may be too high",
        "Change the source's splits, or draw again in a new storage.",
    ),
    "drawn-val": Kind(NOTED, "10% of train drawn as val", "Give the source a val split to choose your own."),
    "rare-class": Kind(NOTED, "Class kept", "Label more of it; for a misspelling give --rename."),
    "unnamed-classes": Kind(NOTED, "Classes named by their numbers", "Add a classes.txt, or give --names."),
    "unused-setting": Kind(NOTED, "None; the source no longer has that class", "Remove it from the setting."),
}


class Finding(NamedTuple):
    code: str
    file: str
    detail: str = ""
    image: str = ""  # the image concerned, where `file` is its annotation
    twin: str = ""  # the image that it repeats

    @property
    def quarantines(self) -> bool:
        return KINDS[self.code].severity == QUARANTINED


def printable(text: str) -> str:
    """File names that are not valid Unicode cannot be stored or shown as they are."""
    return text.encode(errors="backslashreplace").decode()
