"""Outlasting a full disk, or a store or server that is away for a while."""

import time
from collections.abc import Callable
from typing import TypeVar

from yolov5_dist.errors import UnavailableError
from yolov5_dist.progress import Progress

OUTAGE_SECONDS = 300
RETRY_SECONDS = 3

Result = TypeVar("Result")


def persistently(action: Callable[[], Result], progress: Progress) -> Result:
    """`action` must be safe to repeat."""
    deadline, told = time.monotonic() + OUTAGE_SECONDS, False
    while True:
        try:
            return action()
        except UnavailableError as error:
            if time.monotonic() > deadline:
                raise
            if not told:
                progress.say(f"{error} Trying again for {OUTAGE_SECONDS // 60} minutes.")
            told = True
            time.sleep(RETRY_SECONDS)
