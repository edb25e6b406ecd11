"""One call's hold on a server. If the server fails, the lease moves to the next that could do."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from vouchgate.backends.breaker import Breaker, Ticket
from vouchgate.backends.failures import is_misconfigured, is_unhealthy, moves_on, own_fault
from vouchgate.backends.http import INDISPENSABLE, MayRetry, Purpose
from vouchgate.backends.model import Model
from vouchgate.backends.server import Server
from vouchgate.backends.slots import Slots
from vouchgate.errors import BackendError, Fault, RequestError

if TYPE_CHECKING:
    from vouchgate.backends.plan import Plan

log = logging.getLogger(__name__)

T = TypeVar("T")
Fits = Callable[[Server, int], Awaitable[bool]]  # does the prompt fit this server's window?

# Where no server takes a call, the most fleeting of these causes is given.
_REFUSALS = (Fault.BUSY, Fault.BREAKER_OPEN, Fault.OVERFLOW, Fault.REFUSED)


class Lease:
    """`servers` are in the order to try them. Whoever acquires a lease releases it."""

    model: Model

    def __init__(
        self, plan: "Plan", target: str, purpose: Purpose, servers: list[Server], fits: Fits | None
    ) -> None:
        self.target = target
        self.slot_on: Server | None = None
        self._plan = plan
        self._purpose = purpose
        self._untried = servers
        self._fits = fits
        self._ticket: tuple[Breaker, Ticket] | None = None
        self._failure: BackendError | None = None
        self._overflowed: tuple[str, int | None] | None = None  # a target, and its window
        self._passed_over: list[tuple[Server, Fault]] = []
        self._ignores_breakers = False

    async def acquire(self, queue_until: float | None) -> None:
        """Take the first untried server that can have the call. Raises `BackendError`."""
        while self._untried or self._reconsider_open_breakers():
            server = self._untried.pop(0)
            if not (refusal := await self._take(server, queue_until)):
                return
            self._pass_over(server, refusal, refusal)
        if self._failure:
            raise self._failure
        server, refusal = min(self._passed_over, key=lambda each: _REFUSALS.index(each[1]))
        if refusal is Fault.BUSY:
            message = f"targets.{server.name} is at its `max_concurrent`. Try again."
            raise BackendError(refusal, message, headers={"retry-after": "1"})
        raise BackendError(refusal, f"targets.{server.name} was not called: {refusal}.")

    async def run(self, work: Callable[[Model], Awaitable[T]]) -> T:
        """Do `work` here, or on the next servers. Raises the last one's `BackendError`."""
        try:
            return await self._run(work)
        finally:
            self._failure = None  # its traceback leads back here, and holds the whole request

    async def _run(self, work: Callable[[Model], Awaitable[T]]) -> T:
        while True:
            server, had_fair_time = self.model.server, self._plan.has_fair_time()
            try:
                if (deadline := self._deadline) is None:  # spares a passthrough the timer's cost
                    result = await work(self.model)
                else:
                    async with asyncio.timeout_at(deadline):
                        result = await work(self.model)
            except TimeoutError as late:
                late.__traceback__ = None  # it leads to the timer's task, which keeps its error
                # A judge is not to blame for an attempt that left it little time.
                if had_fair_time or self._purpose is Purpose.ATTEMPT:
                    self._record(Fault.TIMEOUT, failed=True)
                raise BackendError(Fault.TIMEOUT, "The call ran past `deadline_seconds`.") from None
            except RequestError:
                if server.name == self.target:
                    raise
                self._pass_over(server, Fault.REFUSED, "its format cannot say this")
            except BackendError as error:
                if not await self._prepare_to_move_on(server, error):
                    raise
            else:
                self._record(None, failed=False)
                if server.distinguishing_host:
                    await self._plan.keep_home(self._purpose, server)
                return result
            self.release()
            await self.acquire(self._deadline)

    def note_failure(self, error: BackendError) -> None:
        """Also for a stream that breaks after `run` has returned it."""
        server = self.model.server
        self._record(own_fault(error, server), failed=is_unhealthy(error, server, self._purpose))

    def release(self) -> None:
        if self._ticket:
            breaker, ticket = self._ticket
            breaker.release(ticket)
        if self.slot_on:
            self._slots_of(self.slot_on).free()
        self._ticket = self.slot_on = None

    async def _prepare_to_move_on(self, server: Server, error: BackendError) -> bool:
        """Could another server do better?"""
        self.note_failure(error)
        if moves_on(error, server):
            self._failure = error
        elif is_misconfigured(error) and (server.name != self.target or self._peer_of(server)):
            self._failure = self._failure or error  # an earlier one tells the client more
        else:
            return False
        if self._untried or self._failure is not error:
            log.warning("%s: the %s call failed: %s", server, self._purpose, error.cause)
        if error.fault is Fault.OVERFLOW:
            self._overflowed = server.name, await server.window(self._deadline)
        return True

    def _reconsider_open_breakers(self) -> bool:
        """Giving up on the capable tier is a sure failure, and trying it only a likely one."""
        if self._purpose in INDISPENSABLE and not self._ignores_breakers:
            self._ignores_breakers = True
            self._untried = [one for one, why in self._passed_over if why is Fault.BREAKER_OPEN]
        return bool(self._untried)

    async def _take(self, server: Server, queue_until: float | None) -> Fault | None:
        """Why the server cannot have the call, if it cannot."""
        if (self._fits or self._overflowed) and not await self._could_hold(server):
            return Fault.OVERFLOW
        breaker, limits = server.breaker(self._purpose, self._plan.limits)
        if not ((ticket := breaker.admit(limits)) or self._ignores_breakers):
            return Fault.BREAKER_OPEN
        self._ticket = breaker, ticket or Ticket()
        if not self._plan.has_slot_on(server):
            if not await self._slots_of(server).take(self._queue_seconds(server, queue_until)):
                self.release()
                return Fault.BUSY
            self.slot_on = server
        self.model = Model(server, self._plan.caller, self._retry_rule(server))
        return None

    def _pass_over(self, server: Server, refusal: Fault, words: str) -> None:
        self._passed_over.append((server, refusal))
        self._plan.note_skipped(self._purpose, f"{server}: {words}")

    async def _could_hold(self, server: Server) -> bool:
        window = await server.window(self._deadline)
        if self._overflowed:
            name, too_small = self._overflowed
            is_no_larger = window <= too_small if window and too_small else server.name == name
            if is_no_larger:
                return False
        return not (window and self._fits) or await self._fits(server, window)

    def _peer_of(self, server: Server) -> Server | None:
        """The next server, if it is one of the same target."""
        return self._untried[0] if self._untried and self._untried[0].name == server.name else None

    def _retry_rule(self, server: Server) -> MayRetry | None:
        """A healthy peer is a better retry than any. The rule holds no reference to the lease."""
        if not self._untried:
            return None
        peer, purpose, limits = self._peer_of(server), self._purpose, self._plan.limits
        return lambda error: (
            not (peer and moves_on(error, server)) or peer.has_just_failed(purpose, limits)
        )

    def _slots_of(self, server: Server) -> Slots:
        return server.audit_slots if self._plan.is_audit else server.slots

    def _queue_seconds(self, server: Server, until: float | None) -> float | None:
        """A call queues once for each target, however many servers that has."""
        if self._plan.is_audit:
            return None
        seconds = server.target.max_queue_seconds
        if not seconds or any(
            why is Fault.BUSY and other.name == server.name for other, why in self._passed_over
        ):
            return 0
        return min(seconds, until - asyncio.get_running_loop().time()) if until else seconds

    @property
    def _deadline(self) -> float | None:
        return None if self._purpose is Purpose.SERVE else self._plan.deadline

    def _record(self, fault: Fault | None, *, failed: bool) -> None:
        self.model.server.health.note(self._purpose, fault)
        if self._ticket:
            breaker, ticket = self._ticket
            breaker.record(ticket, failed=failed)
