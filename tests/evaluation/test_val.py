import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.inference import VOC_TO_COCO
from tests.commands import run_json
from tests.inference.media import write_image
from tests.model.small import eager_weights
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.errors import InputError
from yolov5_dist.evaluation.scoring import matched_classes, score_images
from yolov5_dist.images import decode
from yolov5_dist.inference.detector import Detector
from yolov5_dist.inference.export import export_onnx
from yolov5_dist.inference.letterbox import resize_long_side
from yolov5_dist.inference.results import label_rows
from yolov5_dist.inference.settings import ExportSettings
from yolov5_dist.pipeline.prepare import prepare_dataset
from yolov5_dist.pipeline.val import validate
from yolov5_dist.pipeline.val_settings import ValJob
from yolov5_dist.progress import Progress
from yolov5_dist.storage import locate


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return eager_weights(tmp_path_factory.mktemp("weights") / "best.safetensors", ["猫", "$dog$"])


@pytest.fixture(scope="module")
def data(weights, tmp_path_factory):
    """Labelled with the model's own best detections, under class numbers in the other order."""
    root, detector = tmp_path_factory.mktemp("data"), Detector.load(weights)
    for seed in range(9):
        split, size = "val" if seed < 6 else "train", [(192, 100), (90, 128), (64, 64)][seed % 3]
        image = write_image(root / f"images/{split}/{seed}.png", seed, width=size[0], height=size[1])
        (found,) = detector([image], max_det=4)
        (root / "labels" / split).mkdir(parents=True, exist_ok=True)
        (root / f"labels/{split}/{seed}.txt").write_bytes(
            label_rows(found.boxes, 1 - found.classes, None, size)
        )
    (root / "data.yaml").write_text(
        "train: images/train\nval: images/val\nnames: [$dog$, 猫]\n", encoding="utf-8"
    )
    return root


@pytest.fixture
def run(weights, data, tmp_path):
    def run(progress=None, **flags):
        defaults = {"weights": str(weights), "data": str(data), "storage": str(tmp_path), "noplots": True}
        return validate(ValJob(**defaults | flags), progress or Progress())

    return run


def test_the_command_writes_plots_and_files_that_pycocotools_scores_alike(weights, data, tmp_path):
    result = run_json(
        "val",
        "--weights",
        weights,
        "--data",
        data,
        "--save-json",
        "--save-txt",
        "--max-det",
        90,
        cwd=tmp_path,
    )
    folder, metrics = Path(result["output_dir"]), result["metrics"]
    assert (metrics["images"], metrics["boxes"]) == (6, 24) and metrics["map50_95"] > 0.3
    truth = COCO(folder / "labels.json")
    evaluation = COCOeval(truth, truth.loadRes(str(folder / "predictions.json")), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(metrics["map50_95"], abs=1e-3)
    assert np.loadtxt(folder / "labels/0.txt").shape[1] == 5
    for name in ("PR_curve.png", "F1_curve.png", "confusion_matrix.png", "labels_and_predictions_1.jpg"):
        assert decode((folder / name).read_bytes()).std() > 10


def test_scores_do_not_depend_on_the_batch_size(run):
    single, batched = (run(batch_size=size)["metrics"] for size in (1, 32))
    for one, other in zip(single.pop("per_class"), batched.pop("per_class"), strict=True):
        assert one == pytest.approx(other, abs=1e-6)
    assert single == pytest.approx(batched, abs=1e-6)


def test_all_images_and_one_class(run):
    metrics = run(task="all", single_cls=True)["metrics"]
    assert (metrics["images"], metrics["boxes"], len(metrics["per_class"])) == (9, 36, 1) and metrics[
        "recall"
    ] > 0.5


def test_classes_that_the_model_lacks(run):
    lines, progress = [], Progress()
    progress.say = lines.append
    rows = run(progress, rename={"猫": "cat"})["metrics"]["per_class"]
    assert {row["name"]: row["map50"] > 0 for row in rows} == {"$dog$": True, "cat": False}
    assert any("score 0: cat" in line for line in lines)
    with pytest.raises(InputError, match=r"knows none.*--rename"):
        run(rename={"猫": "cat", "$dog$": "dog"})


def test_a_split_that_is_not_there(run):
    with pytest.raises(InputError, match=r"no test split.*train, val or all"):
        run(task="test")


def test_letter_case_matters_only_where_both_spellings_exist():
    assert matched_classes(["cat", "Dog", "dog", "cow"], ["dog", "CAT"]).tolist() == [1, -1, 0, -1]


def test_a_cache_of_shrunk_images_and_the_batch_observer(weights, data, tmp_path):
    version = prepare_dataset(SourceSettings(data=str(data)), locate(tmp_path), distributed=False).version
    split, detector, batches = version.split("val"), Detector.load(weights), []
    plain = score_images(detector, split, version.classes, range(6))
    cached = score_images(
        detector,
        split,
        version.classes,
        [5, 0, 3, 1],
        load=lambda index: resize_long_side(decode(split.encoded(index)), 64),
        on_batch=lambda *batch: batches.append(batch),
    )
    assert [each.boxes.tolist() for each in cached] == [plain[index].boxes.tolist() for index in (5, 0, 3, 1)]
    assert sum(len(labels) for _, labels, _ in batches) == 4
    for raw, labels, (height, width) in batches:
        assert raw[0].shape == (len(labels), 2, height // 8, width // 8, 7)
        assert all((each.boxes <= np.add([width, height] * 2, 1e-3)).all() for each in labels)


def test_val_starts_no_ray(weights, data, tmp_path):
    code = "import sys; from yolov5_dist.cli.main import dispatch\n"
    code += "dispatch(sys.argv[1:]); sys.exit('ray' in sys.modules)"
    arguments = ["val", "--weights", weights, "--data", data, "--noplots"]
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "runs/val/exp/metrics.json").read_bytes())["metrics"]["images"] == 6


def score_voc100(shared, storage, weights, **flags):
    source = {
        "data": str(shared / "data/voc100/images"),
        "annotations": str(shared / "data/voc100/gts/pascalvoc_format"),
        "rename": VOC_TO_COCO,
    }
    job = ValJob(weights=str(weights), storage=str(storage), task="all", noplots=True, **source, **flags)
    return validate(job)["metrics"]["map50_95"]


@pytest.mark.drill
def test_bfloat16_and_onnx_score_like_float32_on_real_photos(shared, tmp_path):
    weights = shared / "weights/yolov5n.pt"
    reference = score_voc100(shared, tmp_path, weights, half=False)
    assert reference > 0.45
    assert score_voc100(shared, tmp_path, weights) == pytest.approx(reference, abs=0.003)
    exported = export_onnx(weights, tmp_path / "dynamic.onnx", ExportSettings(dynamic=True))
    assert score_voc100(shared, tmp_path, exported) == pytest.approx(reference, abs=0.002)


@pytest.mark.drill
def test_a_static_export_scores_like_its_weights_on_real_photos(shared, tmp_path):
    weights = shared / "weights/yolov5n.pt"
    reference = score_voc100(shared, tmp_path, weights, half=False, square=True)
    exported = export_onnx(weights, tmp_path / "static.onnx")
    assert score_voc100(shared, tmp_path, exported) == pytest.approx(reference, abs=0.002)
