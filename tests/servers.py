"""Real servers on loopback, started and stopped by the tests."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager, suppress

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, environment=None):
    process = subprocess.Popen(
        list(map(str, command)),
        env=os.environ | (environment or {}),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, f"{command} ended at once"
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def s3_environment():
    """The variables that lead a client to an S3 server."""
    port = free_port()
    with serving([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port):
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": f"AKIA{uuid.uuid4().hex[:16].upper()}",
            "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
            "AWS_DEFAULT_REGION": "us-east-1",
        }


@pytest.fixture
def bucket(s3_environment, monkeypatch):
    """The address of a new, empty bucket, with this process's environment set to reach it."""
    import boto3

    for name, value in s3_environment.items():
        monkeypatch.setenv(name, value)
    name = uuid.uuid4().hex
    boto3.Session().client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


def mlflow_server(folder, port, artifacts=None, environment=None):
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--workers",
        1,
    ]
    command += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    command += ["--artifacts-destination", artifacts or folder / "artifacts"]
    return serving(command, port, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | (environment or {}))


@contextmanager
def breakable_link(port):
    """A TCP relay to a loopback port. Yields its own port, and an event that cuts it while it is set."""
    cut, links = threading.Event(), []

    def pump(source, sink):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and not cut.is_set():
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def accept(listener):
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                links.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        try:
            yield listener.getsockname()[1], cut
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            for link in links:
                link.close()
