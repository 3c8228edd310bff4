"""Reasons to make no version."""

from yolov5_dist.datasets.findings import KINDS, Finding
from yolov5_dist.datasets.version import DatasetVersion

MAX_QUARANTINED_SHARE, TOLERATED_QUARANTINES = 0.05, 3
MAX_LOSS = 0.2
MAX_LABELLESS_RISE = 0.05


def objection(version: DatasetVersion, findings: list[Finding], *, for_training: bool) -> str | None:
    quarantines = [finding for finding in findings if finding.quarantines]
    total = version.quarantined + version.volume["images"]
    cause = ""
    if quarantines:
        code, file, detail, *_ = max(quarantines, key=lambda finding: version.findings[finding.code])
        cause = f" Most are {code}, such as {file}: {detail or KINDS[code].action}. {KINDS[code].remedy}"
    if version.quarantined > max(TOLERATED_QUARANTINES, MAX_QUARANTINED_SHARE * total):
        return f"{version.quarantined:,} of {total:,} images are quarantined, which is over 5%.{cause}"
    if quarantines:
        cause = cause.replace(" Most are", f" Quarantined: {version.quarantined}, mostly as")
    if not any(split["boxes"] for split in version.splits.values()):
        return f"There are no boxes.{cause or ' Label some objects, or check --annotations and --ignore.'}"
    for name in ("train", "val") if for_training else ():
        for what in ("images", "boxes"):
            if not version.splits[name][what]:
                if version.findings.get("leaked-image") and name == "train":
                    cause += " Images that are also in val or test have left it."
                return f"The {name} split has no {what}.{cause} Add labelled images to it."
    return None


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
