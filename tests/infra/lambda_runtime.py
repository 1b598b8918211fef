"""Runs a bundle under AWS's runtime interface client, against a Lambda runtime API on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from uuid import uuid4

import pytest

from hookwell.local.environment import build_isolated_environment

TIMEOUT_SECONDS = 120
CLIENT_MODULES = ("awslambdaric", "runtime_client", "simplejson", "snapshot_restore_py")
# The bundle comes first on the path, as /var/task precedes /var/runtime in Lambda.
BOOTSTRAP = """
import sys
sys.path[:0] = sys.argv[2:]
from awslambdaric.__main__ import main
main(sys.argv)
"""

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="bundles contain Linux libraries")


class RuntimeApiHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        assert self.path == "/2018-06-01/runtime/invocation/next"
        if (event := self.server.events.get()) is None:
            return
        headers = {
            "Lambda-Runtime-Aws-Request-Id": str(uuid4()),
            "Lambda-Runtime-Deadline-Ms": str(round((time.time() + TIMEOUT_SECONDS) * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:123456789012:function:test",
            "Content-Type": "application/json",
        }
        self.respond(200, json.dumps(event).encode(), headers)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.respond(202, b"", {})
        self.server.results.put((self.path, body))

    def respond(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class RunningFunction:
    def __init__(self, server, log_path):
        self._server, self._log_path = server, log_path

    def invoke(self, event):
        """Return the function's response. An initialization or invocation error fails the test."""
        self._server.events.put(event)
        path, body = self._server.results.get(timeout=TIMEOUT_SECONDS)
        assert path.endswith("/response"), f"{path}: {body}\n{self._log_path.read_text()}"
        return json.loads(body)

    def read_log(self):
        return self._log_path.read_text()

    def read_last_log_record(self):
        return json.loads(self.read_log().splitlines()[-1])


def link_runtime_client(directory):
    for module in CLIENT_MODULES:
        origin = Path(find_spec(module).origin)
        target = origin.parent if origin.name == "__init__.py" else origin
        (directory / target.name).symlink_to(target)


@contextmanager
def start_function(bundle, variables):
    """Start `bundle` with no module on its path but its own, the client's and the standard library's."""
    with (
        TemporaryDirectory() as directory,
        ThreadingHTTPServer(("127.0.0.1", 0), RuntimeApiHandler) as server,
    ):
        server.events, server.results = SimpleQueue(), SimpleQueue()
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        link_runtime_client(Path(directory))
        log_path = Path(directory, "function.log")
        environment = build_isolated_environment({}) | {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": "test",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "1024",
        }
        with log_path.open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-B", "-c", BOOTSTRAP, bundle.handler, bundle.path, directory],
                cwd=bundle.path,
                env=environment | variables,
                stdout=log,
                stderr=log,
            )
        Thread(target=lambda: server.results.put(("exit status", process.wait())), daemon=True).start()
        try:
            yield RunningFunction(server, log_path)
        finally:
            process.kill()
            process.wait()
            server.events.put(None)
            server.shutdown()
