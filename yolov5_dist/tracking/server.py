"""Reaching MLflow: the server that MLFLOW_TRACKING_URI names, else a database in the storage."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from yolov5_dist.environment import environment_defaults
from yolov5_dist.errors import InputError, UnavailableError, redacted
from yolov5_dist.storage import LocalLocation, Location

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Read when MLflow is imported and whenever it makes a request, so they are set for good.
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    # The variables' names would be written into the model.
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
}
# MLflow's own retries hold a caller for minutes. Those that must outlast an outage repeat their calls.
BRIEF = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}
FIRST_CONTACT = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "7"}
REFUSALS = ("UNAUTHENTICATED", "PERMISSION_DENIED", "CUSTOMER_UNAUTHORIZED")


def tracking_uri(storage: Location) -> str:
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return uri
    if not isinstance(storage, LocalLocation):
        raise InputError(f"Storage on S3 ({storage}) cannot hold MLflow's database. Set MLFLOW_TRACKING_URI.")
    return f"sqlite:///{(storage.path / 'mlflow.db').as_posix().replace('%', '%25').replace('?', '%3F')}"


def is_shared(uri: str) -> bool:
    """Whether other machines can reach it."""
    return "://" in uri and not uri.startswith(("sqlite:", "file:"))


def local_database(storage: Location) -> Path | None:
    is_ours = isinstance(storage, LocalLocation) and not os.environ.get("MLFLOW_TRACKING_URI")
    return Path(str(storage)) / "mlflow.db" if is_ours else None


@dataclass(frozen=True)
class Server:
    uri: str
    client: "MlflowClient"
    artifact_root: str | None  # None leaves the choice to the server

    def __str__(self) -> str:
        return redacted(self.uri)

    @contextmanager
    def calling(self) -> Iterator["MlflowClient"]:
        with explained(self.uri):
            yield self.client


def connect(storage: Location) -> Server:
    uri, database = tracking_uri(storage), local_database(storage)
    for name, value in (QUIET | BRIEF).items():
        os.environ.setdefault(name, value)
    logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)

    from mlflow import MlflowClient

    if database:
        create_database(database)
    try:
        with explained(uri), environment_defaults(FIRST_CONTACT):
            client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
            client.search_registered_models(max_results=1)
    except UnavailableError as error:
        raise InputError(f"{error} Check MLFLOW_TRACKING_URI and that the server is up.") from None
    # Without a server to choose, MLflow would put artifacts under the current folder.
    artifacts = storage / "mlartifacts"
    own_root = artifacts.path.as_uri() if isinstance(artifacts, LocalLocation) else str(artifacts)
    return Server(uri, client, None if uri.startswith(("http", "databricks")) else own_root)


def create_database(path: Path) -> None:
    """MLflow builds its tables in many steps. Built aside, they are never seen, or left, half done."""
    import sqlalchemy
    from filelock import FileLock
    from mlflow.store.db.utils import _initialize_tables

    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(".mlflow.lock")):
        if path.exists():
            return
        partial = path.with_name(".mlflow.partial")
        partial.unlink(missing_ok=True)
        engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(partial)))
        sqlalchemy.event.listen(
            engine,
            "connect",
            lambda link, _: link.execute("PRAGMA journal_mode=MEMORY").execute("PRAGMA synchronous=OFF"),
        )
        _initialize_tables(engine)
        engine.dispose()
        partial.replace(path)


@contextmanager
def explained(uri: str) -> Iterator[None]:
    """Turns MLflow's many ways of failing into one message without credentials."""
    from botocore.exceptions import BotoCoreError, ClientError
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import OperationalError

    try:
        yield
    except (MlflowException, OperationalError, OSError, BotoCoreError, ClientError) as error:
        if getattr(error, "error_code", None) in REFUSALS:
            raise InputError(
                f"The tracking server {redacted(uri)} refused access. Check MLFLOW_TRACKING_TOKEN or "
                "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, and the server's --allowed-hosts."
            ) from None
        cause = "no answer" if "Max retries exceeded" in str(error) else redacted(error)[:400]
        raise UnavailableError(f"MLflow at {redacted(uri)} failed: {cause}.") from None
