"""The Ray Jobs API: sending a command to a cluster, following it and stopping it."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from yolov5_dist.errors import InputError, UnavailableError, redacted

CONTACT_SECONDS = 10
TALKATIVE_MODULES = (
    "ray.dashboard.modules.dashboard_sdk",
    "ray.dashboard.modules.job.sdk",
    "ray._private.runtime_env.packaging",
)


@dataclass(frozen=True)
class Ending:
    status: str  # SUCCEEDED, FAILED or STOPPED
    exit_status: int | None
    message: str


class Jobs:
    def __init__(self, address: str) -> None:
        import requests
        from ray.job_submission import JobSubmissionClient

        self.address = redacted(address)
        for name in TALKATIVE_MODULES:
            logging.getLogger(name).setLevel(logging.WARNING)
        try:
            # The client has no timeout of its own.
            requests.head(address, timeout=CONTACT_SECONDS)
        except requests.RequestException:
            raise InputError(
                f"No Ray cluster answers at {self.address}. Check --address, and any port forwarding."
            ) from None
        # Either variable would override the address that was asked for.
        with self.calling(), mock.patch.dict(os.environ, RAY_ADDRESS=address, RAY_API_SERVER_ADDRESS=address):
            self.client = JobSubmissionClient(address)
            self.client.list_jobs()

    @contextmanager
    def calling(self) -> Iterator[None]:
        import aiohttp
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"The Ray cluster at {self.address} refused the token. Set RAY_AUTH_TOKEN to the cluster's."
            ) from None
        except (RuntimeError, OSError, aiohttp.ClientError) as error:
            if "does not exist" in str(error):
                raise InputError(
                    f"The Ray cluster at {self.address} has no such job. Check its id."
                ) from None
            raise UnavailableError(
                f"The Jobs API at {self.address} failed: {redacted(error)[:400]}"
            ) from None

    def submit(self, command: str, folder: Path, environment: Mapping[str, str], name: str) -> str:
        """Ships `folder`, in which the command runs, and this package."""
        runtime: dict[str, Any] = {
            "working_dir": str(folder),
            "py_modules": [str(Path(__file__).parents[1])],
            "excludes": ["__pycache__"],
            "env_vars": dict(environment),
        }
        with self.calling():
            return str(self.client.submit_job(entrypoint=command, runtime_env=runtime, submission_id=name))

    def follow(self, job: str, on_line: Callable[[str], None]) -> Ending:
        """Hands over the log from its start, until the job ends."""

        async def read_lines() -> None:
            rest = ""
            async for text in self.client.tail_job_logs(job):
                *lines, rest = (rest + text).split("\n")
                for line in lines:
                    on_line(line)

        with self.calling():
            self.client.get_job_info(job)
            asyncio.run(read_lines())
            info = self.client.get_job_info(job)
        if not info.status.is_terminal():
            raise UnavailableError(
                f"The connection was lost, but the job goes on. Follow it with --attach {job}."
            )
        return Ending(info.status.value, info.driver_exit_code, info.message or "")

    def log(self, job: str) -> str:
        with self.calling():
            return str(self.client.get_job_logs(job))

    def stop(self, job: str) -> bool:
        """Says whether it was still running."""
        with self.calling():
            return bool(self.client.stop_job(job))
