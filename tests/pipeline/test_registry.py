"""Later runs against a copy of the demo's champion, on one embedded cluster."""

import json
import shutil
from pathlib import Path

import pytest

import yolov5_dist
from tests.commands import run_json
from yolov5_dist.cluster.connection import session
from yolov5_dist.datasets.demo import draw_dataset
from yolov5_dist.datasets.settings import SourceSettings
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.errors import InputError
from yolov5_dist.images import decode
from yolov5_dist.pipeline.champion import crown, promote, rollback
from yolov5_dist.pipeline.lease import try_lease
from yolov5_dist.pipeline.prepare import prepare_dataset
from yolov5_dist.pipeline.prune import prune
from yolov5_dist.pipeline.registry_settings import PromoteJob, PruneJob, RollbackJob
from yolov5_dist.storage import locate
from yolov5_dist.tracking.registry import Registry
from yolov5_dist.tracking.server import connect


def other_version(storage, source, seed=1):
    draw_dataset(source, seed=seed)
    return prepare_dataset(SourceSettings(data=str(source)), locate(storage), distributed=False).version


@pytest.fixture(scope="module")
def story(demo, tmp_path_factory):
    """A weak first champion, a strong model that replaces it after a crash, then a weak one that does not."""
    storage = tmp_path_factory.mktemp("story")
    shutil.copytree(demo.storage / "datasets", storage / "datasets")
    common = {
        "data": demo.data,
        "storage": storage,
        "model_name": "shapes",
        "imgsz": 128,
        "epochs": 1,
        "noplots": True,
    }
    gentle = storage / "gentle.yaml"
    gentle.write_text("lr0: 1e-5\nwarmup_bias_lr: 0\nfixed_layers: 24\n", encoding="utf-8")
    strong = common | {
        "weights": "models:/absent@champion",
        "initial_weights": demo.result["best"],
        "hyp": gentle,
    }

    def crash(*_):
        raise KeyboardInterrupt

    with session():
        results = {"first": yolov5_dist.run(cfg="yolov5n", min_map50=0, **common)}
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Registry, "crown", crash)
            yolov5_dist.run(job_id="night", **strong)
        results["dry"] = yolov5_dist.run(dry_run=True, **strong)
        (pin,) = storage.glob("models/shapes/jobs/*")
        pinned = pin.read_bytes()
        pin.write_bytes(str(other_version(storage, tmp_path_factory.mktemp("other")).location).encode())
        results["dry_pinned"] = yolov5_dist.run(dry_run=True, job_id="night", **strong)
        pin.write_bytes(pinned)
        results["pins"] = list(storage.glob("models/shapes/jobs/*"))
        results["strong"] = yolov5_dist.run(job_id="night", **strong)
        results["weak"] = yolov5_dist.run(cfg="yolov5n", min_map50=0, seed=1, **common)
    return results | {
        "storage": storage,
        "settings": strong,
        "registry": Registry(connect(locate(storage)), "shapes"),
    }


def test_a_first_model_needs_only_the_floors(story):
    assert (story["first"]["status"], story["first"]["verdict"]["champion"]) == ("promoted", None)


def test_a_crash_before_the_alias_moves_leaves_one_version_and_the_right_alias(story):
    assert story["dry"]["action"] == "gate"
    assert (story["strong"]["status"], story["strong"]["model_version"]) == ("promoted", "2")
    assert story["strong"]["verdict"]["gain"] > 0.3
    assert story["registry"].latest().number == "3"


def test_a_one_epoch_model_does_not_replace_a_trained_champion(story):
    verdict = story["weak"]["verdict"]
    assert story["weak"]["status"] == "rejected" and verdict["interval"][1] < 0
    assert story["registry"].aliased().number == "2"
    assert json.loads(story["registry"].version("3").tags["verdict"]) == verdict
    report = Path(verdict["report"]).read_text(encoding="utf-8")
    assert "did not pass" in report and "got worse most" in report


def test_a_version_carries_its_lineage_and_a_card(story):
    version = story["registry"].version("2")
    folder = story["registry"].download(version)
    assert (version.tags["parent"], version.tags["package_version"]) == (
        "best.safetensors",
        yolov5_dist.__version__,
    )
    assert "| triangle |" in (folder / "README.md").read_text(encoding="utf-8")
    assert not [path for path in folder.rglob("*") if path.suffix in (".pkl", ".pt", ".pth")]


def test_a_second_run_of_a_model_is_busy(story):
    with try_lease(locate(story["storage"]) / "models/shapes/.lease") as lease:
        assert lease
        assert yolov5_dist.run(**story["settings"])["status"] == "busy"


def test_rollback_and_promote_move_the_alias_and_leave_a_record(story):
    registry, place = story["registry"], ["--storage", story["storage"], "--model-name", "shapes"]
    assert run_json("rollback", *place, "--reason", "misses stars")["model_version"] == "1"
    assert registry.aliased().number == "1"
    assert any(
        "misses stars" in value
        for name, value in registry.version("2").tags.items()
        if name.startswith("history.")
    )
    assert yolov5_dist.run(**story["settings"])["status"] == "unchanged"
    assert registry.aliased().number == "1"
    with pytest.raises(InputError, match="No earlier champion"):
        rollback(RollbackJob(storage=str(story["storage"]), model_name="shapes"))
    with pytest.raises(InputError, match="no version 9"):
        promote(PromoteJob(storage=str(story["storage"]), model_name="shapes", version=9))
    assert run_json("promote", *place, "--version", 2)["previous"] == "1"
    assert registry.aliased().number == "2"


def test_rollbacks_walk_back_through_the_champions(story):
    registry = Registry(story["registry"].server, "other")
    versions = [registry.register("s3://nowhere/model", None, {}, "") for _ in range(3)]
    for version in versions:
        crown(registry, version, registry.aliased(), "gate")
    job = RollbackJob(storage=str(story["storage"]), model_name="other")
    assert [rollback(job)["model_version"] for _ in range(2)] == ["2", "1"]


def test_a_job_pins_its_dataset_only_until_it_ends_well(story):
    assert [pin.exists() for pin in story["pins"]] == [False]


def test_a_dry_run_of_a_retry_goes_by_the_pinned_dataset(story):
    assert story["dry_pinned"]["dataset_version"] != story["dry"]["dataset_version"]
    assert story["dry_pinned"]["action"] == "train"


def test_prune_spares_the_images_of_a_live_run_in_another_project(tmp_path, monkeypatch):
    storage, source, kept = tmp_path / "runs", tmp_path / "data", []
    used, newest = (other_version(storage, source, seed) for seed in (1, 2))
    job = PruneJob(storage=str(storage), keep=1)
    monkeypatch.setattr(
        "yolov5_dist.pipeline.train.carry_out", lambda *_: kept.extend(prune(job)["kept_versions"])
    )
    yolov5_dist.train(data=used.id, storage=storage, project=tmp_path / "mine", cfg="yolov5n")
    assert set(kept) == {used.id, newest.id}
    (storage / f"readers/{used.id}-0dead0.lease").touch()
    (storage / "readers/.DS_Store").touch()
    assert prune(job)["kept_versions"] == [newest.id]


def test_prune_frees_old_versions_and_what_it_keeps_still_opens(demo, tmp_path):
    storage = shutil.copytree(demo.storage, tmp_path / "runs")
    source = shutil.copytree(demo.data, tmp_path / "data")
    versions = [other_version(storage, source, seed) for seed in (1, 2)]

    result = prune(PruneJob(storage=str(storage), keep=1, yes=True))
    assert set(result["kept_versions"]) == {demo.result["dataset_version"], versions[1].id}
    assert not list(storage.glob("models/demo/*/resume/*")) and list(
        storage.glob("models/demo/*/weights/best*")
    )
    for kept in result["kept_versions"]:
        split = DatasetVersion.open(locate(storage) / f"datasets/versions/{kept}").split("train")
        assert all(decode(split.encoded(index)).size for index in range(len(split)))
    with pytest.raises(InputError, match="again"):
        versions[0].split("train")

    (storage / "mlflow.db").unlink()
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI"):
        prune(PruneJob(storage=str(storage), yes=True))
