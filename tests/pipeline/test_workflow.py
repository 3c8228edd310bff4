import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from yolov5_dist.errors import InputError
from yolov5_dist.pipeline.checks import check_settings
from yolov5_dist.pipeline.naming import MODEL_NAME, run_identity, source_name
from yolov5_dist.pipeline.shipping import pack
from yolov5_dist.pipeline.workflow import run_job
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.recipes import written_recipe

WORKFLOWS = Path(__file__).parents[2] / "workflows"


def job_from(folder, text, encoding="utf-8", **flags):
    (path := folder / "flow.yaml").write_bytes(text.encode(encoding))
    return run_job({"workflow": path} | flags)


@pytest.mark.parametrize("path", sorted(WORKFLOWS.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_shipped_workflows_are_valid(path, monkeypatch):
    for name in ("DATA", "VOC", "BUCKET", "MLFLOW_TRACKING_URI"):
        monkeypatch.setenv(name, "given")
    check_settings(run_job({"workflow": path} | ({"data": "drawn"} if path.stem == "demo" else {})))
    schema = jsonschema.Draft202012Validator(json.loads((WORKFLOWS / "schema.json").read_bytes()))
    schema.validate(yaml.safe_load(path.read_bytes()))
    assert not schema.is_valid({"epoch": 3}) and not schema.is_valid({"epochs": "many"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_mean_what_people_mean(tmp_path, encoding):
    text = (
        "data: фото\r\nranks: 1:4\r\nnames: [no, 1, 007]\r\nbatch-size: 8\r\nmargin: "
        "1e-2\r\ncos_lr: yes\r\nfreeze: 10\r\ncfg:\r\n"
    )
    job = job_from(tmp_path, text, encoding, epochs="3")
    assert (job.data, job.ranks, job.names) == (str(tmp_path / "фото"), "1:4", ("no", "1", "007"))
    assert (job.batch_size, job.margin, job.cos_lr, job.freeze, job.cfg, job.epochs) == (
        8,
        0.01,
        True,
        (10,),
        None,
        3,
    )


def test_a_pasted_no_break_space_is_a_space(tmp_path):
    assert job_from(tmp_path, "data: d\nepochs:\xa07").epochs == 7


def test_paths_resolve_against_the_file_and_names_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("BUCKET", "b")
    (tmp_path / "mine.yaml").touch()
    job = job_from(
        tmp_path, "data: s3://${BUCKET}/${ABSENT:-x}$$\nstorage: out\nhyp: mine.yaml\nweights: yolov5n.pt\n"
    )
    assert (job.data, job.storage) == ("s3://b/x$", str(tmp_path / "out"))
    assert (job.hyp, job.weights) == (str(tmp_path / "mine.yaml"), "yolov5n.pt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: d\nepoch: 3", "Unknown setting 'epoch'. Did you mean 'epochs'?"),
        ("data: d\nepochs: 0", "'epochs' is '0'"),
        ("data: d\nepochs: 3\nepochs: 4", "'epochs' is given twice"),
        ("data: d\nimg: 64\nimgsz: 96", "'imgsz' is given twice"),
        ("data: ${NOT_SET}", "${NOT_SET}, which is not set"),
        ("epochs: 3", "'data' is required"),
        ("data:d", "a space after each colon"),
        ("data: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("train: images/train\nnames: [a]", "--data"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=range(10),
)
def test_a_wrong_workflow_names_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        job_from(tmp_path, text)


def test_identity_follows_what_decides_the_result(tmp_path):
    def identity(name="model", dataset="0", **values):
        return run_identity(run_job({"data": "d", "weights": tmp_path / "a.pt"} | values), name, dataset)

    (tmp_path / "a.pt").write_bytes(b"one")
    shutil.copy(tmp_path / "a.pt", tmp_path / "b.pt")
    (tmp_path / "c.pt").write_bytes(b"two")
    same = [{"ranks": 2}, {"weights": tmp_path / "b.pt"}, {"workers": 1}, {"data": "moved"}, {"epochs": 100}]
    other = [
        {"name": "x"},
        {"dataset": "1"},
        {"epochs": 5},
        {"weights": tmp_path / "c.pt"},
        {"hyp": "scratch-low"},
    ]
    assert {identity(**values) for values in same} == {identity()}
    assert len({identity(**values) for values in [{}, *other]}) == 6


@given(
    st.text(min_size=1).filter(
        lambda text: "\0" not in text and not text.startswith("~") and "://" not in text
    )
)
def test_any_folder_gives_a_usable_model_name(folder):
    assert MODEL_NAME.fullmatch(source_name(f"s3://bucket/{folder}"))


def test_a_job_ships_its_files_but_neither_data_nor_the_webhook(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", "https://example.com/secret")
    for name in ("photos", "shipped"):
        (tmp_path / name).mkdir()
    (tmp_path / "mine.yaml").write_text("lr0: 0.5", encoding="utf-8")
    local = job_from(
        tmp_path, "data: photos\nstorage: s3://b/$$x\nhyp: mine.yaml\nnames: [no]\nwebhook: ${HOOK}"
    )
    pack({"workflow": tmp_path / "flow.yaml", "epochs": "2"}, tmp_path / "shipped")

    assert sorted(path.name for path in (tmp_path / "shipped").rglob("*.*")) == ["mine.yaml", "workflow.yaml"]
    assert "secret" not in (tmp_path / "shipped/workflow.yaml").read_text(encoding="utf-8")
    remote = run_job({"workflow": tmp_path / "shipped/workflow.yaml"})
    assert (remote.data, remote.storage, remote.names, remote.webhook) == (
        local.data,
        "s3://b/$x",
        ("no",),
        local.webhook,
    )
    assert (remote.epochs, written_recipe(remote.hyp).lr0) == (2, 0.5)


def test_presets_go_by_upstreams_names_too():
    assert written_recipe("hyp.scratch-low.yaml") == Hyperparameters()
    assert written_recipe("hyp.VOC.yaml").anchor_t == 3.3744
    assert written_recipe("scratch-high").copy_paste == 0.1
    with pytest.raises(InputError, match="Did you mean 'scratch-low'"):
        written_recipe("scratch-lo")


def test_a_path_is_relative_to_where_it_was_typed(tmp_path, monkeypatch):
    (flow := tmp_path / "flows/flow.yaml").parent.mkdir()
    flow.write_text(
        "data: ${DATA}/train\nstorage: ${UNSET:-runs}\nweights: from/${DATA}.pt\n", encoding="utf-8"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATA", "photos")
    job = run_job({"workflow": flow})
    assert [Path(text) for text in (job.data, job.storage, job.weights)] == [
        tmp_path / name for name in ("photos/train", "flows/runs", "flows/from/photos.pt")
    ]
