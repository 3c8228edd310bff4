"""`submit`: a run as a job on a cluster."""

import json
import os
import re
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yolov5_dist.cluster.jobs import Ending, Jobs
from yolov5_dist.errors import InputError, UnavailableError, redacted
from yolov5_dist.pipeline.shipping import WORKFLOW, pack
from yolov5_dist.pipeline.submit_settings import SubmitSettings
from yolov5_dist.progress import Progress

DEFAULT_ADDRESS = "http://127.0.0.1:8265"
SECRET_NAME = re.compile("SECRET|TOKEN|PASSWORD|CREDENTIAL|KEY|WEBHOOK", re.IGNORECASE)
RESULT_START, ERROR_START = '{"status"', "error: "


def submit(settings: SubmitSettings, run_values: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
    """`run_values` are the flags meant for `run`."""
    address = jobs_address(settings)
    if settings.stop:
        was_running = Jobs(address).stop(settings.stop)
        progress.say(f"Job {settings.stop} {'is stopped' if was_running else 'had already ended'}.")
        return {"job_id": settings.stop, "stopped": was_running}
    if settings.attach:
        return follow(Jobs(address), settings.attach, progress)

    check_environment(settings.env)
    with tempfile.TemporaryDirectory() as folder:
        flags = pack(run_values, Path(folder))
        jobs, name = Jobs(address), f"yolov5-dist-{secrets.token_hex(5)}"
        command = " ".join(["python -u -m yolov5_dist run", WORKFLOW, *flags, "--json"])
        job = jobs.submit(command, Path(folder), settings.env, name)
    progress.say(f"Sent job {job}. `submit --attach {job}` follows it, and `submit --stop {job}` stops it.")
    return {"job_id": job} if settings.detach else follow(jobs, job, progress)


def jobs_address(settings: SubmitSettings) -> str:
    if settings.address:
        return settings.address if "://" in settings.address else f"http://{settings.address}"
    named = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
    return next((address for address in named if address.startswith("http")), DEFAULT_ADDRESS)


def check_environment(environment: Mapping[str, str]) -> None:
    for name, value in environment.items():
        if SECRET_NAME.search(name) or redacted(value) != value:
            raise InputError(
                f"--env {name} looks like a secret, and Ray shows a job's variables to all who "
                "can list jobs. "
                "Set it on the cluster's nodes instead."
            )


def follow(jobs: Jobs, job: str, progress: Progress) -> dict[str, Any]:
    def show(line: str) -> None:
        if not line.startswith((RESULT_START, ERROR_START)):
            progress.say(line)

    try:
        ending = jobs.follow(job, show)
    except KeyboardInterrupt:
        progress.say(f"Job {job} goes on.")
        raise
    return outcome(job, ending, jobs.log(job).splitlines()) | {"job_id": job}


def outcome(job: str, ending: Ending, lines: list[str]) -> dict[str, Any]:
    """The job's own result, or its own error with the same exit status."""
    results = [line for line in lines if line.startswith(RESULT_START)]
    if ending.status == "SUCCEEDED" and results:
        result: dict[str, Any] = json.loads(results[-1])
        return result
    if ending.status == "STOPPED":
        raise UnavailableError(f"Job {job} was stopped. Submit it again to resume.")
    errors = [line.removeprefix(ERROR_START) for line in lines if line.startswith(ERROR_START)]
    message = (
        errors[-1] if errors else f"Job {job} failed: {ending.message.partition(', last available logs')[0]}"
    )
    raise (InputError if ending.exit_status == 2 else UnavailableError)(message)
