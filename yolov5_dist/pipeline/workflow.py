"""Workflow files: settings in YAML, with values from the environment and paths relative to the file."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from yolov5_dist.errors import InputError
from yolov5_dist.pipeline.settings import RunJob, WorkflowSettings
from yolov5_dist.settings import canonical, fields_of, parse
from yolov5_dist.yaml_files import read_mapping

VARIABLE = re.compile(r"\$\$|\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")
# These can also be a name, such as yolov5s.pt or auto, which stands unless a file beside the workflow has it.
MAY_BE_NAMES = ("weights", "initial_weights", "cfg", "hyp", "blocks")
VERSION_ID = re.compile(r"[0-9a-f]{12,64}")


def run_job(values: Mapping[str, Any]) -> RunJob:
    """`values` are flags or keyword arguments, and override the workflow that they name."""
    given = canonical(RunJob, values)
    if not given.get("workflow"):
        return parse(RunJob, given)
    path = Path(given["workflow"])
    written = read_workflow(path, skip=set(given))
    parse(WorkflowSettings, {"data": ""} | written, f"{path}: ")
    return parse(RunJob, written | given)


def read_workflow(path: Path, skip: set[str]) -> dict[str, Any]:
    """Keys in `skip` are left out, so that their variables need not be set."""
    values, document = {}, read_mapping(path)
    if "train" in document:
        raise InputError(f"{path} describes a dataset, not a workflow. Give it as --data.")
    for name, value in canonical(WorkflowSettings, document, f"{path}: ").items():
        if name not in skip:
            value = each_text(value, functools.partial(filled_in, name, path))
            # An empty value, typed or from a variable, leaves the default.
            if value not in (None, ""):
                values[name] = value
    return values


def filled_in(name: str, path: Path, text: str) -> str:
    """A path is relative to where it was typed: the workflow's folder, or the current one for a variable."""
    value = expanded(text, path)
    if not value or not fields_of(WorkflowSettings)[name].metadata["is_path"]:
        return value
    start = VARIABLE.match(text)
    from_shell = start and start["name"] and os.environ.get(start["name"])
    return resolved(name, value, Path.cwd() if from_shell else path.resolve().parent)


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Settings are flat, so nothing is looked for deeper than one list or mapping."""
    if isinstance(value, list):
        return [change(item) if isinstance(item, str) else item for item in value]
    if isinstance(value, dict):
        return {key: change(item) if isinstance(item, str) else item for key, item in value.items()}
    return change(value) if isinstance(value, str) else value


def expanded(text: str, path: Path) -> str:
    def value_of(match: re.Match[str]) -> str:
        if not match["name"]:
            return "$"
        value = os.environ.get(match["name"]) or match["default"]
        if value is None:
            raise InputError(f"{path} uses ${{{match['name']}}}, which is not set. Set that variable.")
        return value

    return VARIABLE.sub(value_of, text)


def resolved(name: str, text: str, folder: Path) -> str:
    # Even on Windows a leading slash is absolute: it may be meant for a cluster.
    if text.startswith(("s3://", "models:/", "/")):
        return text
    path = folder / Path(text).expanduser()
    is_name = Path(text).name == text and (name in MAY_BE_NAMES or VERSION_ID.fullmatch(text))
    return text if is_name and not path.exists() else str(path)
