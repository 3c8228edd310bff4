"""Writes docs/configuration.md and workflows/schema.json from the settings classes: make reference"""

import dataclasses
import importlib
import json
from pathlib import Path

import pydantic

from yolov5_dist.cli.flags import described, spellings
from yolov5_dist.cli.main import COMMANDS
from yolov5_dist.pipeline.settings import TrainingJob, WorkflowSettings
from yolov5_dist.settings import fields_of
from yolov5_dist.training.hyperparameters import Hyperparameters

ROOT = Path(__file__).parents[1]
INTRODUCTION = """# Configuration reference

<!-- Written by `make reference`. Edit the settings classes instead. -->

A setting is a flag (`--batch-size 32`), a workflow key (`batch_size: 32`) and a Python keyword alike.
Flags override the workflow. With `--json`, standard output is one JSON object and nothing else.

| Exit status | Meaning |
|---|---|
| 0 | Done. For `run`: promoted, rejected, unchanged or busy |
| 2 | Bad input. One message names the cause and the remedy; repeating the command will not help |
| 1 | Anything else. Repeat the command to go on from where it stopped |

## Workflow files

A workflow is a flat YAML mapping of the settings of `run`; `workflows/` has examples, and
`workflows/schema.json` serves editors. An unknown or repeated key is refused. Paths are relative to the file,
except that one from a variable is relative to the current folder.
`${NAME}` takes an environment variable, `${NAME:-default}` has a default, and `$$` is a dollar sign.
An empty value leaves the default.

## Environment

| Variable | Use |
|---|---|
| `RAY_ADDRESS` | Join this cluster (`auto`, or `HOST:6379`) instead of embedding one |
| `RAY_API_SERVER_ADDRESS`, `RAY_AUTH_TOKEN` | The Jobs API for `submit`, and the cluster's token |
| `MLFLOW_TRACKING_URI` | Track and register there instead of in `<storage>/mlflow.db` |
| `AWS_*` | Credentials, region and `AWS_ENDPOINT_URL`, as for boto3 |
| `YOLOV5_DIST_CACHE` | Where a machine keeps downloads and shards; `~/.cache/yolov5-dist` by default |
| `YOLOV5_DIST_RELEASES_URL` | A mirror of the official weights |
"""


def table(heading, fields, label):
    rows = [f"| {label(field)} | {description(field)} |".replace("*", r"\*") for field in fields]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *rows])


def description(field):
    is_required = field.default is field.default_factory is dataclasses.MISSING
    return described(field).replace("<", r"\<") + " (required)" * is_required


def flags(field):
    return (
        f"`{field.name.upper()}`"
        if field.metadata["positional"]
        else ", ".join(f"`{flag}`" for flag in spellings(field))
    )


def command_section(name, summary):
    kind = importlib.import_module(f"yolov5_dist.cli.{name}").SETTINGS
    inherited = {
        "run": TrainingJob,
        "train": TrainingJob,
        "submit": importlib.import_module("yolov5_dist.cli.run").SETTINGS,
    }.get(name)
    own = [
        field for field in fields_of(kind).values() if not inherited or field.name not in fields_of(inherited)
    ]
    also = {"submit": " It also takes the settings of `run`."}.get(
        name, " It also takes the training settings." if inherited else ""
    )
    return f"## `{name}`\n\n{summary}.{also}\n\n{table('Flag', own, flags)}\n"


def configuration_page():
    training = table("Flag", fields_of(TrainingJob).values(), flags)
    recipe = table("Key", fields_of(Hyperparameters).values(), lambda field: f"`{field.name}`")
    return "\n".join(
        [
            INTRODUCTION,
            f"## Training settings\n\n`run`, `train` and `submit` share these.\n\n{training}\n",
            *(command_section(name, summary) for name, summary in COMMANDS.items()),
            "## Hyp files\n\nA file lists the keys that differ from these defaults, which are `scratch-low`. "
            f"The keys from `optimizer` on are not upstream's.\n\n{recipe}\n",
        ]
    )


def workflow_schema():
    variable = {"type": "string", "pattern": r"\$\{"}
    properties = {}
    for name, rule in pydantic.TypeAdapter(WorkflowSettings).json_schema()["properties"].items():
        notes = {key: rule.pop(key) for key in ("description", "default") if key in rule}
        del rule["title"]
        properties[name] = notes | {"anyOf": [*rule.get("anyOf", [rule]), variable]}
    # An editor's YAML reads both 2 and 1:4 as numbers.
    properties["ranks"]["anyOf"].append({"type": "integer"})
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "yolov5-dist workflow",
        "type": "object",
        "additionalProperties": False,
        "properties": properties,
    }
    return json.dumps(schema, indent=1) + "\n"


def generated():
    return {
        ROOT / "docs/configuration.md": configuration_page(),
        ROOT / "workflows/schema.json": workflow_schema(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
