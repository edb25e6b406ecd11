"""Start two embedded models and a real gateway, and show each request's way through it."""

import logging
import time
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from rich.console import Console

from vouchgate import embedded
from vouchgate.cli.demo.agent import INTRODUCTION, NO_HANDOFF, run_agent
from vouchgate.cli.demo.config import ROUTE, demo_config
from vouchgate.cli.demo.report import report
from vouchgate.cli.logs import log, start_logging
from vouchgate.cli.terminal import printable
from vouchgate.config import Config
from vouchgate.conversation.messages import Json
from vouchgate.conversation.reply import Reply, assemble
from vouchgate.errors import SetupError
from vouchgate.gate.gate import Gate
from vouchgate.observe.log import log_decision
from vouchgate.policy.reasons import Tier
from vouchgate.sandbox.checker import Checker
from vouchgate.server.listen import listening, run, until_stopped
from vouchgate.trace.trace import Trace
from vouchgate.wire import CHAT
from vouchgate.wire.faults import read_error

_SAMPLING = {"max_tokens": 120, "temperature": 0}
_SAMPLES = [
    "What is the capital of France?",
    "Say hello to a new colleague in one friendly sentence.",
    "What is 17 times 23?",
    "Who wrote the novel Middlemarch?",
    "Write a Python function that reverses a string. Reply with only the code.",
]
_CHECKED_SAMPLE = (
    "Write a Python function that reverses a string. Reply with only the code. "
    'It must pass this test:\nassert reverse("gate") == "etag"'
)
_CAVEAT = (
    "Models this tiny are poor judges: expect wrong answers to pass and right ones to fail. "
    "The demo shows how the gate works, not how well. --local and --capable take better models. "
    "It uses fixed thresholds, which bound nothing. `vouchgate init` sets `max_loss`, which does, "
    "but serves nothing locally for the first 80 answers."
)


def run_demo(
    local: str, capable: str, questions: list[str], serve_port: int | None, *, agent: bool
) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    local_file, capable_file = embedded.fetch(local), embedded.fetch(capable)
    start_logging(level=logging.WARNING)
    with embedded.running(local_file) as first, embedded.running(capable_file) as second:
        console.print(printable(f"Local model and judge: {first.model}. Capable: {second.model}."))
        console.print(_CAVEAT, style="yellow")
        checker = run(_has_sandbox(console))
        samples = [*_SAMPLES, _CHECKED_SAMPLE] if checker else _SAMPLES
        show = _Show(console, questions if questions or agent else samples, agent=agent)
        with TemporaryDirectory() as folder:  # for the ledger that the dashboard reads
            run(show.play(demo_config(first, second, checker=checker), serve_port, Path(folder)))


async def _has_sandbox(console: Console) -> bool:
    try:
        await Checker.started()
    except SetupError as error:
        console.print(printable(f"No code will be checked: {error}"), style="yellow")
        return False
    return True


class _Show:
    def __init__(self, console: Console, questions: list[str], *, agent: bool) -> None:
        self._console = console
        self._questions = questions
        self._agent = agent
        self._seen: dict[str, Trace] = {}
        self._tiers: Counter[Tier] = Counter()
        self._handed_off = False
        self._serving = False

    async def play(self, config: Config, serve_port: int | None, data_dir: Path) -> None:
        async with (
            listening(Gate(config, self._observe, data_dir), "127.0.0.1", serve_port or 0) as url,
            aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout()) as client,
        ):
            for question in map(printable, self._questions):
                messages = [{"role": "user", "content": question}]
                await self._send(client, question, {"model": ROUTE, "messages": messages})
            if self._agent:
                self._console.print(f"\n{INTRODUCTION}")
                await run_agent(partial(self._send, client))
                if not self._handed_off:
                    self._console.print(f"\n{NO_HANDOFF}", style="yellow")
            local, escalated = self._tiers[Tier.LOCAL], self._tiers[Tier.CAPABLE]
            self._console.print(f"\n{local} served locally, {escalated} escalated.")
            if serve_port is None:
                self._console.print("For your own models: vouchgate init, then vouchgate serve.")
                return
            self._serving = True
            log.setLevel(logging.INFO)
            log.info('Listening on %s/v1 with the model "%s". Ctrl-C stops it.', url, ROUTE)
            log.info("The dashboard is at %s/", url)
            await until_stopped()

    def _observe(self, trace: Trace) -> None:
        if self._serving:
            log_decision(trace)
        else:
            self._seen[trace.incoming.id] = trace

    async def _send(self, client: aiohttp.ClientSession, title: str, request: Json) -> Reply:
        self._console.print(f"\n{title}", style="bold")
        started = time.monotonic()
        with self._console.status("working"):
            async with client.post("/v1/chat/completions", json=request | _SAMPLING) as response:
                body = await response.read()
        if not response.ok:
            raise SetupError(f"The request failed: {read_error(body, response.status)}")
        trace = self._seen.pop(response.headers["x-vouchgate-id"])
        served = assemble(CHAT.decode_reply(body))
        self._console.print(report(trace, served, time.monotonic() - started))
        self._tiers[trace.decision.tier] += 1
        self._handed_off |= trace.handoff is not None
        return served
