"""A claim that one process holds at a time, and that lapses when its holder dies."""

import json
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import filelock

from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.storage import LocalLocation, Location, S3Location

RENEW_SECONDS = 3
LAPSE_SECONDS = 30
RELEASED = b"released"


class Lease:
    """On a disk nothing is needed: the system drops a file lock when, and only when, its holder ends."""

    def check(self) -> None:
        """Raises if the lease is known to be lost. It makes no request."""

    def confirm(self) -> None:
        """Raises unless the lease is held at this moment."""


@contextmanager
def try_lease(location: Location) -> Iterator[Lease | None]:
    """None if a live process holds it."""
    if isinstance(location, S3Location):
        lease = S3Lease(location)
        if not lease.acquire():
            yield None
            return
        with lease.kept():
            yield lease
        return
    assert isinstance(location, LocalLocation)
    lock = filelock.FileLock(location.path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        pass
    except OSError as error:
        raise InputError(
            f"Cannot write in {location.parent}: {error.strerror}. Choose another --storage."
        ) from None
    try:
        yield Lease() if lock.is_locked else None
    finally:
        lock.release()


class S3Lease(Lease):
    """The holder keeps rewriting an object, each time on condition that nobody else has.

    A contender watches the object: a change means a live holder. No two clocks are ever compared.
    """

    def __init__(self, location: S3Location) -> None:
        self.location, self.holder = location, secrets.token_hex(8)
        self.etag: str | None = None
        self.lost = False
        self.writing = threading.Lock()

    def acquire(self) -> bool:
        first, content = self.read()
        deadline = time.monotonic() + LAPSE_SECONDS
        while content != RELEASED and time.monotonic() < deadline:
            time.sleep(1)
            latest, content = self.read()
            if latest != first and content != RELEASED:
                return False
            first = latest
        self.etag = first
        return self.renew()

    @contextmanager
    def kept(self) -> Iterator[None]:
        ended = threading.Event()

        def keep_renewing() -> None:
            while not ended.wait(RENEW_SECONDS) and not self.lost:
                with suppress(UnavailableError):
                    self.renew()

        thread = threading.Thread(target=keep_renewing, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            with suppress(UnavailableError):
                self.write(RELEASED)

    def check(self) -> None:
        if self.lost:
            raise UnavailableError(f"Another run has taken over {self.location.parent}, so this one stops.")

    def confirm(self) -> None:
        self.renew()
        self.check()

    def renew(self) -> bool:
        content = json.dumps({"holder": self.holder, "renewed": time.time()}).encode()
        with self.writing:
            if not self.lost and not self.write(content):
                # A write whose answer went missing has changed the ETag too.
                self.etag, found = self.read()
                self.lost = self.holder.encode() not in found
        return not self.lost

    def read(self) -> tuple[str | None, bytes]:
        def get(client: Any) -> tuple[str, bytes]:
            answer = client.get_object(Bucket=self.location.bucket, Key=self.location.key)
            return answer["ETag"], answer["Body"].read()

        try:
            return self.location.request(get)
        except FileNotFoundError:
            return None, RELEASED

    def write(self, content: bytes) -> bool:
        from botocore.exceptions import ClientError

        if self.lost:
            return False
        request = {"Bucket": self.location.bucket, "Key": self.location.key, "Body": content}
        condition = {"IfMatch": self.etag} if self.etag else {"IfNoneMatch": "*"}
        try:
            self.etag = self.location.request(lambda client: client.put_object(**request, **condition))[
                "ETag"
            ]
        except (ClientError, FileNotFoundError):
            return False
        return True
