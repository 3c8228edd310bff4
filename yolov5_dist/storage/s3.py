"""Objects in S3."""

import hashlib
import os
import queue
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

from yolov5_dist.errors import InputError, UnavailableError
from yolov5_dist.storage.cache import cache_folder
from yolov5_dist.storage.local import replacing
from yolov5_dist.storage.location import Entry, Location, Result

RETRY_SECONDS = 15
CLIENT_LOCK = threading.Lock()
CREDENTIALS_REMEDY = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
TRANSIENT_CODES = {"SlowDown", "RequestTimeout", "Throttling", "ThrottlingException", "BadDigest"}


@lru_cache(maxsize=4)
def client_for(process: int, environment: tuple[str | None, ...]) -> Any:
    """The arguments are only the cache's key: a client survives neither a fork nor a change of account."""
    import boto3
    from botocore.config import Config

    config = Config(
        max_pool_connections=128, connect_timeout=5, read_timeout=12, retries={"total_max_attempts": 1}
    )
    return boto3.Session(region_name=os.environ.get("AWS_REGION") or None).client("s3", config=config)


@dataclass(frozen=True)
class S3Location(Location):
    bucket: str
    key: str

    concurrency: ClassVar[int] = 16

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, relative: str) -> Self:
        return type(self)(self.bucket, f"{self.key}/{relative}".strip("/"))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2] or self.bucket

    @property
    def parent(self) -> Self:
        return type(self)(self.bucket, self.key.rpartition("/")[0])

    @property
    def client(self) -> Any:
        """boto3's client, which does not retry: make each call inside `request`."""
        names = ("ENDPOINT_URL", "ENDPOINT_URL_S3", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "PROFILE")
        with CLIENT_LOCK:
            return client_for(os.getpid(), tuple(os.environ.get(f"AWS_{name}") for name in names))

    def request(self, call: Callable[[Any], Result]) -> Result:
        """Run `call(client)`, again while it fails in a way that may pass, and translate its errors.

        Retrying here, and not in boto3, also covers a body that breaks off. A failed condition (409, 412)
        passes through as boto3's `ClientError`.
        """
        from botocore.exceptions import BotoCoreError, ClientError

        deadline, pause, attempts = time.monotonic() + RETRY_SECONDS, 0.05, 0
        while True:
            try:
                return call(self.client)
            except (BotoCoreError, ClientError) as error:
                cause = self.refusal(error) if isinstance(error, ClientError) else self.failure(error)
            attempts += 1
            if attempts > 1 and time.monotonic() + pause > deadline:
                raise UnavailableError(
                    f"Cannot reach {self} after {attempts} attempts ({cause}). "
                    "Check the store, the network and AWS_ENDPOINT_URL, then run the command again."
                )
            time.sleep(pause * (0.5 + os.urandom(1)[0] / 512))
            pause = min(2 * pause, 3)

    def refusal(self, error: Any) -> str:
        """Raises unless it is worth retrying. The server's own text may quote a key, so it is not shown."""
        code = error.response.get("Error", {}).get("Code", "")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        if status >= 500 or status in (408, 429) or code in TRANSIENT_CODES:
            return f"HTTP {status} {code}"
        if status in (409, 412, 416):
            raise error
        if code == "NoSuchBucket":
            raise InputError(
                f"The bucket '{self.bucket}' does not exist. Check its name and AWS_ENDPOINT_URL."
            ) from None
        if status == 404:
            raise FileNotFoundError(str(self)) from None
        raise InputError(
            f"S3 refused access to {self} ({code}). {CREDENTIALS_REMEDY}, for an account that may use it, "
            "and check AWS_DEFAULT_REGION."
        ) from None

    def failure(self, error: Exception) -> str:
        from botocore import exceptions

        if isinstance(error, exceptions.ParamValidationError):
            raise InputError(f"{self} is not a valid address. Write s3://BUCKET/PREFIX.") from None
        passing = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
        if isinstance(error, (*passing, exceptions.FlexibleChecksumError)):
            return type(error).__name__
        raise InputError(
            f"No usable credentials for {self} ({type(error).__name__}). {CREDENTIALS_REMEDY}."
        ) from None

    def is_file(self) -> bool:
        try:
            return bool(self.key and self.entry())
        except FileNotFoundError:
            return False

    def entry(self) -> Entry:
        head = self.request(lambda client: client.head_object(Bucket=self.bucket, Key=self.key))
        return Entry(self.name, head["ContentLength"], head["ETag"], head["LastModified"].timestamp())

    def body(self, client: Any, **options: str) -> Any:
        return client.get_object(Bucket=self.bucket, Key=self.key, **options)["Body"]

    def read_bytes(self) -> bytes:
        return self.request(lambda client: bytes(self.body(client).read()))

    def read_range(self, offset: int, length: int) -> bytes:
        from botocore.exceptions import ClientError

        span = f"bytes={offset}-{offset + length - 1}"
        try:
            return self.request(lambda client: bytes(self.body(client, Range=span).read()))
        except ClientError:  # The range starts past the end.
            return b""

    def write_bytes(self, data: bytes) -> None:
        self.request(lambda client: client.put_object(Bucket=self.bucket, Key=self.key, Body=data))

    def download(self, path: Path) -> None:
        def attempt(client: Any) -> None:
            with replacing(path) as file:
                shutil.copyfileobj(self.body(client), file, 1 << 20)

        self.request(attempt)

    def walk(self, skip: Callable[[str], bool] | None = None) -> Iterator[Entry]:
        """Lists the top folders side by side; deeper ones go in flat pages, as they may be many and small."""
        root = f"{self.key}/" if self.key else ""
        pages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        pool = ThreadPoolExecutor(self.concurrency)

        def ask(prefix: str, **options: str) -> None:
            if prefix[len(root) :].count("/") < 2:
                options["Delimiter"] = "/"
            options |= {"Bucket": self.bucket, "Prefix": prefix}
            page = pool.submit(self.request, lambda client: client.list_objects_v2(**options))
            page.add_done_callback(lambda done: pages.put((prefix, done)))

        try:
            ask(root)
            waiting = 1
            while waiting:
                prefix, done = pages.get()
                page = done.result()
                folders = [folder["Prefix"] for folder in page.get("CommonPrefixes", ())]
                for folder in folders:
                    ask(folder)
                if page.get("IsTruncated"):
                    ask(prefix, ContinuationToken=page["NextContinuationToken"])
                waiting += len(folders) + bool(page.get("IsTruncated")) - 1
                yield from files_of(page, root, skip)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def delete(self) -> None:
        self.request(lambda client: client.delete_object(Bucket=self.bucket, Key=self.key))

    def local_copy(self) -> Path:
        identity = hashlib.sha256(f"{self} {self.entry().stamp}".encode()).hexdigest()[:32]
        path = cache_folder() / "files" / identity / self.name
        if not path.is_file():
            self.download(path)
        return path


def files_of(page: dict[str, Any], root: str, skip: Callable[[str], bool] | None) -> Iterator[Entry]:
    for item in page.get("Contents", ()):
        path = item["Key"][len(root) :]
        *folders, name = path.split("/")
        if name and not (skip and any(skip("/".join(folders[: n + 1])) for n in range(len(folders)))):
            yield Entry(path, item["Size"], item["ETag"], item["LastModified"].timestamp())
