import json
import pickle

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolov5_dist.boxes import CROWD, DIFFICULT, OBJECT, Labels
from yolov5_dist.evaluation.coco_files import category_ids, image_ids
from yolov5_dist.evaluation.confusion import confused_pairs, confusion_matrix
from yolov5_dist.evaluation.matching import score_image
from yolov5_dist.evaluation.metrics import class_average_precisions, summarise

HEADLINES = ("map50_95", "map50", "map75", "map_small", "map_medium", "map_large")


def scored(labels, detections):
    """From rows of (x1, y1, x2, y2, class, kind) and of (x1, y1, x2, y2, class, score)."""
    labels, detections = (np.array(rows, np.float64).reshape(-1, 6) for rows in (labels, detections))
    truth = Labels(labels[:, :4], labels[:, 4].astype(np.int32), labels[:, 5].astype(np.uint8))
    return score_image(detections[:, :4], detections[:, 5], detections[:, 4].astype(np.int32), truth)


def from_coco(truth, results):
    categories = sorted(category["id"] for category in truth["categories"])

    def rows(records, image_id, last):
        return [
            [
                *r["bbox"][:2],
                *np.add(r["bbox"][:2], r["bbox"][2:]),
                categories.index(r["category_id"]),
                last(r),
            ]
            for r in records
            if r["image_id"] == image_id
        ]

    return [
        scored(
            rows(truth["annotations"], image_id, lambda record: CROWD * record["iscrowd"]),
            rows(results, image_id, lambda record: record["score"]),
        )
        for image_id in sorted(image["id"] for image in truth["images"])
    ], [str(category) for category in categories]


def assert_equal_to_pycocotools(truth, results):
    scores = summarise(*from_coco(truth, results))
    reference = COCO()
    reference.dataset = truth | {"info": {}}
    reference.createIndex()
    evaluation = COCOeval(reference, reference.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    ours = [-1 if (value := getattr(scores, name)) is None else value for name in HEADLINES]
    assert ours == pytest.approx(evaluation.stats[:6].tolist(), abs=1e-6)
    per_class = evaluation.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    assert [row.map50_95 for row in scores.per_class] == pytest.approx(per_class[per_class >= 0], abs=1e-6)
    return scores


def test_equal_to_pycocotools_on_real_detections(shared):
    truth = json.loads((shared / "data/voc100/gts/coco_format_v2/instances_v2.json").read_bytes())
    found = json.loads((shared / "data/voc100/dets/coco_format/coco_dets.json").read_bytes())
    # The two files number images and classes differently.
    images, categories = (
        {old["id"]: new["id"] for old in found[table] for new in truth[table] if old[key] == new[key]}
        for table, key in (("images", "file_name"), ("categories", "name"))
    )
    results = [
        {
            "image_id": images[row["image_id"]],
            "category_id": categories[row["category_id"]],
            "bbox": row["bbox"],
            "score": row["score"],
        }
        for row in found["annotations"]
    ]
    scores = assert_equal_to_pycocotools(truth, results)
    assert (scores.images, scores.boxes) == (100, 273) and scores.map50 > 0.5


def random_case(seed):
    """Coarse coordinates and scores make ties, and IoUs and areas that fall exactly on a threshold."""
    random = np.random.default_rng(seed)
    annotations, results = [], []

    def random_box():
        return np.concatenate([random.integers(0, 4, 2), random.integers(1, 9, 2)]) * 16

    for image in range(1, 13):
        for _ in range(random.choice([0, 1, 4, 10]) + (image == 1)):
            box, place = random_box(), {"image_id": image, "category_id": int(random.choice([1, 2, 3]))}
            crowd = int(random.random() < 0.15 and bool(annotations))
            area, number = int(box[2] * box[3]), len(annotations) + 1
            annotations.append(place | {"id": number, "bbox": box.tolist(), "area": area, "iscrowd": crowd})
            for _ in range(random.integers(0, 4) if place["category_id"] != 3 else 0):
                results.append(place | {"bbox": (box + 4 * random.integers(-1, 2, 4)).tolist()})
        for _ in range(random.choice([0, 6]) + (image == 2)):
            category = int(random.choice([1, 2, 4]))
            results.append({"image_id": image, "category_id": category, "bbox": random_box().tolist()})
    truth = {
        "images": [{"id": image} for image in range(1, 13)],
        "categories": [{"id": category} for category in range(1, 6)],
        "annotations": annotations,
    }
    return truth, [result | {"score": random.integers(1, 11) / 10} for result in results]


@pytest.mark.parametrize("seed", range(40))
def test_equal_to_pycocotools_with_crowds_ties_empty_images_and_absent_classes(seed):
    assert_equal_to_pycocotools(*random_case(seed))


@pytest.mark.parametrize("seed", range(5))
def test_weighting_images_equals_repeating_them(seed):
    truth, results = random_case(seed)
    random = np.random.default_rng(seed)
    images, names = from_coco(truth, [result | {"score": random.random()} for result in results])
    weights = np.vstack([random.multinomial(12, [1 / 12] * 12, 6), np.eye(12, dtype=int)])
    for counts, row in zip(weights, class_average_precisions(images, len(names), weights), strict=True):
        repeated = summarise([images[index] for index in np.repeat(range(12), counts)], names)
        expected = {each.name: each.map50_95 for each in repeated.per_class}
        assert row.tolist() == pytest.approx([expected.get(name, np.nan) for name in names], nan_ok=True)


def test_a_difficult_box_is_neither_a_miss_nor_a_false_alarm():
    labels = [[0, 0, 50, 50, 0, OBJECT], [100, 0, 200, 100, 0, DIFFICULT], [300, 0, 400, 99, 0, DIFFICULT]]
    on_difficult = [[100, 0, 200, 100, 0, 0.9], [100, 0, 200, 99, 0, 0.8]]
    scores = summarise([scored(labels, [*on_difficult, [0, 0, 50, 50, 0, 0.5]])], ["a"])
    assert (scores.map50_95, scores.precision, scores.recall, scores.boxes) == (1, 1, 1, 1)
    # Unlike a crowd, it does not excuse a small box inside it.
    assert summarise([scored(labels, [[100, 0, 110, 9, 0, 0.9], [0, 0, 50, 50, 0, 0.5]])], ["a"]).map50 == 0.5


def test_a_dense_scene_is_not_capped():
    boxes = [[20 * step, 0, 20 * step + 10, 10, 0] for step in range(500)]
    image = scored([[*box, OBJECT] for box in boxes], [[*box, 0.9] for box in boxes])
    assert summarise([pickle.loads(pickle.dumps(image))], ["cell"]).map50_95 == pytest.approx(1)


def test_precision_and_recall_are_at_the_best_f1():
    labels = [[20 * step, 0, 20 * step + 10, 10, 0, OBJECT] for step in range(100)]
    hits = [[*label[:5], 0.9 - step / 200] for step, label in enumerate(labels[:80])]
    alarms = [[0, 50, 9, 60, 0, 0.5 - step / 200] for step in range(80)]
    scores = summarise([scored(labels, [*hits, *alarms])], ["a"])
    assert (scores.confidence, scores.precision, scores.recall) == pytest.approx((0.5, 1, 0.8), abs=0.03)


@pytest.mark.parametrize("images", [[], [scored([], [])], [scored([[0, 0, 9, 9, 1, OBJECT]], [])]])
def test_nothing_to_score_gives_zeros_and_valid_json(images):
    assert json.loads(json.dumps(summarise(images, ["a", "b"]).as_dict(), allow_nan=False))["map50"] == 0


def test_confusion_counts_false_alarms_in_images_without_a_match():
    images = [
        scored(
            [
                [0, 0, 9, 9, 0, OBJECT],
                [20, 0, 29, 9, 0, OBJECT],
                [40, 0, 49, 9, 1, OBJECT],
                [60, 0, 99, 39, 1, CROWD],
            ],
            [[0, 0, 9, 9, 0, 0.9], [20, 0, 29, 9, 1, 0.9], [40, 0, 49, 9, 1, 0.2], [60, 0, 69, 9, 1, 0.9]],
        ),
        scored([], [[0, 0, 9, 9, 0, 0.9]]),
    ]
    assert confusion_matrix(confused_pairs(images), np.arange(2), 2).tolist() == [
        [1, 0, 1],
        [1, 0, 0],
        [0, 1, 0],
    ]


def test_coco_ids():
    assert image_ids(["val/000139.jpg", "val/7.png"]) == [139, 7]
    assert image_ids(["1.jpg", "a.jpg"]) == ["1", "a"]
    assert image_ids(["x/1.jpg", "y/1.jpg"]) == ["x/1.jpg", "y/1.jpg"]
    assert category_ids([str(number) for number in range(80)])[-1] == 79
