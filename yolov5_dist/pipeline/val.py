"""`val`: a model's scores on a split, with plots and pictures."""

import json
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from yolov5_dist.boxes import OBJECT, Labels
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.datasets.split import Split
from yolov5_dist.datasets.version import SPLITS, DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.evaluation.coco_files import coco_labels, coco_results, image_ids
from yolov5_dist.evaluation.matching import ImageScore
from yolov5_dist.evaluation.metrics import summarise
from yolov5_dist.evaluation.scoring import matched_classes, most_boxes, score_images
from yolov5_dist.inference.media import file_name
from yolov5_dist.inference.results import label_rows
from yolov5_dist.pipeline.loading import open_detector
from yolov5_dist.pipeline.outputs import output_folder
from yolov5_dist.pipeline.prepare import prepare_dataset
from yolov5_dist.pipeline.val_settings import ValJob
from yolov5_dist.progress import SILENT, Progress
from yolov5_dist.settings import narrow
from yolov5_dist.storage import locate
from yolov5_dist.threads import mapped_ahead
from yolov5_dist.training.data import class_names

LISTED_NAMES = 8


def validate(job: ValJob, progress: Progress = SILENT) -> dict[str, Any]:
    detector = open_detector(job, progress)
    source, storage = narrow(job, SourceSettings), locate(job.storage)
    version = prepare_dataset(source, storage, progress, distributed=False, for_training=False).version
    split, names = chosen_split(version, job.task, progress), version.classes
    if job.single_cls:
        split, names = split.as_one_class(), class_names(version, single_class=True)
        detector.names = names * len(detector.names)
    check_classes(detector.names, names, split.all_labels, progress)
    if job.max_det and job.max_det < most_boxes(split):
        progress.say(f"An image has {most_boxes(split)} boxes, so --max-det {job.max_det} lowers recall.")

    folder = output_folder(job, "val")
    images = score_images(detector, split, names, range(len(split)), job, progress=progress)
    metrics = summarise(images, names).as_dict()
    result = {"metrics": metrics, "task": job.task, "dataset_version": version.id, "output_dir": str(folder)}
    (folder / "metrics.json").write_bytes(json.dumps(result, indent=1).encode())
    for _ in mapped_ahead(
        lambda file: (folder / file[0]).write_bytes(file[1]), files(job, images, split, names), 8
    ):
        pass
    return result


def chosen_split(version: DatasetVersion, task: str, progress: Progress) -> Split:
    sizes = {
        name: version.splits[name]["images"] for name in SPLITS if version.splits.get(name, {}).get("images")
    }
    if task == "all":
        return joined([version.split(name) for name in sizes])
    if task not in sizes:
        raise InputError(f"{version.source} has no {task} split. Give --task {', '.join(sizes)} or all.")
    total = sum(sizes.values())
    if sizes[task] < total:
        progress.say(f"Scoring {sizes[task]:,} of {total:,} images, the {task} split. --task all scores all.")
    return version.split(task)


def joined(splits: Sequence[Split]) -> Split:
    first_shards = np.cumsum([0, *(len(split.shards) for split in splits[:-1])])
    return Split(
        sources=[source for split in splits for source in split.sources],
        hashes=[digest for split in splits for digest in split.hashes],
        sizes=np.concatenate([split.sizes for split in splits]),
        all_labels=Labels.joined([split.all_labels for split in splits]),
        label_offsets=np.concatenate([[0], *(np.diff(split.label_offsets) for split in splits)]).cumsum(),
        shards=[shard for split in splits for shard in split.shards],
        places=np.concatenate(
            [np.add(split.places, (first, 0, 0)) for split, first in zip(splits, first_shards, strict=True)]
        ),
    )


def check_classes(model_names: list[str], names: list[str], labels: Labels, progress: Progress) -> None:
    labelled = np.unique(labels.classes[labels.kinds == OBJECT])
    if not len(labelled):
        raise InputError("This split has no labelled objects to score against. Give another --task.")
    unknown = [names[number] for number in np.setdiff1d(labelled, matched_classes(model_names, names))]
    remedy = "If the model has them under other names, give --rename OLD=NEW"
    if len(unknown) == len(labelled):
        raise InputError(
            f"The model knows none of the dataset's classes ({listed(unknown)}); "
            f"it has {listed(model_names)}. {remedy}; to score boxes whatever their class, give --single-cls."
        )
    if unknown:
        progress.say(f"The model lacks these classes, so they score 0: {listed(unknown)}. {remedy}.")


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED_NAMES:,} more" if len(names) > LISTED_NAMES else ""
    return ", ".join(names[:LISTED_NAMES]) + more


def files(
    job: ValJob, images: list[ImageScore], split: Split, names: list[str]
) -> Iterator[tuple[str, bytes]]:
    if job.save_json:
        yield "predictions.json", json.dumps(coco_results(images, split, names)).encode()
        yield "labels.json", json.dumps(coco_labels(split, names)).encode()
    if job.save_txt or job.save_conf:
        # Where stems repeat, the ids are whole paths.
        for source, id_, image, size in zip(
            split.sources, image_ids(split.sources), images, split.sizes, strict=True
        ):
            rows = label_rows(
                image.boxes, image.classes, image.scores if job.save_conf else None, tuple(size)
            )
            stem = file_name(source if id_ == source else PurePosixPath(source).stem)
            yield f"labels/{stem}.txt", rows
    if not job.noplots:
        from yolov5_dist.reports.drawing_samples import sample_sheets
        from yolov5_dist.reports.evaluation_plots import evaluation_plots

        yield from sample_sheets(images, split, names).items()
        yield from evaluation_plots(images, names).items()
