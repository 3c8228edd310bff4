from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yolov5_dist.cli.terminal import Terminal
from yolov5_dist.errors import InputError
from yolov5_dist.pipeline.doctor_settings import DoctorJob
from yolov5_dist.settings import fields_of, parse

SETTINGS = DoctorJob


def build_settings(values: Mapping[str, Any]) -> DoctorJob:
    from yolov5_dist.pipeline.workflow import read_workflow

    written = read_workflow(Path(values["workflow"]), skip=set(values)) if values.get("workflow") else {}
    return parse(
        DoctorJob, {name: written[name] for name in written.keys() & fields_of(DoctorJob)} | dict(values)
    )


def execute(settings: DoctorJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.doctor import doctor

    rows = doctor(settings)
    terminal.table(["Check", "", ""], [[row["check"], status(row), row["detail"]] for row in rows])
    if failed := [row["check"] for row in rows if not row["ok"]]:
        raise InputError(f"These checks failed: {', '.join(failed)}. The table gives the remedies.")
    return {"checks": rows}


def status(row: Mapping[str, Any]) -> str:
    return "skipped" if row["skipped"] else "ok" if row["ok"] else "FAILED"
