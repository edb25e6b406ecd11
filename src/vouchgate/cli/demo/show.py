"""Start two embedded models and a real gateway, and show each request's way through it."""

import json
import logging
import time
from collections import Counter

import aiohttp
from rich.console import Console
from rich.table import Table
from rich.text import Text

from vouchgate import embedded
from vouchgate.cli.logs import log, log_decision, signal_text, start_logging
from vouchgate.cli.terminal import printable
from vouchgate.config import Config, parse_config
from vouchgate.conversation.reply import Reply
from vouchgate.errors import SetupError
from vouchgate.gate.decision import Decision
from vouchgate.gate.router import Router
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.policy.table import Check
from vouchgate.server.listen import listening, run, until_stopped
from vouchgate.wire import CHAT
from vouchgate.wire.faults import read_error

ROUTE = "demo"
_MAX_TOKENS = 120
_SAMPLES = (
    "What is the capital of France?",
    "Say hello to a new colleague in one friendly sentence.",
    "What is 17 times 23?",
    "Who wrote the novel Middlemarch?",
    "Write a Python function that reverses a string. Reply with only the code.",
)
_CAVEAT = (
    "Models this tiny are poor judges: expect wrong answers to pass and right ones to fail. "
    "The demo shows how the gate works, not how well. --local and --capable take better models."
)
_EXPLANATIONS = {
    Reason.VERIFIED: "the evidence supports the attempt",
    Reason.UNVERIFIED: "the evidence does not support the attempt",
    Reason.CODING: "nothing here can check code",
}


def run_demo(local: str, capable: str, questions: list[str], serve_port: int | None) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    local_file, capable_file = embedded.fetch(local), embedded.fetch(capable)
    start_logging(level=logging.WARNING)
    with embedded.running(local_file) as first, embedded.running(capable_file) as second:
        console.print(printable(f"Local model and judge: {first.model}. Capable: {second.model}."))
        console.print(_CAVEAT, style="yellow")
        run(_Show(console).play(demo_config(first, second), questions, serve_port))


def demo_config(local: embedded.Server, capable: embedded.Server) -> Config:
    tables = "".join(
        f"""
        [llm_clients.{name}]
        format = "openai_chat"
        base_url = "{server.base_url}"
        api_key_env = "{name}"
        [targets.{name}]
        id = {json.dumps(server.model, ensure_ascii=False)}
        llm_client = "{name}"
        context_window = {server.context_window}
        """
        for name, server in (("local", local), ("capable", capable))
    )
    text = f"""
        schema_version = 1
        {tables}
        [routes.demo]
        id = "{ROUTE}"
        type = "vgr"
        mode = "active"
        local_target = "local"
        cloud_target = "capable"
        deadline_seconds = 180
        min_readout_mass = 0.5
        """
    return parse_config(text, "the demo", {"local": local.api_key, "capable": capable.api_key})


class _Show:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._seen: dict[str, tuple[Decision, Reply | None]] = {}
        self._serving = False

    async def play(self, config: Config, questions: list[str], serve_port: int | None) -> None:
        tiers: Counter[Tier] = Counter()
        async with (
            listening(Router(config, self._observe), "127.0.0.1", serve_port or 0) as url,
            aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout()) as client,
        ):
            for question in map(printable, questions or _SAMPLES):
                tiers[await self._ask(client, question)] += 1
            self._console.print(
                f"\n{tiers[Tier.LOCAL]} served locally, {tiers[Tier.CAPABLE]} escalated."
            )
            if serve_port is None:
                self._console.print("For your own models: vouchgate init, then vouchgate serve.")
                return
            self._serving = True
            log.setLevel(logging.INFO)
            log.info('Listening on %s/v1 with the model "%s". Ctrl-C stops it.', url, ROUTE)
            await until_stopped()

    def _observe(self, decision: Decision, attempt: Reply | None) -> None:
        if self._serving:
            log_decision(decision, attempt)
        else:
            self._seen[decision.id] = (decision, attempt)

    async def _ask(self, client: aiohttp.ClientSession, question: str) -> Tier:
        self._console.print(f"\n{question}", style="bold")
        request = {
            "model": ROUTE,
            "messages": [{"role": "user", "content": question}],
            "max_tokens": _MAX_TOKENS,
            "temperature": 0,
        }
        started = time.monotonic()
        with self._console.status("working"):
            async with client.post("/v1/chat/completions", json=request) as response:
                body = await response.read()
        if not response.ok:
            raise SetupError(f"The question failed: {read_error(body, response.status)}")
        decision, attempt = self._seen.pop(response.headers["x-vouchgate-id"])
        served = CHAT.decode_reply(body)
        self._console.print(_report(decision, attempt, served, time.monotonic() - started))
        return decision.tier


def _report(decision: Decision, attempt: Reply | None, served: Reply, seconds: float) -> Table:
    evidence = [
        f"{check} {signal_text(decision, check)}"
        + (f" (needs {decision.threshold})" if check is Check.READOUT else "")
        for check in decision.asked
    ]
    local = decision.tier is Tier.LOCAL
    outcome = f"{'served locally' if local else 'escalated'}: {decision.reason}"
    if explanation := _EXPLANATIONS.get(decision.reason):
        outcome += f" ({explanation})"
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim")
    table.add_column(overflow="fold")
    for name, text, style in (
        ("attempt", answer_text(attempt) if attempt else "none was finished", ""),
        ("branch", decision.branch or "none", ""),
        ("evidence", ", ".join(evidence) or "none was needed", ""),
        ("decision", outcome, "green" if local else "magenta"),
        ("answer", answer_text(served), ""),
        ("time", f"{seconds:.1f} s, answered by {decision.model}", ""),
    ):
        table.add_row(f"  {name}", Text(printable(text.strip()), style=style))
    return table
