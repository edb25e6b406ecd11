"""Measure CPU per request, added latency and memory, beside other gateways, in one run.

    python benchmarks/speed [--peer NAME=COMMAND]... [--runs 5] [--only WORDS]

A peer's command may hold {port}, {config} (our passthrough config) and {litellm_config}. Ratios are
against the first peer. Every gateway runs with its defaults, in front of the same scripted backend.
A peer whose name begins with "vouchgate" is another build of ours: give it {gated} as its config.
"""

import argparse
import asyncio
import itertools
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import cache

import aiohttp
import loads
from servers import PYTHON, backend_and_folder, running

CONNECTIONS = 16
LATENCY_SECONDS = 1.0  # for each load, gateway and run
OURS = "vouchgate"
_nonces = itertools.count(1_000_000)


@cache
def of_agent(body, agent):
    return body.replace(loads.AGENT.encode(), b"%07d" % agent)


async def send(client, server, load, body=None, agent=0):
    nonce = next(_nonces)
    data = of_agent(body or load.body, agent).replace(loads.NONCE.encode(), b"%d" % nonce)
    path = loads.CHAT if server.name == "backend" else load.path
    session = {"x-session-id": str(nonce if load.new_turns else agent)}
    headers = None if load.reason == "passthrough" else session
    started = time.perf_counter()
    try:
        async with client.post(server.url + path, data=data, headers=headers) as response:
            reply = await response.read()
    except aiohttp.ClientError as error:
        sys.exit(f"{server.name} failed: {error}")
    reason = response.headers.get("x-vouchgate-reason", load.reason)
    is_cut = b'"stream"' in data[-100:] and b"word199" not in reply
    if response.status != 200 or is_cut or (reason != load.reason and not body):
        sys.exit(f"{server.name} answered {response.status}, {reason}: {reply[:300]!r}")
    return time.perf_counter() - started


async def cpu_per_request(client, server, load, requests):
    async def connection(agent):
        while next(left, None) is not None:
            await send(client, server, load, agent=agent)

    left, before = iter(range(requests)), server.cpu()
    await asyncio.gather(*map(connection, range(CONNECTIONS)))
    await asyncio.sleep(0.5)  # work that was put off, such as a ledger's, counts too
    return (server.cpu() - before) / requests


async def latencies(client, server, load):
    seconds = []
    while len(seconds) < 2 or sum(seconds) < LATENCY_SECONDS:
        seconds.append(await send(client, server, load))
    return seconds


def loads_for(gateways, load):
    """Beside a gated load, the first peer passes the same history through."""
    if load.reason == "passthrough":
        return dict.fromkeys(gateways, load)
    ours = {server: load for server in gateways if server.name.startswith(OURS)}
    return dict.fromkeys(gateways[:2], loads.HISTORY) | ours


async def measure(backend, gateways, chosen, runs):
    """Gateways take turns within each run, so that a slow minute slows them all."""
    cpu, waits = defaultdict(list), defaultdict(list)
    headers = {"content-type": "application/json", "authorization": f"Bearer {loads.KEY}"}
    pool = aiohttp.TCPConnector(keepalive_timeout=4)  # uvicorn drops a connection after 5 s idle
    async with aiohttp.ClientSession(headers=headers, connector=pool) as client:
        for name, load in chosen.items():
            given, counts = loads_for(gateways, load), {}
            for server, own in given.items():
                agents = range(CONNECTIONS)
                await asyncio.gather(*(send(client, server, own, own.primer, n) for n in agents))
                rough = await cpu_per_request(client, server, own, 2 * CONNECTIONS)
                # A gateway that is far slower needs far fewer requests to be measured.
                counts[server] = max(32, min(load.requests, int(3 / max(rough, 1e-4))))
            for _ in range(runs):
                for server, own in given.items():
                    seconds = await cpu_per_request(client, server, own, counts[server])
                    cpu[name, server.name].append(seconds)
                for server, own in (given | {backend: load}).items():
                    waits[name, server.name] += await latencies(client, server, own)
    return {key: statistics.median(values) for key, values in cpu.items()}, waits


def report(gateways, chosen, cpu, waits):
    peer = gateways[min(1, len(gateways) - 1)].name
    print(f"| Load | Gateway | CPU, ms | Against {peer} | Added p50, ms | Added p99, ms |")
    print("|---|---|--:|--:|--:|--:|")
    for name, server in itertools.product(chosen, gateways):
        if seconds := cpu.get((name, server.name)):
            ours, direct = (
                statistics.quantiles(waits[name, each], n=100, method="inclusive")
                for each in (server.name, "backend")
            )
            added = " | ".join(f"{(ours[p] - direct[p]) * 1e3:.1f}" for p in (49, 98))
            ratio = f"{seconds / cpu[name, peer]:.2f}"
            print(f"| {name} | {server.name} | {seconds * 1e3:.2f} | {ratio} | {added} |")


def help_seconds():
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "vouchgate", "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", nargs="*", default=[""], help="loads with these in their names")
    options = parser.parse_args()
    everything = loads.PASSTHROUGH | loads.GATED | loads.UNSEEN
    chosen = {
        name: load for name, load in everything.items() if any(w in name for w in options.only)
    }
    commands = {
        OURS: f"{PYTHON} -m vouchgate serve --config {{gated}} --port {{port}} --data-dir ."
    }
    commands |= dict(peer.split("=", 1) for peer in options.peer)
    with ExitStack() as stack:
        backend, folder = stack.enter_context(backend_and_folder())
        files = {"config": "peer.toml", "gated": "ours.toml", "litellm_config": "litellm.yaml"}
        writers = (loads.passthrough_config, loads.gated_config, loads.litellm_config)
        for name, write in zip(files.values(), writers, strict=True):
            (folder / name).write_text(write(backend.url))
        gateways = [
            stack.enter_context(running(*each, folder, **files)) for each in commands.items()
        ]
        idle = [server.megabytes() for server in gateways]
        report(gateways, chosen, *asyncio.run(measure(backend, gateways, chosen, options.runs)))
        print("\n| Gateway | Start, s | Idle, MB | After the loads, MB |\n|---|--:|--:|--:|")
        for server, megabytes in zip(gateways, idle, strict=True):
            figures = f"{server.start_seconds:.2f} | {megabytes:.0f} | {server.megabytes():.0f}"
            print(f"| {server.name} | {figures} |")
    seconds = statistics.median(help_seconds() for _ in range(options.runs))
    print(f"\n`vouchgate --help` takes {seconds:.2f} s.")


if __name__ == "__main__":
    main()
