import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

FETCH = """
import sys
from vouchgate.embedded import fetch
from vouchgate.errors import SetupError
{prelude}
try:
    print(fetch(sys.argv[1]).path)
except SetupError as error:
    sys.exit(f"SetupError: {{error}}")
except KeyboardInterrupt:
    sys.exit(130)
"""


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(f"{self.command} {self.path}")
        path = self.path.partition("?")[0]
        if hub.refusal:
            return self.reply(b"", *hub.refusal)
        if path == "/api/models/acme/chat":
            siblings = [{"rfilename": name} for name in hub.files]
            info = {"id": "acme/chat", "sha": hub.commit, "siblings": siblings}
            return self.reply(json.dumps(info).encode())
        name = path.removeprefix(f"/acme/chat/resolve/{hub.commit}/")
        if name not in hub.files:
            return self.reply(b"", 404, "RepoNotFound")
        return self.reply(hub.files[name], stall=hub.stall)

    def do_HEAD(self):
        self.do_GET()

    def reply(self, body, status=200, code="", *, stall=False):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", self.server.commit)
        self.send_header("X-Error-Code", code)
        self.end_headers()
        if self.command == "HEAD":
            return
        with suppress(ConnectionError):
            self.wfile.write(body[:2])
            if stall:
                self.server.stalled.set()
                self.server.resume.wait()
            self.wfile.write(body[2:])

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    """A hub with one repository, acme/chat.

    Its clients are processes, since huggingface_hub reads its settings once, on import.
    """

    commit = "c" * 40

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.home = home
        self.files = {}
        self.requests = []
        self.refusal = None
        self.stall = False
        self.stalled = threading.Event()
        self.resume = threading.Event()

    def start_fetch(self, name="acme/chat", prelude="", **variables):
        return subprocess.Popen(
            [sys.executable, "-c", FETCH.format(prelude=prelude), name],
            env={
                **{key: value for key, value in os.environ.items() if not key.startswith("HF_")},
                "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
                "HF_HOME": str(self.home / "hf"),
                "HF_HUB_DISABLE_TELEMETRY": "1",
                "VOUCHGATE_CACHE_DIR": str(self.home / "cache"),
                "no_proxy": "127.0.0.1",
                **variables,
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def fetch(self, *args, **kwargs):
        """The model's path, or an empty string, and whatever went to stderr."""
        path, errors = self.start_fetch(*args, **kwargs).communicate(timeout=60)
        assert "Traceback" not in errors
        return path.strip(), errors

    def litter(self):
        return [*self.home.rglob("*.partial"), *self.home.rglob("*.incomplete")]

    def stop(self):
        self.resume.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def hub(tmp_path):
    server = Hub(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stop()
