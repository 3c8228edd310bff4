"""The folder that travels with a job: its workflow, and the small files that the workflow names."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yolov5_dist.errors import InputError
from yolov5_dist.model.spec import load_spec
from yolov5_dist.pipeline.naming import changed_values
from yolov5_dist.pipeline.planning import as_yaml
from yolov5_dist.pipeline.settings import WorkflowSettings
from yolov5_dist.pipeline.start import TRAINED_ON
from yolov5_dist.pipeline.workflow import MAY_BE_NAMES, VERSION_ID, each_text, run_job
from yolov5_dist.settings import narrow
from yolov5_dist.storage import locate
from yolov5_dist.training.recipes import written_recipe
from yolov5_dist.yaml_files import read_mapping

WORKFLOW = "workflow.yaml"
MAX_SHIPPED_BYTES = 400 * 2**20


def pack(flags: Mapping[str, Any], folder: Path) -> list[str]:
    """Checks the settings and fills `folder`. Returns the flags that a workflow cannot hold."""
    # A webhook is often a secret: its variable is left for the cluster to fill in.
    job = run_job(dict(flags) | {"webhook": None})
    written = read_mapping(Path(job.workflow)) if job.workflow else {}
    if "storage" not in {*flags, *written}:
        raise InputError(
            "A job needs `storage` set to an s3:// prefix or a folder on the cluster that lasts."
        )
    written_recipe(job.hyp)
    if job.cfg:
        load_spec(job.cfg)

    values = changed_values(narrow(job, WorkflowSettings)) | {"storage": job.storage}
    document = {name: for_cluster(name, value, folder) for name, value in values.items()}
    (folder / WORKFLOW).write_bytes(
        as_yaml(document | {"webhook": flags.get("webhook", written.get("webhook"))})
    )
    return ["--dry-run"] if job.dry_run else []


def for_cluster(name: str, value: Any, folder: Path) -> Any:
    def travelling(text: str) -> str:
        if name in MAY_BE_NAMES:
            text = shipped(text, folder, name)
        elif (
            name in ("data", "annotations", "storage")
            and not text.startswith("/")
            and not VERSION_ID.fullmatch(text)
        ):
            text = str(locate(text))
        return text.replace("$", "$$")

    return each_text(list(value) if isinstance(value, tuple) else value, travelling)


def shipped(text: str, folder: Path, setting: str) -> str:
    """Anything but a file on this machine is left for the cluster to find."""
    source = Path(text).expanduser()
    if not source.is_file():
        return text
    if source.stat().st_size > MAX_SHIPPED_BYTES:
        raise InputError(f"{source} is over 400 MB, too large to send with a job. Put it on S3.")
    (folder / setting).mkdir(exist_ok=True)
    for file in (source, source.with_name(TRAINED_ON)):
        if file.is_file():
            shutil.copyfile(file, folder / setting / file.name)
    return f"{setting}/{source.name}"
