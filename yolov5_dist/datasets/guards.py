"""Reasons to make no version."""

from yolov5_dist.datasets.findings import KINDS, Finding
from yolov5_dist.datasets.version import DatasetVersion

MAX_QUARANTINED_SHARE, TOLERATED_QUARANTINES = 0.05, 3
MAX_LOSS = 0.2
MAX_LABELLESS_RISE = 0.05


def objection(version: DatasetVersion, findings: list[Finding], *, for_training: bool) -> str | None:
    total = version.quarantined + version.volume["images"]
    if version.quarantined > max(TOLERATED_QUARANTINES, MAX_QUARANTINED_SHARE * total):
        problem = f"{version.quarantined:,} of {total:,} images are quarantined, which is over 5%."
    elif not any(split["boxes"] for split in version.splits.values()):
        problem = "There are no boxes. Label some objects, or check --annotations and --ignore."
    elif not for_training or not (problem := empty_split(version)):
        return None
    if quarantines := [finding for finding in findings if finding.quarantines]:
        code, file, detail, *_ = max(quarantines, key=lambda finding: version.findings[finding.code])
        problem += (
            f" The commonest cause of quarantine is {code}, as in {file}: {detail}. {KINDS[code].remedy}"
        )
    return problem


def empty_split(version: DatasetVersion) -> str:
    name = next((name for name in ("train", "val") if not version.splits[name]["boxes"]), None)
    if name is None:
        return ""
    images = version.volume["images"]
    if version.splits[name]["images"]:
        cause = "its images are all background"
    elif version.volume["distinct"] < 2:
        cause = f"all {images} usable images are byte-identical" if images > 1 else "only one image is usable"
    elif "leaked-image" in version.findings and name == "train":
        cause = "its images are also in val or test"
    elif name == "train":
        cause = "the source puts every usable image in val or test"
    else:
        cause = "no usable image is in it or can be drawn for it without splitting a group or moving an image"
    return f"The {name} split has no boxes: {cause}. Add labelled images to it."


def shrinkage(version: DatasetVersion, previous: DatasetVersion) -> str | None:
    now, before = version.volume, previous.volume
    signs = [
        f"{what} fell from {before[what]:,} to {now[what]:,}"
        for what in ("images", "boxes")
        if now[what] < (1 - MAX_LOSS) * before[what]
    ]
    share, earlier = (volume["labelless"] / max(volume["listed"], 1) for volume in (now, before))
    if round(share - earlier, 9) > MAX_LABELLESS_RISE:
        signs.append(f"images without labels rose from {earlier:.0%} to {share:.0%}")
    if not signs:
        return None
    return (
        f"Since version {previous.id}, {' and '.join(signs)}. This looks like a half-finished upload: "
        "let it finish, or give --allow-shrink if the change is meant."
    )
