"""A large VOC source made from a small one, and a measured run of `prepare` on it."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

# The driver's own peak: the figure that `wait4` gives would include Ray's processes.
MEASURED = """
import resource, sys
from yolov5_dist.cli.main import exit_status
status = exit_status(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--photos", type=Path, required=True, help="folder with JPEGs and VOC XML to repeat")
    parser.add_argument(
        "--scratch", type=Path, required=True, help="keeps the generated sources between runs"
    )
    parser.add_argument("--images", type=int, default=50_000)
    return parser


def build_source(photos: Path, scratch: Path, count: int) -> Path:
    """Every copy of a photo gets a JPEG comment of its own, so that no two files are identical."""
    folder = scratch / f"source-{count}"
    if (folder / ".complete").exists():
        return folder
    labels = {path.stem: path for path in photos.rglob("*.xml")}
    pairs = [
        (p.read_bytes(), labels[p.stem].read_bytes())
        for p in sorted(photos.rglob("*.jpg"))
        if p.stem in labels
    ]
    for name in ("JPEGImages", "Annotations"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        jpeg, xml = pairs[number % len(pairs)]
        stem = f"photo_{number:07d}"
        comment = b"\xff\xfe" + (len(stem) + 2).to_bytes(2) + stem.encode()
        (folder / "JPEGImages" / f"{stem}.jpg").write_bytes(jpeg[:2] + comment + jpeg[2:])
        (folder / "Annotations" / f"{stem}.xml").write_bytes(xml)
    (folder / ".complete").touch()
    return folder


def run_prepare(source: object, storage: Path) -> dict[str, Any]:
    """The command's result, with the whole process's `seconds` and `peak_bytes`."""
    command = [sys.executable, "-c", MEASURED, "prepare", "--data", str(source), "--storage", str(storage)]
    start = time.perf_counter()
    output = subprocess.run([*command, "--json"], capture_output=True, encoding="utf-8", check=False)
    seconds = time.perf_counter() - start
    if output.returncode:
        sys.exit(output.stderr)
    result, peak = output.stdout.splitlines()
    return dict(json.loads(result), seconds=seconds, peak_bytes=int(peak))
