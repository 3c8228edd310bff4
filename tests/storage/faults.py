"""A proxy in front of the test S3 server that fails as real stores do."""

import http.client
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@contextmanager
def faulty_store(fault):
    """`fault(path)` gives a status to answer with, "cut" to break the body off, or None to pass it on."""
    upstream = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            outcome = fault(self.path)
            if isinstance(outcome, int):
                code = {403: "InvalidAccessKeyId", 503: "SlowDown"}[outcome]
                message = (
                    f"<Error><Code>{code}</Code><Message>{self.headers['Authorization']}</Message></Error>"
                )
                status, headers, body = outcome, [("Content-Length", len(message))], message.encode()
            else:
                connection = http.client.HTTPConnection(upstream)
                connection.request(self.command, self.path, headers=dict(self.headers))
                response = connection.getresponse()
                status, headers, body = response.status, response.getheaders(), response.read()
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if outcome == "cut" else body)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            yield
        finally:
            server.shutdown()
