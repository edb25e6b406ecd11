"""Time the first token of each path through the gate, before scripted models with set delays.

    python -m benchmarks.waiting

The local model starts after 200 ms and the capable one after 500 ms. Each then writes 40 tokens,
10 ms apart, and a judge's call takes 100 ms. The gateway is a process of its own, and first learns
from requests with no delays that one kind is always right, one always wrong, and one needs judging.
"""

import asyncio
import json
import math
import socket
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import aiohttp
from aiohttp import web

STARTS = {"small": 0.2, "big": 0.5}
TOKENS, TOKEN_SECONDS, JUDGE_SECONDS, HEDGE_SECONDS = 40, 0.01, 0.1, 0.3
LESSONS, ROUNDS = 250, 11
TASKS = {"easy": "Add two and two", "hard": "Count the stars tonight", "mixed": "Guess my number"}
CONFIG = """
schema_version = 1
llm_clients.both = {{ format = "openai_chat", base_url = "{url}/v1" }}
targets.small = {{ id = "small", llm_client = "both" }}
targets.big = {{ id = "big", llm_client = "both" }}
routes.bounded = {{ id = "bounded", {gate}, max_loss = 0.1, stream_early = true }}
routes.plain = {{ id = "plain", {gate} }}
routes.sampled = {{ id = "sampled", {gate}, evidence = ["readout", "agreement"] }}
routes.hedged = {{ id = "hedged", {gate}, hedge_after_seconds = {hedge} }}
"""
GATE = 'type = "vgr", mode = "active", local_target = "small", cloud_target = "big"'


class Models:
    pace = 0
    is_right = True

    async def handle(self, request):
        body, purpose = await request.json(), request.headers.get("x-vouchgate-purpose")
        if purpose in ("typing", "readout"):
            await asyncio.sleep(JUDGE_SECONDS * self.pace)
            chances = {"yes": 0.9, "no": 0.1} if self.is_right else {"no": 0.9, "yes": 0.1}
            top = [{"token": word, "logprob": math.log(p)} for word, p in chances.items()]
            text = "answer" if purpose == "typing" else top[0]["token"]
            return _whole(text, logprobs={"content": [top[0] | {"top_logprobs": top}]})
        digit = "4" if self.is_right or body["model"] == "big" else "5"
        await asyncio.sleep(STARTS[body["model"]] * self.pace)
        if not body.get("stream"):
            await asyncio.sleep(TOKENS * TOKEN_SECONDS * self.pace)
            return _whole(digit * TOKENS)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for piece in [digit] * TOKENS if self.pace else [digit * TOKENS]:
            await response.write(_frame({"delta": {"content": piece}}))
            await asyncio.sleep(TOKEN_SECONDS * self.pace)
        await response.write(_frame({"delta": {}, "finish_reason": "stop"}) + b"data: [DONE]\n\n")
        return response


def _whole(text, **more):
    choice = {"message": {"content": text}, "finish_reason": "stop", **more}
    return web.json_response({"choices": [choice]})


def _frame(choice):
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


async def first_token(client, url, model, task):
    """The reason, and the seconds. The rest of the reply is read too."""
    body = {"model": model, "messages": [{"role": "user", "content": task}], "stream": True}
    started = time.perf_counter()
    async with client.post(f"{url}/v1/chat/completions", json=body) as response:
        await response.content.readline()
        seconds = time.perf_counter() - started
        await response.read()
    return response.headers.get("x-vouchgate-reason"), seconds


async def measure(client, models, backend, gateway):
    times = defaultdict(list)

    async def ask(url, model, kind, is_right):
        models.is_right = is_right
        reason, seconds = await first_token(client, url, model, TASKS[kind])
        times[model, reason].append(seconds)

    for number in range(LESSONS):
        for kind, is_right in {"easy": True, "hard": False, "mixed": number % 2 == 0}.items():
            await ask(gateway, "bounded", kind, is_right)
            await asyncio.sleep(0.01)  # for its audit, which must find the same models
    models.pace = 1
    times.clear()
    for _ in range(ROUNDS):
        for model in STARTS:
            await ask(backend, model, "easy", True)
        for model, kind, is_right in [
            *(("bounded", "easy", True), ("bounded", "hard", False)),
            *(("plain", "mixed", True), ("plain", "mixed", False)),
            *(("sampled", "mixed", True), ("hedged", "mixed", False)),
        ]:
            await ask(gateway, model, kind, is_right)
    return times


async def main(folder):
    models, app = Models(), web.Application()
    app.router.add_post("/v1/chat/completions", models.handle)
    await (runner := web.AppRunner(app, handler_cancellation=True)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    backend = f"http://127.0.0.1:{runner.addresses[0][1]}"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (config := folder / "gate.toml").write_text(
        CONFIG.format(url=backend, gate=GATE, hedge=HEDGE_SECONDS)
    )
    options = ["--config", config, "--port", str(port), "--data-dir", folder]
    serving = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "vouchgate", "serve", *options, stderr=asyncio.subprocess.DEVNULL
    )
    try:
        async with aiohttp.ClientSession() as client:
            await _ready(client, gateway := f"http://127.0.0.1:{port}")
            times = await measure(client, models, backend, gateway)
    finally:
        serving.terminate()
        await serving.wait()
        await runner.cleanup()
    for (model, reason), seconds in times.items():
        own = reason and ("small" if reason in ("trusted", "verified") else "big")
        alone, taken = median(times[own or model, None]), median(seconds)
        print(f"{model} {reason or 'alone'}: {taken * 1000:.0f} ms,", end=" ")
        print(f"{(taken - alone) * 1000:+.0f} ms, {taken / alone:.2f} times, of {len(seconds)}")


async def _ready(client, url):
    async with asyncio.timeout(60):
        while True:
            try:
                async with client.get(f"{url}/health"):
                    return
            except aiohttp.ClientConnectionError:
                await asyncio.sleep(0.1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
