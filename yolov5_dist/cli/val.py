"""`val`: the per-class table."""

from typing import Any

from yolov5_dist.cli.tables import print_scores
from yolov5_dist.cli.terminal import Terminal, cell_text
from yolov5_dist.pipeline.val_settings import ValJob

SETTINGS = ValJob
MAX_ROWS = 100


def execute(job: ValJob, terminal: Terminal) -> dict[str, Any]:
    from yolov5_dist.pipeline.val import validate

    result = validate(job, terminal)
    metrics = result["metrics"]
    rows = metrics["per_class"]
    if len(rows) > MAX_ROWS and not job.verbose:
        terminal.say(f"These are the {MAX_ROWS} weakest of {len(rows):,} classes; --verbose lists all.")
        rows = sorted(rows, key=lambda row: row["map50_95"])[:MAX_ROWS]
    print_scores(terminal, metrics | {"per_class": rows})
    sizes = ", ".join(f"{size} {cell_text(metrics[f'map_{size}'])}" for size in ("small", "medium", "large"))
    terminal.say(f"mAP50-95 by object size: {sizes}")
    terminal.say(f"Precision and recall are at confidence {metrics['confidence']:.3f}, where F1 is best.")
    terminal.say(f"Results are in {result['output_dir']}")
    return result
