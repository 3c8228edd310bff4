"""From a finished training run to a version in the registry."""

import json
import tempfile
from pathlib import Path
from typing import Any

from yolov5_dist.model.registry import block_sources
from yolov5_dist.pipeline.lease import Lease
from yolov5_dist.pipeline.naming import changed_values
from yolov5_dist.pipeline.planning import stored_plan
from yolov5_dist.pipeline.start import TRAINED_ON
from yolov5_dist.progress import Progress
from yolov5_dist.reports.model_card import model_card
from yolov5_dist.storage import locate
from yolov5_dist.tracking.packaging import save_model
from yolov5_dist.tracking.registry import Registry, Version
from yolov5_dist.tracking.run_log import RunLog
from yolov5_dist.training.plan import RunFolder

DESCRIPTION_LIMIT = 5000


def register(
    registry: Registry, identity: str, trained: dict[str, Any], onnx: bool, lease: Lease, progress: Progress
) -> Version:
    """Safe to repeat: the version and its identity are created in one request."""
    if existing := registry.with_identity(identity):
        return existing
    folder, log = RunFolder(locate(trained["run_dir"])), RunLog(registry.server, trained["mlflow_run_id"])
    facts = version_facts(folder, trained["metrics"])
    card = model_card(registry.name, facts, trained["metrics"])
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model"
        save_model(model, model_files(folder, Path(scratch), onnx, progress), block_sources(), facts)
        (model / "README.md").write_text(card, encoding="utf-8")
        log.attach(model, "model")
    tags = {
        "identity": identity,
        **{key: trained[key] for key in ("run_dir", "best", "last", "dataset_version")},
        "metrics": json.dumps(
            {key: value for key, value in trained["metrics"].items() if key != "per_class"}
        ),
        "parent": facts["parent"]["weights"] if facts["parent"] else "none",
        **{key: str(facts[key] or "none") for key in ("dataset", "package_version", "licence", "confidence")},
    }
    lease.confirm()
    description = (
        card if len(card) <= DESCRIPTION_LIMIT else card.partition("\n## Classes")[0][:DESCRIPTION_LIMIT]
    )
    return registry.register(f"{log.artifact_uri()}/model", log.run_id, tags, description)


def version_facts(folder: RunFolder, metrics: dict[str, Any]) -> dict[str, Any]:
    from yolov5_dist.model.weights import read_weights

    weights, plan = read_weights(folder.weights("best").local_copy()), stored_plan(folder)
    assert plan is not None
    facts = weights.lineage | {
        "dataset": plan.dataset,
        "classes": weights.names,
        "imgsz": weights.imgsz,
        "confidence": round(metrics["confidence"], 3),
        "settings": changed_values(plan.settings)
        | {"epochs": plan.settings.epochs, "batch_size": plan.batch_size},
    }
    # Tuples would reach the model's YAML as Python objects.
    plain: dict[str, Any] = json.loads(json.dumps(facts))
    return plain


def model_files(folder: RunFolder, scratch: Path, onnx: bool, progress: Progress) -> dict[str, Path]:
    best = folder.weights("best")
    files = {"weights": best.local_copy(), "trained_on": (best.parent / TRAINED_ON).local_copy()}
    if onnx:
        from yolov5_dist.inference.export import export_onnx

        progress.say("Exporting to ONNX.")
        files["onnx"] = export_onnx(files["weights"], scratch / "best.onnx")
    return files
