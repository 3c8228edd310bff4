"""`export`: checked files in an output folder."""

from typing import Any

from yolov5_dist.inference.export import Exporter
from yolov5_dist.model.weights import read_weights
from yolov5_dist.pipeline.export_settings import ExportJob
from yolov5_dist.pipeline.loading import selection_for, weights_file
from yolov5_dist.pipeline.outputs import output_folder
from yolov5_dist.progress import SILENT, Progress


def export(job: ExportJob, progress: Progress = SILENT) -> dict[str, Any]:
    path = weights_file(job, progress)
    weights = read_weights(path)
    exporter, selection = Exporter(weights, job), selection_for(job, weights.names)
    shape = "any size" if job.dynamic else f"{job.batch_size}×3×{exporter.height}×{exporter.width}"
    progress.say(f"Exporting {job.weights} for images of {shape}, and comparing the result with it.")
    exports = {
        f"{path.stem}.{kind}": exporter.onnx(selection) if kind == "onnx" else exporter.program()
        for kind in job.include
    }
    folder = output_folder(job, "export")
    for name, made in exports.items():
        (folder / name).write_bytes(made.content)
    return {
        "files": [str(folder / name) for name in exports],
        "checks": [
            {
                "file": name,
                "bytes": len(made.content),
                "box_error": made.box_error,
                "score_error": made.score_error,
            }
            for name, made in exports.items()
        ],
    }
