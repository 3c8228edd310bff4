import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.commands import kill_tree
from tests.servers import free_port, mlflow_server


@pytest.fixture
def tracking(bucket, tmp_path, monkeypatch):
    """An MLflow server with its artifacts on S3. Gives its port."""
    port = free_port()
    with mlflow_server(tmp_path, port, f"{bucket}/mlflow"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        yield port


@pytest.fixture
def cluster(tracking, tmp_path, monkeypatch):
    """Three nodes with token auth. As root, they cannot see the folder `private`."""
    home, private, port = tmp_path / "node-home", tmp_path / "private", free_port()
    home.mkdir(), private.mkdir()
    # These keep Ray from asking cloud metadata addresses, and from reporting that its statistics are off.
    (home / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    settings = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{free_port()}",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "30",
        "RAY_worker_niceness": "0",
        # Short, since it holds sockets.
        "RAY_TMPDIR": (ray_folder := tempfile.mkdtemp()),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', private] * (
        os.geteuid() == 0
    )
    command = [*hiding, sys.executable, Path(__file__).with_name("cluster_host.py"), str(port)]
    host = psutil.Popen(
        command,
        cwd=home,
        env=os.environ | {"HOME": str(home)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )

    def order(text):
        print(text, file=host.stdin, flush=True)
        assert host.stdout.readline() == "done\n"

    try:
        address = host.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield SimpleNamespace(
            address=address,
            jobs=f"http://127.0.0.1:{port}",
            order=order,
            private=private,
            host=host,
            ray_folder=ray_folder,
        )
    finally:
        kill_tree(host)
        shutil.rmtree(ray_folder, ignore_errors=True)
