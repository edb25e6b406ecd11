"""The ledger's endpoints. Each reads only what its viewer may see, and off the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, get_args

import msgspec
from aiohttp import web

from vouchgate.config.tables import key_path
from vouchgate.conversation.clipping import clip
from vouchgate.errors import RequestError, SetupError
from vouchgate.gate.gate import Gate
from vouchgate.gate.spending import all_limits
from vouchgate.observe.calendar import zone_named
from vouchgate.observe.explain.explanation import Explanation, absence, explain, summaries_of
from vouchgate.observe.ledger.feedback import give_feedback
from vouchgate.observe.ledger.pages import page, place_of
from vouchgate.observe.ledger.reader import Filter, Reader, reading
from vouchgate.observe.ledger.rows import BACKGROUND
from vouchgate.observe.ledger.writer import BATCH_SECONDS
from vouchgate.observe.run_status import run_status
from vouchgate.observe.stats.blocks import sum_block, sum_blocks, unsummed_blocks
from vouchgate.observe.stats.export import as_csv
from vouchgate.observe.stats.report import stats
from vouchgate.observe.units import parse_since
from vouchgate.offload import offload
from vouchgate.server.access import HEADERS, VIEWER
from vouchgate.server.load import read_body
from vouchgate.trace.trace import Outcome
from vouchgate.wire.documents import read_object, required
from vouchgate.wire.headers import GATEWAY_KEY

T = TypeVar("T")

PRIVATE = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
}
_MOST_LISTED = 1000
_FIRST_SUMS_SECONDS = 5
_SUMS_SECONDS = 60
_REST = 9  # times as long as a block took, so that its sums take a tenth of a core


class Reports:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._ledger = gate, gate.ledger
        # However many dashboards are open, their sums take one core at most.
        self._adder = ThreadPoolExecutor(1, "stats")

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/v1/stats", self._stats)
        app.router.add_get("/v1/decisions", self._decisions)
        app.router.add_get("/v1/decisions/{id}", self._decision)
        app.router.add_get("/v1/runs/{id}", self._run)
        app.router.add_post("/v1/feedback", self._feedback)
        app.cleanup_ctx.append(self._background)

    async def _background(self, app: web.Application) -> AsyncIterator[None]:
        summing = self._ledger and asyncio.create_task(self._keep_sums(self._ledger.path))
        yield
        if summing:
            summing.cancel()
        self._adder.shutdown(wait=False, cancel_futures=True)

    async def _keep_sums(self, path: Path) -> None:
        loop = asyncio.get_running_loop()
        await asyncio.sleep(_FIRST_SUMS_SECONDS)
        while True:
            for block in await loop.run_in_executor(self._adder, unsummed_blocks, path):
                started = loop.time()
                if not await loop.run_in_executor(self._adder, sum_block, path, block):
                    break
                await asyncio.sleep(min(_REST * (loop.time() - started), _SUMS_SECONDS))
            await asyncio.sleep(_SUMS_SECONDS)

    async def _stats(self, http: web.Request) -> web.Response:
        only = _filter(http, "route", "since", "tz", "format")
        form, zone = http.query.get("format", "json"), zone_named(http.query.get("tz", ""))
        if form.lower() not in ("json", "csv"):
            raise RequestError("`format` must be json or csv.")
        losses = await self._gate.losses(in_full=only.caller is None)
        drops = self._ledger.unstored_drops if self._ledger else 0
        prices = self._ledger.known_prices if self._ledger else None
        config = self._gate.runtime.config
        key = config.key_name(http[HEADERS].get(GATEWAY_KEY))
        if only.caller is not None:
            usable = {route.id for route in config.routes.values() if config.may_use(key, route)}
            losses = {route: loss for route, loss in losses.items() if route in usable}
        own = key_path("keys", key or "")
        limits = (one for one in all_limits(config) if only.caller is None or one.owner == own)
        caps = [await self._gate.spending.figures(limit) for limit in limits]
        if self._ledger:
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(self._adder, sum_blocks, self._ledger.path, only.since)
        figures = await self._read(
            only, lambda reader: stats(reader, drops, losses, caps, prices, zone), self._adder
        )
        if form.lower() == "json":
            return _json(figures)
        headers = PRIVATE | {"content-disposition": 'attachment; filename="vouchgate-stats.csv"'}
        body = as_csv(figures)
        return web.Response(body=body, content_type="text/csv", charset="utf-8", headers=headers)

    async def _decisions(self, http: web.Request) -> web.Response:
        only = _filter(http, "route", "since", "tz", "reason", "outcome", "before", "limit")
        limit, before = _limit(http.query), http.query.get("before", "").strip()

        def listing(reader: Reader) -> dict[str, object]:
            place = place_of(reader, before) if before else None
            if before and place is None:
                raise RequestError(
                    f"`before` takes an id. The ledger has no decision {clip(before, 60)!r}.",
                    status=404,
                )
            rows, has_more = page(reader, limit, place)
            return {"version": 1, "decisions": summaries_of(rows), "has_more": has_more}

        return _json(await self._read(only, listing, self._adder))

    async def _decision(self, http: web.Request) -> web.Response:
        return _json(await self._explain(_filter(http), http.match_info["id"]))

    async def _run(self, http: web.Request) -> web.Response:
        run = http.match_info["id"]
        return _json(await self._read(_filter(http), lambda reader: run_status(reader, run)))

    async def _feedback(self, http: web.Request) -> web.Response:
        body = await read_body(http, self._gate.runtime.config.server.max_body_bytes)
        fields = await offload(read_object, body)
        decision_id, good = required(fields, "id", str), required(fields, "good", bool)
        found = await self._explain(_filter(http), decision_id)
        assert self._ledger
        try:
            await asyncio.to_thread(give_feedback, self._ledger.path, found.id, good=good)
        except SetupError:
            raise RequestError("The ledger cannot be written. Try again.", status=503) from None
        await self._gate.feedback.read()
        return _json({"id": found.id, "good": good})

    async def _explain(self, only: Filter, decision_id: str) -> Explanation:
        for pause in (0, 2 * BATCH_SECONDS):  # a worker may be about to write it, or amend it
            await asyncio.sleep(pause)
            found = await self._read(only, lambda reader: explain(reader, decision_id))
            if found and (pause or all(one.stage != BACKGROUND for one in found.trace)):
                return found
        raise RequestError(absence(decision_id), status=404)

    async def _read(
        self, only: Filter, report: Callable[[Reader], T], threads: Executor | None = None
    ) -> T:
        def read() -> T:
            with reading(self._ledger.path if self._ledger else None, only) as reader:
                return report(reader)

        if self._ledger:
            await self._ledger.flush()
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, read)
        except SetupError as error:
            cause = str(error) if only.caller is None else "The ledger cannot be read."
            raise RequestError(cause, status=503) from None


def _filter(http: web.Request, *known: str) -> Filter:
    """A misspelt filter is refused: passing over it would give the wrong figures."""
    query = http.query
    if unknown := next((name for name in query if name not in known), None):
        names = ", ".join(known) or "none"
        raise RequestError(f"Unknown parameter {clip(unknown, 60)!r}. This path takes: {names}.")
    if len(query) > len(set(query)):
        raise RequestError("Give each parameter once.")
    zone, outcome = zone_named(query.get("tz", "")), query.get("outcome", "").strip().lower()
    if outcome and outcome not in get_args(Outcome):
        raise RequestError(f"`outcome` must be one of: {', '.join(get_args(Outcome))}.")
    return Filter(
        caller=http[VIEWER],
        route=query.get("route") or None,
        reason=query.get("reason") or None,
        outcome=outcome or None,
        since=parse_since(query["since"], time.time(), zone) if query.get("since") else None,
    )


def _limit(query: Mapping[str, str]) -> int:
    text = query.get("limit", "50")
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= _MOST_LISTED):
        raise RequestError(f"`limit` must be a whole number from 1 to {_MOST_LISTED}.")
    return int(text)


def _json(report: object) -> web.Response:
    body = msgspec.json.encode(report)
    return web.Response(body=body, content_type="application/json", headers=PRIVATE)
