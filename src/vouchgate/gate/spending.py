"""Count every call's cost against the caps of its route and its key."""

import asyncio
import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from vouchgate.config.settings import Cap, Config
from vouchgate.config.tables import key_path
from vouchgate.observe.caps import WARN_AT, CapFigures
from vouchgate.state.spent import Period, Write, add_to, key_of
from vouchgate.state.store import Store, StoreAwayError
from vouchgate.trace.trace import Trace

log = logging.getLogger(__name__)

_STORE_SECONDS = 0.25  # a reply waits for its cost to be stored, but not for a slow store
_RETRY_SECONDS = 1


class Limit(NamedTuple):
    owner: str  # "routes.ID" or "keys.NAME"
    cap: Cap
    period: Period

    @property
    def key(self) -> str:
        return key_of(self.owner, self.period)

    def figures(self, spent: float | None) -> CapFigures:
        return CapFigures(self.owner, self.cap.usd, self.cap.per, spent, self.period.end)


def limits_of(trace: Trace) -> list[Limit]:
    key = trace.config.keys[trace.key].max_spend if trace.key else None
    if not (key or trace.route.max_spend):
        return []
    return [
        *_limit("routes", trace.route.id, trace.route.max_spend),
        *_limit("keys", trace.key, key),
    ]


def all_limits(config: Config) -> Iterator[Limit]:
    for route in config.routes.values():
        yield from _limit("routes", route.id, route.max_spend)
    for name, key in config.keys.items():
        yield from _limit("keys", name, key.max_spend)


def _limit(table: str, name: str | None, cap: Cap | None) -> Iterator[Limit]:
    if name and cap:
        yield Limit(key_path(table, name), cap, Period.around(time.time(), cap.per))


class Spending:
    """Costs wait here while the store is slow or away, and count in this worker meanwhile."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unstored: dict[Limit, float] = defaultdict(float)
        self._write = Write(secrets.token_hex(6), 0)
        self._storing: asyncio.Task[None] | None = None
        self._warned: set[tuple[Limit, bool]] = set()

    async def figures(self, limit: Limit) -> CapFigures:
        """Its `spent_usd` is None while the store is away."""
        unstored = self._unstored.get(limit, 0)  # first, as it may be stored meanwhile
        try:
            return limit.figures(await add_to(self._store, limit.key, 0) + unstored)
        except StoreAwayError:
            return limit.figures(None)

    def charge(self, trace: Trace) -> None:
        """What its calls have cost since it was last charged."""
        if not (limits := limits_of(trace)):
            return
        total = sum(call.cost_usd or 0 for call in trace.calls)
        more, trace.charged_usd = total - trace.charged_usd, total
        for limit in limits if more else ():
            self._unstored[limit] += more
        if self._unstored and not self._storing:
            self._storing = asyncio.create_task(self._keep_storing())

    async def stored(self) -> None:
        if self._storing:
            await asyncio.wait([self._storing], timeout=_STORE_SECONDS)

    async def close(self) -> None:
        if storing := self._storing:
            await asyncio.wait([storing], timeout=2 * _RETRY_SECONDS)
            storing.cancel()
        for limit, usd in self._unstored.items():
            log.warning("%s: $%.4f of spend never reached the state store.", limit.owner, usd)

    async def _keep_storing(self) -> None:
        try:
            while self._unstored:
                for limit, usd in [*self._unstored.items()]:
                    await self._store_one(limit, usd)
        finally:
            self._storing = None

    async def _store_one(self, limit: Limit, usd: float) -> None:
        figures = limit.figures(spent := await self._add_once(limit, usd))
        if left := self._unstored.pop(limit) - usd:  # more may have come meanwhile
            self._unstored[limit] = left
        if spent >= WARN_AT * limit.cap.usd and (limit, figures.is_reached) not in self._warned:
            self._warned.add((limit, figures.is_reached))
            log.warning("%s", figures.words)

    async def _add_once(self, limit: Limit, usd: float) -> float:
        """A try that timed out may have been stored, so every try is the same write."""
        self._write = write = self._write._replace(number=self._write.number + 1)
        while True:
            with suppress(StoreAwayError):
                return await add_to(self._store, limit.key, usd, write)
            await asyncio.sleep(_RETRY_SECONDS)
