"""Compare the gateway's CPU per request with its own HTTP client and with a library's.

uv run --with pyreqwest python benchmarks/speed/clients.py [WORDS IN A LOAD'S NAME]...
"""

import asyncio
import operator
import runpy
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import aiohttp
import loads
from servers import PYTHON, backend_and_folder, running

HERE = Path(__file__).resolve().parent
SPEED = runpy.run_path(str(HERE / "__main__.py"))


def streamed(load):
    return replace(load, body=load.body[:-1] + b', "stream": true}')


CHAT, MESSAGES, FAST, SLOW, SMALL = loads.PASSTHROUGH.values()
STEP, ANSWER = loads.GATED["a served step"], loads.GATED["a verified answer"]
SLOWLY = replace(CHAT, body=loads.chat_history("direct", "Go slowly.", loads.NONCE))
LOADS = {  # each with its rounds, and the requests in one
    "history, Chat to Chat": (CHAT, 30, 64),
    "history, Messages to Chat": (MESSAGES, 24, 32),
    "gated step": (STEP, 18, 32),
    "gated answer": (ANSWER, 18, 32),
    "history, 200 chunks back at once": (streamed(CHAT), 18, 32),
    "history, 200 chunks back 10 ms apart": (streamed(SLOWLY), 9, 16),
    "gated answer, 200 chunks at once": (streamed(ANSWER), 12, 16),
    "0.4 KB request": (SMALL, 24, 128),
    "200-chunk stream": (FAST, 12, 32),
    "200 chunks, 10 ms apart": (SLOW, 6, 16),
}


async def run_round(client, server, load, requests):
    async def agent(number):
        for _ in range(requests // SPEED["CONNECTIONS"]):
            await SPEED["send"](client, server, load, agent=number)

    await asyncio.gather(*map(agent, range(SPEED["CONNECTIONS"])))


async def cpu_seconds(gateways):
    await asyncio.sleep(1)  # work that was put off, such as a ledger's, counts too
    return [server.cpu() for server in gateways]


async def compare(gateways, words):
    """The gateways take short turns, so that a slow second slows them all."""
    print("| Load | Ours, ms |", " | ".join(server.name for server in gateways[1:]), "|")
    async with aiohttp.ClientSession(headers={"content-type": "application/json"}) as client:
        for name, (load, rounds, requests) in LOADS.items():
            if words and not any(word in name for word in words):
                continue
            for server in gateways:
                await run_round(client, server, load, SPEED["CONNECTIONS"])
            before = await cpu_seconds(gateways)
            for turn in range(rounds):
                for server in gateways[turn % 3 :] + gateways[: turn % 3]:
                    await run_round(client, server, load, requests)
            ours, *others = map(operator.sub, await cpu_seconds(gateways), before)
            ratios = " | ".join(f"{theirs / ours:.2f}" for theirs in others)
            print(f"| {name} | {ours / rounds / requests * 1e3:.2f} | {ratios} |", flush=True)


def main():
    starts = {"ours": "-m vouchgate"} | {n: f"{{script}} {n}" for n in ("aiohttp", "pyreqwest")}
    with ExitStack() as stack:
        backend, folder = stack.enter_context(backend_and_folder())
        (folder / "ours.toml").write_text(loads.gated_config(backend.url))
        gateways = []
        for name, start in starts.items():
            command = f"{PYTHON} {start} serve --config ours.toml --port {{port}} --data-dir {name}"
            started = running(name, command, folder, script=HERE / "library_client.py")
            gateways.append(stack.enter_context(started))
        asyncio.run(compare(gateways, sys.argv[1:]))
        print("\nMB after the loads:", {one.name: round(one.megabytes()) for one in gateways})


if __name__ == "__main__":
    main()
