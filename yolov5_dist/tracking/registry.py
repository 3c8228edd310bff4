"""One registered model: its versions, their tags and files, and the champion alias."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yolov5_dist.errors import InputError
from yolov5_dist.storage import Location, cache_folder
from yolov5_dist.tracking.server import Server, connect, local_database

CHAMPION = "champion"
WEIGHTS = "artifacts/best.safetensors"
REFERENCE = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+|latest))")


class NoSuchVersionError(InputError):
    """The registry answered, and has no such model, alias or version."""


@dataclass(frozen=True)
class Version:
    name: str
    number: str
    source: str
    run_id: str
    tags: Mapping[str, str]

    def __str__(self) -> str:
        return f"models:/{self.name}/{self.number}"


def version_of(entry: Any) -> Version:
    return Version(entry.name, str(entry.version), entry.source, entry.run_id, dict(entry.tags))


@dataclass(frozen=True)
class Registry:
    server: Server
    name: str

    def entry(self, getter: str, *arguments: str) -> Any:
        """None only when the registry says that there is none; one that cannot answer raises."""
        from mlflow.exceptions import MlflowException

        with self.server.calling() as client:
            try:
                return getattr(client, getter)(self.name, *arguments)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        return None

    def version(self, number: str) -> Version:
        if (entry := self.entry("get_model_version", number)) is None:
            raise NoSuchVersionError(f"'{self.name}' has no version {number} in {self.server}.")
        return version_of(entry)

    def aliased(self, alias: str = CHAMPION) -> Version | None:
        model = self.entry("get_registered_model")
        return self.version(str(model.aliases[alias])) if model and alias in model.aliases else None

    def latest(self) -> Version | None:
        model = self.entry("get_registered_model")
        numbers = [int(entry.version) for entry in (model.latest_versions if model else None) or []]
        return self.version(str(max(numbers))) if numbers else None

    def with_identity(self, identity: str) -> Version | None:
        with self.server.calling() as client:
            found = client.search_model_versions(f"tags.identity = '{identity}'")
        return self.version(str(min(int(entry.version) for entry in found))) if found else None

    def register(self, source: str, run_id: str, tags: Mapping[str, str], description: str) -> Version:
        with self.server.calling() as client:
            if self.entry("get_registered_model") is None:
                client.create_registered_model(self.name)
            entry = client.create_model_version(
                self.name, source, run_id, dict(tags), description=description
            )
        return self.version(str(entry.version))

    def tag(self, version: Version, tags: Mapping[str, str]) -> Version:
        """Sets the tags one by one, in their order."""
        with self.server.calling() as client:
            for key, value in tags.items():
                client.set_model_version_tag(self.name, version.number, key, value)
        return self.version(version.number)

    def crown(self, version: Version) -> None:
        with self.server.calling() as client:
            client.set_registered_model_alias(self.name, CHAMPION, version.number)

    def download(self, version: Version) -> Path:
        """The packaged model's folder. A version never changes, so one copy serves for good."""
        from mlflow.artifacts import download_artifacts

        folder = (
            cache_folder() / "models" / hashlib.sha256(f"{version}{version.source}".encode()).hexdigest()[:24]
        )
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as partial, self.server.calling():
                fetched = download_artifacts(version.source, dst_path=partial, tracking_uri=self.server.uri)
                if not folder.exists():
                    shutil.move(fetched, folder)
        return folder

    def weights_path(self, version: Version) -> Path:
        path = self.download(version) / WEIGHTS
        if not path.is_file():
            raise InputError(f"{version} was not registered by yolov5-dist: it has no {WEIGHTS}.")
        return path


def existing_server(storage: Location) -> Server:
    """Looking something up makes no database where there is none."""
    if (database := local_database(storage)) and not database.exists():
        raise NoSuchVersionError(
            f"There is no model registry in {storage}. Give the --storage that `run` used, or "
            "set MLFLOW_TRACKING_URI."
        )
    return connect(storage)


def open_reference(reference: str, storage: Location) -> tuple[Registry, Version]:
    if not (parts := REFERENCE.fullmatch(reference)):
        raise InputError(f"{reference} is not models:/NAME@ALIAS or models:/NAME/VERSION.")
    registry = Registry(existing_server(storage), parts["name"])
    if "latest" in (parts["alias"], parts["number"]):
        version = registry.latest()
    else:
        version = registry.aliased(parts["alias"]) if parts["alias"] else registry.version(parts["number"])
    if version is None:
        raise NoSuchVersionError(
            f"{reference} does not exist in {registry.server}. Check the name and the alias."
        )
    return registry, version


def aliased_versions(server: Server) -> list[Version]:
    """Of every model."""
    models, token = [], None
    with server.calling() as client:
        while True:
            page = client.search_registered_models(page_token=token)
            models += list(page)
            if not (token := page.token):
                break
    registries = [Registry(server, model.name) for model in models]
    return [
        registry.version(str(number))
        for registry in registries
        for number in set(registry.entry("get_registered_model").aliases.values())
    ]
