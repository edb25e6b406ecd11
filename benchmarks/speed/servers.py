"""Start a server as a child process, and watch what it uses."""

import shlex
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

PYTHON = shlex.quote(sys.executable)


class Server:
    def __init__(self, name, process, port, start_seconds):
        self.name, self.url, self.start_seconds = name, f"http://127.0.0.1:{port}", start_seconds
        self._process = psutil.Process(process.pid)

    def _family(self):
        return [self._process, *self._process.children(recursive=True)]

    def cpu(self):
        return sum(sum(member.cpu_times()[:4]) for member in self._family())

    def megabytes(self):
        return sum(member.memory_info().rss for member in self._family()) / 1e6

    def peak_megabytes(self):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def running(name, command, folder, **values):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [word.format(port=port, **values) for word in shlex.split(command)]
    log = folder / f"{name}.log"
    with log.open("w") as output:
        started = time.monotonic()
        process = subprocess.Popen(words, stdout=output, stderr=output, cwd=folder)
    try:
        while not answers(port):
            if process.poll() is not None:
                sys.exit(f"{name} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.01)
        yield Server(name, process, port, time.monotonic() - started)
    finally:
        process.terminate()
        process.wait()


def answers(port):
    try:
        with socket.create_connection(("127.0.0.1", port)) as probe:
            probe.sendall(b"GET /v1/models HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
            return probe.recv(4) == b"HTTP"
    except ConnectionError:
        return False


@contextmanager
def backend_and_folder():
    script = Path(__file__).resolve().with_name("backend.py")
    with (
        tempfile.TemporaryDirectory() as folder,
        running("backend", f"{PYTHON} {{script}} {{port}}", Path(folder), script=script) as backend,
    ):
        yield backend, Path(folder)
