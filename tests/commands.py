"""Running the command line as a user does."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.servers import wait_until
from yolov5_dist.storage import locate


def command_line(*arguments):
    return [sys.executable, "-m", "yolov5_dist", *map(str, arguments)]


def run_command(*arguments, environment=None, **options):
    return subprocess.run(
        command_line(*arguments),
        env=os.environ | (environment or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=900,
        **options,
    )


def run_json(*arguments, **options):
    finished = run_command(*arguments, "--json", **options)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


@contextmanager
def started(*arguments, environment=None, **options):
    """The command under way, with its output gathered in `.output`. It does not outlive the block."""
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder) / "output").open("wb") as file:
        process = psutil.Popen(
            command_line(*arguments),
            env=os.environ | (environment or {}),
            stdout=file,
            stderr=file,
            start_new_session=True,
            **options,
        )
        process.output = lambda: log.read_text(encoding="utf-8")
        try:
            yield process
        finally:
            kill_tree(process)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def train_workers(process):
    return ray_actors(process, "RayTrainWorker")


def ray_actors(process, kind):
    """Those below a process of ours."""
    workers = []
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            if "".join(child.cmdline()).startswith(f"ray::{kind}"):
                workers.append(child)
    return workers


def epochs_done(run_dir):
    results = Path(run_dir) / "results.csv"
    return len(results.read_text(encoding="utf-8").splitlines()) - 1 if results.exists() else 0


def last_json(output):
    return json.loads(next(line for line in reversed(output.splitlines()) if line.startswith("{")))


def wait_for_output(job, text, count=1):
    wait_until(lambda: job.output().count(text) >= count or job.poll() is not None, 300)
    assert job.output().count(text) >= count, job.output()


def upload(folder, address, keep=lambda path: True):
    for path in filter(Path.is_file, folder.rglob("*")):
        if keep(path):
            (locate(address) / path.relative_to(folder).as_posix()).write_bytes(path.read_bytes())


def column(result, name):
    text = (locate(result["run_dir"]) / "results.csv").read_bytes().decode()
    return [float(row[name]) for row in csv.DictReader(text.splitlines())]
