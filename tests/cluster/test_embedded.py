import os
import re
import shutil
import subprocess

import pytest

from tests.commands import command_line, last_json

# MLflow's telemetry turns itself off under some of these, which would hide it.
SAFEGUARDS = ("CI", "PYTEST_CURRENT_TEST", "MLFLOW_DISABLE_TELEMETRY", "AWS_EC2_METADATA_DISABLED")


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_run_on_two_ranks_neither_listens_nor_calls_beyond_loopback(tmp_path, shapes, tiny_model):
    tracing = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-s",
        "0",
        "-e",
        "trace=connect,bind,sendto,sendmmsg",
        "-o",
        "calls",
    ]
    flags = [
        "--data",
        shapes,
        "--cfg",
        tiny_model,
        "--imgsz",
        64,
        "--epochs",
        1,
        "--ranks",
        2,
        "--min-map50",
        0,
    ]
    output = subprocess.check_output(
        [*tracing, *command_line("run", *flags, "--json")],
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if name not in SAFEGUARDS},
        encoding="utf-8",
    )
    assert (last_json(output)["status"], last_json(output)["model_name"]) == ("promoted", "фигуры 1")
    calls = [
        line for line in (tmp_path / "calls").read_text(encoding="utf-8").splitlines() if "AF_INET" in line
    ]
    assert any("bind(" in line for line in calls)
    assert [
        line for line in calls if "htons(53)" in line or not re.search(r'127\.0\.0\.1"|"::1"', line)
    ] == []
