"""Running the command line as a user does."""

import json
import os
import subprocess
import sys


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
