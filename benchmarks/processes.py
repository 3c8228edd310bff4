"""Running the trainers as whole processes, and measuring them from outside."""

import contextlib
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

OURS = [sys.executable, "-m", "yolov5_dist"]
PEER_ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "YOLOv5_AUTOINSTALL": "false"}


@dataclass
class Measurement:
    seconds: float = 0
    peak_bytes: int = 0  # of the largest single process
    epoch_ends: list = field(default_factory=list)
    output: str = ""

    @property
    def epoch_seconds(self):
        """With validation. The first epoch, which warms up, is not counted."""
        return float(np.median(np.diff(self.epoch_ends)))


def hardware():
    info = Path("/proc/cpuinfo")
    lines = info.read_text(encoding="utf-8").splitlines() if info.exists() else []
    name = next(
        (line.split(": ")[1] for line in lines if line.startswith("model name")), platform.processor()
    )
    return f"{os.cpu_count()} cores of {name}, {'with' if 'avx512_bf16' in ''.join(lines) else 'no'} bfloat16"


def spread(values):
    """The median, and the range."""
    return f"{np.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def measure(command, results_csv=None):
    """An epoch has ended when `results_csv` has gained a row."""
    measured, started = Measurement(), time.perf_counter()
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = psutil.Popen(
            list(map(str, command)), env=os.environ | PEER_ENVIRONMENT, stdout=output, stderr=errors
        )
        ticks = 0
        while process.poll() is None:
            time.sleep(0.02)
            if (
                results_csv
                and results_csv.exists()
                and results_csv.read_bytes().count(b"\n") - 1 > len(measured.epoch_ends)
            ):
                measured.epoch_ends.append(time.perf_counter() - started)
            if (ticks := ticks + 1) % 50 == 0:
                measured.peak_bytes = max(measured.peak_bytes, largest_process(process))
        measured.seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(errors.read().decode(errors="replace")[-3000:])
        measured.output = output.read().decode(errors="replace")
    return measured


def largest_process(process):
    with contextlib.suppress(psutil.Error):
        return max(member.memory_info().rss for member in [process, *process.children(recursive=True)])
    return 0


def our_json(*arguments):
    return json.loads(
        subprocess.run([*OURS, *map(str, arguments), "--json"], capture_output=True, check=True).stdout
    )


def yolo_copy(source, work):
    """The peers write beside their input, and must see our splits."""
    folder = work / "yolo" / source.name
    if not (folder / "data.yaml").exists():
        our_json("prepare", "--data", source, "--storage", work / "storage", "--export-yolo", folder)
    return folder / "data.yaml"


def upstream_train(peers, data_yaml, folder, *flags):
    place = ["--data", data_yaml, "--project", folder.parent, "--name", folder.name, "--exist-ok"]
    return measure(
        [peers, "-m", "yolov5.train", "--noplots", "--cache", "ram", *place, *flags], folder / "results.csv"
    )


def our_train(source, storage, folder, *flags):
    place = [
        "--data",
        source,
        "--storage",
        storage,
        "--project",
        folder.parent,
        "--name",
        folder.name,
        "--exist-ok",
    ]
    return measure([*OURS, "train", "--noplots", *place, *flags], folder / "results.csv")
