"""Measure what ten times the input costs, and how long a big request holds up the others.

    python benchmarks/speed/scaling.py

The gate runs in this process, so that its CPU time and its peak allocation can be read exactly.
It remembers no history, so each is decoded whole.
"""

import asyncio
import itertools
import time
import tracemalloc

import loads
from servers import backend_and_folder

from vouchgate.config import parse_config
from vouchgate.gate.gate import Gate
from vouchgate.offload import offload, request_bytes
from vouchgate.trace.incoming import Incoming
from vouchgate.wire import CHAT, MESSAGES
from vouchgate.wire.documents import open_envelope

RUNS = 5
ROUTES = {"a served step": "steps", "a verified answer": "answers", "a new digest": "refuses"}
HOSTILE_BYTES = 100_000
HOSTILE = (
    *("a", " ", "\n", "@", "a@", "a.", "@a.", "a@b-", "://", "://a:", "key\n", "token=", "token "),
    *("token='", "secret=a(", "Bearer ", "sk-", "eyJ", "eyJaaaaaaaa", "\\n", "\\", "1", "1 a, "),
    *("-----BEGIN PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----\n1:", "\x1b[", "\r", "é"),
    *("<", "< ", "<system-reminder>", "</system-reminder>", "<skill>a</skill>", "<skill ", "["),
    *('  File "a"\n', "Traceback (most recent call last):\n", "Error: ", "Ran 1 tests in ", "{"),
    *('{"a":', '"exit_code": ', "Wall time: 1\n", "`", "<<A\n", "sed -a ", "open(", "[vouchgate "),
    *("curl ", "mysql ", "Cookie: a", "auth "),
)
_nonces = itertools.count()


async def handle(gate, body, wire=CHAT):
    body = body.replace(loads.NONCE.encode(), b"%d" % next(_nonces))
    request_bytes.set(len(body))
    async with gate.serve(gate.begin(Incoming(wire, await offload(open_envelope, body)))):
        pass


async def cost(gate, *request, runs=RUNS):
    """The least CPU time of some runs, and the peak of allocated bytes."""
    seconds = []
    for _ in range(runs):
        started = time.process_time()
        await handle(gate, *request)
        seconds.append(time.process_time() - started)
    tracemalloc.start()
    await handle(gate, *request)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return min(seconds), peak


async def growth(gate, make, *wire, **options):
    small, big = [await cost(gate, make(times), *wire, **options) for times in (1, 10)]
    return big[0] / small[0], big[1] / small[1], big[0]


def history(route):
    return lambda times: loads.chat_history(route, loads.NONCE, count=loads.STEPS * times)


def hostile(route, unit):
    def make(times):
        text = unit * (HOSTILE_BYTES * times // len(unit))
        return loads.chat_history(route, f"{text} {loads.NONCE}", text, count=3)

    return make


async def longest_stall(gate, body):
    """The longest that the event loop ran nothing else, and how long the request took."""
    handling = asyncio.create_task(handle(gate, body))
    ticks = [time.perf_counter()]
    while not handling.done():
        await asyncio.sleep(0.001)
        ticks.append(time.perf_counter())
    await handling
    return max(b - a for a, b in itertools.pairwise(ticks)), ticks[-1] - ticks[0]


def row(name, cpu, memory, seconds):
    print(f"| {name} | {cpu:.1f} | {memory:.1f} | {seconds * 1e3:.0f} |", flush=True)


async def main(url, folder):
    text = loads.gated_config(url).replace("context_window = 131072", "detect_truncation = false")
    gate = Gate(parse_config(text, "scaling.toml", {}), data_dir=folder)
    print("| Ten times the input | CPU | Memory | CPU at that size, ms |\n|---|--:|--:|--:|")
    row("Chat to Chat", *await growth(gate, history("direct")))
    row(
        "Messages to Chat",
        *await growth(
            gate, lambda n: loads.messages_history("direct", count=loads.STEPS * n), MESSAGES
        ),
    )
    for name, route in ROUTES.items():
        row(name, *await growth(gate, history(route)))
    for name, route in ROUTES.items():
        found = {unit: await growth(gate, hostile(route, unit), runs=3) for unit in HOSTILE}
        worst = max(found, key=found.get)
        row(
            f"{name}, hostile text (worst: `{worst!r}`)",
            *map(max, zip(*found.values(), strict=True)),
        )
    body = history("refuses")(100)
    stall, seconds = await longest_stall(gate, body)
    print(f"\nA request of {len(body) / 1e6:.0f} MB took {seconds * 1e3:.0f} ms, ", end="")
    print(f"and held up the others for at most {stall * 1e3:.0f} ms at a time.")
    _, peak = await cost(gate, body, runs=1)
    print(f"At its peak it needed {peak / len(body):.1f} times its size in memory.")
    await gate.close()


if __name__ == "__main__":
    with backend_and_folder() as (backend, folder):
        asyncio.run(main(backend.url, folder))
