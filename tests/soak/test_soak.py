"""A short soak. `SOAK_REQUESTS=50000 uv run pytest -s -m operations tests/soak` is the long one."""

import asyncio
import os
import signal
from collections import Counter, defaultdict

import aiohttp
import psutil
import pytest

from tests.soak.books import assert_audits_agree, assert_calls_agree, assert_spend_agrees
from tests.soak.traffic import CALL_USD, PRICE, Ticket, misbehave
from tests.support.agent import COMPACTED
from tests.support.gateway import config_text
from tests.support.process import serving
from vouchgate.observe.ledger.reader import reading
from vouchgate.observe.ledger.rows import FILE_NAME

pytestmark = pytest.mark.operations

REQUESTS = int(os.environ.get("SOAK_REQUESTS", "3000"))
CONNECTIONS = 200
ROUNDS = 5
CAP_USD = CALL_USD * REQUESTS / 40  # about a third of what the capped route would spend


class Soak:
    def __init__(self, gateway):
        self.gateway = gateway
        self.tickets = {}
        self.received = defaultdict(list)
        self.guarded = Counter()
        self._called = asyncio.Event()
        self.ends = Counter()
        self.problems = []
        self._leaving = {}
        self._task_counts = asyncio.Queue()

    def on_call(self, ticket, call):
        self.received[ticket.number].append((call.purpose, call.body["model"]))
        self._called.set()
        if sending := self._leaving.pop(ticket.number, None):
            sending.cancel()

    async def round(self, numbers):
        pool = aiohttp.TCPConnector(limit=CONNECTIONS)
        async with aiohttp.ClientSession(connector=pool) as self.gateway.session:
            clients = [self._connection(numbers) for _ in range(CONNECTIONS)]
            await asyncio.gather(self._reload_under_load(), *clients)

    async def _reload_under_load(self):
        self._called.clear()
        await self._called.wait()
        self.gateway.process.send_signal(signal.SIGHUP)

    async def _connection(self, numbers):
        for ticket in map(Ticket.numbered, numbers):
            sending = asyncio.create_task(self.gateway.send("POST", ticket.path, json=ticket.body))
            if ticket.leaves:
                self._leaving[ticket.number] = sending
            await asyncio.wait([sending])
            if sending.cancelled():
                self.ends["left"] += 1
                continue
            result = sending.result()
            self.ends[result.reason if result.status == 200 else result.status] += 1
            self.tickets[result.id] = ticket.number
            if ticket.pushes:
                self.guarded[result.reason] += 1
            if problem := ticket.problem_with(result):
                self.problems.append((problem, ticket, result))

    async def read_log(self):
        async for line in self.gateway.process.stdout:
            if line.startswith(b"tasks="):
                self._task_counts.put_nowait(int(line.partition(b"=")[2]))
            elif b"state store" in line:
                self.ends["slow store"] += 1
            elif b"Reloaded" in line:
                self.ends["reloaded"] += 1
            elif b"Traceback" in line or b" error: " in line:
                self.problems.append(line)

    async def at_rest(self):
        """Megabytes, tasks and sockets, once the clients have hung up and the work has ended."""
        async with asyncio.timeout(30):
            while (tasks := await self._tasks()) > 5:  # noqa: ASYNC110
                await asyncio.sleep(0.2)
        process = psutil.Process(self.gateway.process.pid)
        return round(process.memory_info().rss / 1e6), tasks, len(process.net_connections())

    async def _tasks(self):
        self.gateway.process.send_signal(signal.SIGUSR1)
        return await self._task_counts.get()


def soak_config(url, version):
    """Each version renames one model, so the backend sees which is in force."""
    counted = {"max_spend": {"usd": 10**6, "per": "month"}}
    timing = {"deadline_seconds": 3, "breaker_threshold": 1000}
    gated = {"type": "vgr", "mode": "active", "local_target": "local", **timing, **counted}
    other = {"format": "anthropic_messages", "base_url": url, "timeout_ms": 3000, "max_retries": 0}
    paid = {"llm_client": "far", "price": PRICE}
    routes = {
        "shadowed": gated | {"mode": "shadow", "cloud_target": "other"},
        "audited": gated | {"cloud_target": "backed", "max_loss": 0.5},
        "capped": gated | {"cloud_target": "backed", "max_spend": {"usd": CAP_USD, "per": "month"}},
        "direct": {"type": "passthrough", "target": "renamed", **counted},
    }
    tables = {
        "llm_clients.other": other,
        "targets.other": paid | {"id": "other", "llm_client": "other"},
        "targets.spare": paid | {"id": "spare", "llm_client": "other"},
        "targets.backed": paid | {"id": "backed", "fallbacks": ["spare"]},
        "targets.renamed": paid | {"id": f"version-{version}"},
        **{f"routes.{id}": route | {"id": id} for id, route in routes.items()},
    }
    prices = {"local": {"price": {"input": 0, "output": 0}}, "cloud": {"price": PRICE}}
    route = COMPACTED | timing | counted | {"guard_steps": True}
    return config_text(url, far={"timeout_ms": 3000}, tables=tables, **prices, **route)


async def test_nothing_is_lost_or_leaked_under_faults(backend, tmp_path):
    config = tmp_path / "gate.toml"
    config.write_text(soak_config(backend.url, 0))
    command = ("serve", "--config", config, "--data-dir", tmp_path)
    async with serving(*command, module="tests.soak.watched") as gateway:
        soak, levels = Soak(gateway), []
        misbehave(backend, soak.on_call)
        async with asyncio.TaskGroup() as background:
            background.create_task(soak.read_log())
            for first in range(ROUNDS):
                config.write_text(soak_config(backend.url, first + 1))
                await soak.round(iter(range(first, REQUESTS, ROUNDS)))
                levels.append(await soak.at_rest())
            gateway.process.terminate()
    async with serving(*command) as restarted:  # the first may have had an audit open to its end
        stats = (await restarted.send("GET", "/v1/stats")).json

    print(f"\n{dict(soak.ends)}\nMB, tasks and sockets after each round: {levels}")
    assert soak.problems[:3] == []
    assert {"verified", "tool_call", "unverified", "shadow", "left", 402, 502, 504} <= set(
        soak.ends
    )
    with reading(tmp_path / FILE_NAME) as ledger:
        rows = list(ledger.rows())
        assert (len(rows), ledger.dropped()) == (REQUESTS, 0)
    assert {"tool_call", "unverified_action"} <= set(soak.guarded)
    served_by = {row.model for row in rows if row.outcome == "served"}
    assert {"spare", *(f"version-{number}" for number in range(1, ROUNDS))} <= served_by
    assert soak.ends["reloaded"] == ROUNDS
    assert_calls_agree(rows, soak.tickets, soak.received)
    assert_spend_agrees(rows, stats["caps"])
    assert_audits_agree(rows, stats["loss"]["audited"])
    megabytes, tasks, sockets = zip(*levels, strict=True)
    assert megabytes[-1] <= 1.15 * megabytes[ROUNDS // 2]  # a short soak is still warming up
    assert tasks[-1] <= tasks[0] + 1
    assert max(sockets) <= 3 * CONNECTIONS  # the pool keeps what a busy moment needed
