"""Measure what requests of tiny JSON values cost a worker. Linux only.

python benchmarks/speed/memory.py [CASE ...]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import loads
from servers import PYTHON, backend_and_folder, running


def tiny_values(count):
    return b'{"role":"user","content":"@","extra":[%s{}]}' % (b"{}," * count)


CASES = {  # how many requests, and the messages of each
    "3.9MB": (6, tiny_values(1_300_000)),
    "30MB": (1, tiny_values(10_000_000)),
    "most-values": (6, tiny_values(999_000)),
    "most-messages": (1, b",".join([b'{"role":"user","content":"@"}'] * 199_000)),
    "kept": (20, tiny_values(100_000)),
    "commas": (1, b'{"role":"user","content":"%s"}' % (b"{}," * 10_000_000)),
}


def status_of(url, body=None):
    try:
        with urlopen(Request(url, body, {"content-type": "application/json"})) as reply:
            return reply.status
    except HTTPError as error:
        return error.code


def measure(gateway, times, messages):
    cpu, longest_wait = gateway.cpu(), 0
    with ThreadPoolExecutor(1) as client:
        for number in range(times):
            body = b'{"model":"answers","messages":[%s]}' % messages.replace(b"@", b"%d" % number)
            # Each differs all through, or they would share one place in the cache.
            body = body.replace(b"{}," * 500, b"[]," * number + b"{}," * (500 - number))
            sent = client.submit(status_of, f"{gateway.url}/v1/chat/completions", body)
            while not sent.done():
                started = time.monotonic()
                status_of(f"{gateway.url}/health")
                longest_wait = max(longest_wait, time.monotonic() - started)
                time.sleep(0.02)
    time.sleep(1)
    memory = f"{gateway.megabytes():.0f} | {gateway.peak_megabytes():.0f}"
    return f"{sent.result()} | {memory} | {(gateway.cpu() - cpu) / times:.2f} | {longest_wait:.2f}"


if __name__ == "__main__":
    print("| Case | Status | MB at rest | Peak MB | CPU s each | Longest /health, s |")
    with backend_and_folder() as (backend, folder):
        (folder / "gate.toml").write_text(loads.gated_config(backend.url))
        command = f"{PYTHON} -m vouchgate serve --config gate.toml --data-dir . --port {{port}}"
        for name in sys.argv[1:] or CASES:
            with running("vouchgate", command, folder) as gateway:
                print(f"| {name} | {measure(gateway, *CASES[name])} |", flush=True)
