import shutil

import numpy as np
import pyarrow.parquet
import pytest

import yolov5_dist
from tests.commands import ray_actors, started
from tests.servers import wait_until
from yolov5_dist.cluster.connection import session
from yolov5_dist.errors import InputError
from yolov5_dist.pipeline.predict import predict
from yolov5_dist.pipeline.predict_settings import PredictJob


def test_a_rerun_neither_duplicates_nor_loses_rows(demo, tmp_path):
    source, output = shutil.copytree(demo.data / "JPEGImages", tmp_path / "images"), tmp_path / "output"
    job = PredictJob(
        weights="models:/demo@champion", storage=str(demo.storage), source=str(source), output=str(output)
    )

    def rows():
        table = pyarrow.parquet.read_table(output).to_pylist()
        assert sorted(row["image"] for row in table) == sorted(map(str, source.iterdir()))
        return {row["image"]: row for row in table}

    with session():
        first = predict(job)
        assert (first["images"], first["predicted"], first["errors"]) == (200, 200, 1)
        assert [name for name, row in rows().items() if row["error"]] == [str(source / "shapes_0005.jpg")]
        assert predict(job)["predicted"] == 0

        next(output.glob("part-*")).unlink()
        (source / "shapes_0020.jpg").rename(source / "shapes_0020 é.JPG")
        assert 0 < predict(job)["predicted"] <= 200

    (expected,) = yolov5_dist.Detector.load(demo.result["best"])([source / "shapes_0020 é.JPG"])
    row = rows()[str(source / "shapes_0020 é.JPG")]
    assert row["names"] == expected.names != []
    assert np.allclose(row["boxes"], expected.boxes, atol=0.01)


@pytest.mark.drill
def test_a_killed_actor_is_replaced(demo, tmp_path):
    for copy in range(25):
        shutil.copytree(demo.data / "JPEGImages", tmp_path / f"images/{copy}")
    flags = ["--weights", demo.result["best"], "--source", "images", "--output", "output"]
    with started("predict", *flags, cwd=tmp_path) as job:
        wait_until(lambda: list(tmp_path.glob("output/part-*")), 120)
        ray_actors(job, "MapWorker")[0].kill()
        assert job.wait(300) == 0, job.output()
    images = pyarrow.parquet.read_table(tmp_path / "output")["image"].to_pylist()
    assert len(set(images)) == len(images) == 5000


def test_a_folder_with_other_files_is_not_taken_over(demo, tmp_path):
    (tmp_path / "notes.txt").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="holds other files"):
        predict(PredictJob(weights=demo.result["best"], source=str(demo.data), output=str(tmp_path)))
