"""Each mistake gives exit status 2 and one line."""

import signal
import subprocess
import sys

import psutil
import pytest

from tests.commands import column, epochs_done, run_command, run_json, started
from tests.servers import free_port, wait_until


def refusal(folder, *arguments, environment=None):
    finished = run_command(*arguments, "--json", cwd=folder, environment=environment)
    assert (finished.returncode, finished.stdout) == (2, ""), finished.stderr
    (message,) = finished.stderr.splitlines()
    return message


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--data", "absent"], "absent"),
        (["--data", "empty"], "no images"),
        (["--epoch", "3"], "Did you mean '--epochs'?"),
        (["--epochs", "many"], "'epochs' is 'many'"),
        (["--ranks", "4096", "--batch-size", "8192", "--device", "cpu"], "needs 4096 CPUs"),
        (["--ranks", "2", "--batch-size", "1"], "cannot be shared"),
        (["--weights", "absent.pt"], "absent.pt do not exist"),
        (["--cfg", "yolov5z"], "no shipped model"),
        (["--evolve"], "--evolve is not supported"),
        (["--storage", "s3://bucket"], "MLFLOW_TRACKING_URI"),
        (["--model-name", "a/b"], "cannot be a model's name"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_input(tmp_path, shapes, flags, cause):
    (tmp_path / "empty").mkdir()
    assert cause in refusal(tmp_path, "run", "--data", shapes, *flags)
    assert not (tmp_path / "runs/datasets").exists()


def test_an_absent_cluster_or_tracking_server(tmp_path, shapes):
    address = f"127.0.0.1:{free_port()}"
    assert "No Ray cluster answers" in refusal(
        tmp_path, "run", "--data", shapes, environment={"RAY_ADDRESS": address}
    )
    assert "No Ray cluster answers" in refusal(
        tmp_path, "submit", "--data", shapes, "--storage", "s", "--address", address
    )
    message = refusal(
        tmp_path, "run", "--data", shapes, environment={"MLFLOW_TRACKING_URI": f"http://me:hunter2@{address}"}
    )
    assert "MLFLOW_TRACKING_URI" in message and "hunter2" not in message


def test_a_job_takes_no_secrets_and_no_storage_that_would_vanish(tmp_path):
    assert "looks like a secret" in refusal(
        tmp_path, "submit", "--data", "d", "--env", "AWS_SECRET_ACCESS_KEY=x"
    )
    assert "needs `storage`" in refusal(tmp_path, "submit", "--data", "d")


def test_help_imports_nothing_heavy():
    program = (
        "import importlib, sys; from yolov5_dist.cli.main import COMMANDS;"
        "[importlib.import_module(f'yolov5_dist.cli.{name}') for name in COMMANDS];"
        "print({'numpy', 'torch', 'ray', 'mlflow', 'pydantic', 'boto3'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_the_loop_imports_neither_ray_nor_mlflow_nor_pydantic():
    program = "import sys, yolov5_dist.training.loop; print({'ray', 'mlflow', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_ctrl_c_leaves_no_process_and_a_run_that_resumes(tmp_path, shapes, tiny_model):
    theirs = tmp_path / "train/exp/results.csv"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("an upstream run", encoding="utf-8")
    flags = ["--storage", tmp_path]
    training = ["--data", shapes, "--cfg", tiny_model, "--imgsz", 64, "--epochs", 30, "--noplots"]
    with started("train", *flags, "--ranks", 2, *training) as job:
        wait_until(lambda: epochs_done(tmp_path / "train/exp2") or job.poll() is not None)
        children = job.children(recursive=True)
        for process in (job, *children):
            process.send_signal(signal.SIGINT)
        assert job.wait(60) == 1
        assert job.output().endswith("Interrupted.\n") and "Traceback" not in job.output()
        assert children and not [
            each for each in psutil.wait_procs(children, 10)[1] if each.status() != "zombie"
        ]

    assert "cannot change that" in refusal(tmp_path, "train", *flags, "--resume", "--epochs", 99)
    assert column(run_json("train", *flags, "--resume"), "speed/ranks") == [2] * 30
    assert theirs.read_text(encoding="utf-8") == "an upstream run"


def test_doctor_gives_a_remedy_for_what_fails(tmp_path, shapes):
    finished = run_command("doctor", "--data", tmp_path / "absent", "--storage", tmp_path)
    (failed,) = [line for line in finished.stdout.splitlines() if "FAILED" in line]
    assert finished.returncode == 2 and "Check --data" in failed
    assert "training would use 1 " in finished.stdout


def test_doctor_does_not_call_ok_what_it_did_not_check(tmp_path):
    rows = run_json("doctor", "--storage", tmp_path)["checks"]
    assert [row["check"] for row in rows if row["skipped"]] == ["source"]


def test_a_switch_before_the_workflow_does_not_swallow_it(tmp_path, shapes):
    result = run_json(
        "run", "--dry-run", "workflows/demo.yaml", "--data", shapes, "--storage", tmp_path / "runs"
    )
    assert (result["action"], result["model_name"]) == ("train", "demo")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--save_txt"], "Unknown flag '--save_txt'. Did you mean '--save-txt'?"),
        (["--view-img"], "Unknown flag '--view-img'. See"),
        (["--imgsz", 384, 640], "'640' is one value too many"),
        (["--weights", "best.pt2"], "is for torch.export.load"),
    ],
)
def test_what_detect_cannot_take_is_named(tmp_path, flags, message):
    (tmp_path / "best.pt2").write_bytes(b"PK\x03\x04")
    (tmp_path / "photo.jpg").touch()
    finished = run_command("detect", "--source", "photo.jpg", *flags, cwd=tmp_path)
    assert finished.returncode == 2 and message in finished.stderr
