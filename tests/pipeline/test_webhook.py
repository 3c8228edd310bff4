import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import yolov5_dist
from tests.servers import free_port
from yolov5_dist.errors import InputError
from yolov5_dist.progress import Progress


@pytest.fixture
def hook():
    """A URL, and the list of what has been posted to it."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret", received
        server.shutdown()


def test_it_hears_of_outcomes_and_of_failures(hook, demo, tmp_path):
    url, received = hook
    result = yolov5_dist.run("workflows/demo.yaml", data=demo.data, storage=demo.storage, webhook=url)
    with pytest.raises(InputError) as failure:
        yolov5_dist.run(data=tmp_path / "missing", storage=tmp_path, webhook=url)
    assert received[0] == result | {"text": "demo: unchanged."}
    assert (received[1]["status"], received[1]["error"]) == ("failed", str(failure.value))


def test_a_dead_one_changes_no_outcome_and_is_not_shown(demo):
    progress, lines = Progress(), []
    progress.say = lines.append
    url = f"http://127.0.0.1:{free_port()}/secret"
    result = yolov5_dist.run(
        "workflows/demo.yaml", data=demo.data, storage=demo.storage, webhook=url, progress=progress
    )
    assert result["status"] == "unchanged"
    assert "webhook could not be told" in lines[-1] and "secret" not in "".join(lines)
