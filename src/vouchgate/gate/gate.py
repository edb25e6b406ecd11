"""The gate: all that outlives a request and a config, and the way in."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from time import time
from typing import TYPE_CHECKING

from vouchgate.backends.breaker import Limits
from vouchgate.backends.plan import Plan
from vouchgate.config import Config, GatedRoute
from vouchgate.errors import RequestError
from vouchgate.gate.aftermath import Aftermath
from vouchgate.gate.delivery import Body, Delivery
from vouchgate.gate.feedback import FeedbackReader
from vouchgate.gate.hedging import decide_with_hedge
from vouchgate.gate.homes import StoredHomes
from vouchgate.gate.journey import Journey
from vouchgate.gate.regenerating import note_answer
from vouchgate.gate.resuming import resume
from vouchgate.gate.runtime import Runtime
from vouchgate.gate.spending import Spending
from vouchgate.gate.stages import decide
from vouchgate.learning.book import Book
from vouchgate.learning.keeper import Keepers
from vouchgate.observe.ledger.known_prices import known_prices
from vouchgate.observe.ledger.recording import record, record_early
from vouchgate.observe.ledger.rows import FILE_NAME
from vouchgate.observe.ledger.writer import Ledger
from vouchgate.observe.loss import LossFigures, loss_figures
from vouchgate.observe.spans import open_exporter
from vouchgate.policy.reasons import Reason
from vouchgate.state import open_store
from vouchgate.state.kill_switch import KillSwitch
from vouchgate.state.sqlite import SqliteStore
from vouchgate.state.store import Store
from vouchgate.state.switch_copies import Copies, LastEngagement
from vouchgate.trace.incoming import Incoming
from vouchgate.trace.trace import Outcome, Trace
from vouchgate.wire.headers import GATEWAY_KEY
from vouchgate.wire.resent import Histories

if TYPE_CHECKING:
    from vouchgate.observe.spans.export import Exporter

_GENERATION_SECONDS = 300
_DECIDED_LATER = (Reason.SHADOW, Reason.LEARNING)


class Gate:
    """Without a data folder, nothing outlasts it."""

    def __init__(
        self,
        config: Config,
        on_decided: Callable[[Trace], None] | None = None,
        data_dir: Path | None = None,
        last_engagement: LastEngagement | None = None,
    ) -> None:
        self.runtime = Runtime.of(config)
        self.aftermath = Aftermath()
        self._histories = Histories()
        self._ageing: asyncio.TimerHandle | None = None
        self._spans: Exporter | None = None
        self._state = open_store(config.state, data_dir)
        self._shadow_state = SqliteStore(None)
        self.kill_switch = KillSwitch(self._state, Copies(config.state, data_dir, last_engagement))
        self.spending = Spending(self._state)
        self.aftermath.on_replied.append(self.spending.charge)
        self.aftermath.on_finished.append(self.spending.charge)
        days = config.ledger.retention_days
        self.ledger = Ledger(data_dir / FILE_NAME, days) if data_dir else None
        self.keepers = Keepers(self._state, self.ledger.note_account if self.ledger else None)
        self.feedback = FeedbackReader(self.ledger.path if self.ledger else None, self.keepers)
        if on_decided:
            self.aftermath.on_decided.append(on_decided)
        if self.ledger:
            self.aftermath.on_replied.append(partial(record_early, self.ledger))
            self.aftermath.on_finished.append(partial(record, self.ledger))

    async def start(self) -> None:
        """Do now what the first request would, so that the log says at once what is wrong."""
        if not self._spans and (spans := open_exporter()):
            self._spans = spans
            self.aftermath.on_finished.append(spans.export)
        if self.ledger:
            self.ledger.known_prices = known_prices(self.runtime.config)
        await self.runtime.start_sources()
        await self.kill_switch.is_engaged()
        await self.keepers.open(self.runtime.subjects)
        self.feedback.follow(self.runtime.subjects)

    async def swap_in(self, runtime: Runtime) -> None:
        """Requests under way keep the runtime that they began with."""
        self.runtime = runtime
        if self.ledger:
            self.ledger.retention_days = runtime.config.ledger.retention_days
        await self.start()

    def begin(self, incoming: Incoming, runtime: Runtime | None = None) -> Journey:
        """Find the request's route. Raises `RequestError`."""
        runtime = runtime or self.runtime
        config, headers = runtime.config, incoming.headers
        key = config.key_name(headers.get(GATEWAY_KEY))
        route, tier, incoming.caller.model = runtime.routes.choose(
            incoming.envelope.model, headers, partial(config.may_use, key)
        )
        trace = Trace(incoming, config, route, key, tier)
        journey = self._journey(trace, runtime, self._state)
        exports_text = self._spans and self._spans.with_text
        incoming.caller.keeps_text = config.ledger.record_text or bool(
            journey.account or exports_text
        )
        return journey

    @asynccontextmanager
    async def serve(self, journey: Journey) -> AsyncIterator[Body]:
        """Decide, and give the reply's body. Raises `RequestError` or `BackendError`."""
        trace = journey.trace
        delivery = Delivery(journey, partial(self.aftermath.on_decided.tell, trace))
        try:
            keeping = await resume(journey)
            if isinstance(route := trace.route, GatedRoute) and route.hedge_after_seconds:
                await decide_with_hedge(journey, delivery, route.hedge_after_seconds)
            else:
                await decide(journey)
            if trace.reason in _DECIDED_LATER and not trace.attempt:
                self.aftermath.start_shadow(journey, partial(self._shadow_of, journey))
            body = await delivery.open()
            yield await keeping.kept(body) if keeping else body
            trace.outcome = "served"
        except BaseException as error:
            trace.outcome = _outcome_of(error)
            delivery.note_failure(error)
            raise
        finally:
            try:
                await delivery.close()
            finally:  # a request that is cancelled just now still gets its row
                await self.aftermath.follow(journey)
            await self.spending.stored()
            await note_answer(journey)

    async def losses(self, *, in_full: bool = True) -> dict[str, LossFigures]:
        """The account of each route that has one, as it stands now."""
        found = {}
        for route, subject in self.runtime.subjects.items():
            if subject:
                keeper = self.keepers.of(subject)
                current = await keeper.read()
                book = keeper.book or Book(mode=subject.mode, terms=subject.terms, opened=time())
                found[route] = loss_figures(book, is_current=bool(current), in_full=in_full)
        return found

    def histories(self) -> Histories:
        """The decoded histories, for the next request. An idle gate forgets them."""
        self._ageing = self._ageing or self._age_later()
        return self._histories

    async def close(self, audit_seconds: float = 0) -> None:
        """Audits that are still open after `audit_seconds` count as lost."""
        if self._ageing:
            self._ageing.cancel()
        try:
            await self.feedback.close()
            await self.aftermath.finish(audit_seconds)
        finally:
            self.keepers.close()
            await self.spending.close()
            if self.ledger:
                await self.ledger.close()
            await self.runtime.pools.close()
            await self._state.close()
            await self._shadow_state.close()
            if self._spans:
                await self._spans.close()

    def _journey(self, trace: Trace, runtime: Runtime, store: Store) -> Journey:
        route, homes = trace.route, StoredHomes(self._state, trace)
        plan = Plan(runtime.pools, trace.incoming.caller, homes=homes, note_skipped=trace.skip)
        if isinstance(route, GatedRoute):
            plan.limits = Limits(route.breaker_threshold, route.breaker_cooldown_seconds, route.id)
            plan.barred = runtime.barred[route.id]
        subject = runtime.subjects[route.id]
        account = self.keepers.of(subject) if subject else None
        return Journey(trace, runtime, plan, store, self.kill_switch, self.spending, account)

    def _shadow_of(self, journey: Journey) -> Journey:
        """It has turn state of its own."""
        return self._journey(journey.trace.new_shadow(), journey.runtime, self._shadow_state)

    def _age_later(self) -> asyncio.TimerHandle:
        def age() -> None:
            self._histories.age()
            self._ageing = self._age_later()

        return asyncio.get_running_loop().call_later(_GENERATION_SECONDS, age)


def _outcome_of(error: BaseException) -> Outcome:
    if isinstance(error, RequestError):
        return "refused"
    left = isinstance(error, ConnectionError) or not isinstance(error, Exception)
    return "cancelled" if left else "failed"
