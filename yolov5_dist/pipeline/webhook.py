"""Telling a URL how a run ended."""

import http.client
import json
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from yolov5_dist.errors import InputError, redacted
from yolov5_dist.progress import Progress

TIMEOUT_SECONDS = 10
ATTEMPTS = 2


@contextmanager
def reporting(url: str | None, result: dict[str, Any], progress: Progress) -> Iterator[None]:
    """Sends `result` as it stands at the end. The URL is often a secret, so it is never shown."""
    if url and urlsplit(url).scheme not in ("http", "https"):
        raise InputError("The webhook is not an http:// or https:// address.")
    outcome = result
    try:
        yield
    except BaseException as error:
        outcome = result | {"status": "failed", "error": redacted(error) or type(error).__name__}
        raise
    finally:
        if url:
            send(url, outcome, progress)


def send(url: str, outcome: dict[str, Any], progress: Progress) -> None:
    # Chat services show the field called `text`.
    summary = f"{outcome['model_name']}: {outcome['status']}. {outcome.get('error', '')}".strip()
    body = json.dumps({"text": summary} | outcome).encode()
    for _ in range(ATTEMPTS):
        try:
            request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
            urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()
            return
        except (OSError, ValueError, http.client.HTTPException) as error:
            failure = getattr(error, "code", type(error).__name__)
    progress.say(f"The webhook could not be told ({failure}).")
