"""The way from one request to any model. Every upstream call of the request goes through here."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from vouchgate.backends.breaker import Limits
from vouchgate.backends.caller import Caller
from vouchgate.backends.http import Purpose
from vouchgate.backends.lease import Fits, Lease
from vouchgate.backends.model import Model
from vouchgate.backends.pool import Pool, Pools
from vouchgate.backends.server import Server
from vouchgate.errors import BackendError, Fault

T = TypeVar("T")

_USUAL_LIMITS = Limits()
_CARRY_THE_HISTORY = (Purpose.ATTEMPT, Purpose.SERVE)


class Homes(Protocol):
    """The server, by its key, that has this conversation in its prefix cache."""

    async def find(self, target: str) -> str | None: ...

    async def keep(self, target: str, server: str) -> None: ...


@dataclass(slots=True)
class Plan:
    pools: Pools
    caller: Caller
    limits: Limits = _USUAL_LIMITS
    homes: Homes | None = None
    note_skipped: Callable[[str, str], None] = lambda stage, reason: None
    deadline: float | None = None  # on the event loop's clock, for every call but `serve`
    barred: Mapping[Purpose, Collection[str]] = field(default_factory=dict)  # as fallbacks
    allowed: Set[str] | None = None  # the only targets that may be called, for any purpose
    is_audit: bool = False
    has_started: bool = False  # its clock
    _reserved: Lease | None = None  # see `reserve`
    _seconds: float = 0

    def model(self, target: str) -> Model:
        """The target at a server that seems to be up, with no slot and no fallback."""
        servers = self.pools.by_name[target].servers
        if len(servers) > 1:
            servers = sorted(
                servers, key=lambda one: one.has_just_failed(Purpose.SERVE, self.limits)
            )
        return Model(servers[0], self.caller)

    def confine(self, targets: Set[str]) -> None:
        self.allowed = targets if self.allowed is None else self.allowed & targets

    def may_call(self, target: str, purpose: Purpose) -> bool:
        """It, or a fallback of it."""
        return self.allowed is None or bool(self._pools(target, purpose))

    def has_closed_breaker(self, target: str, purpose: Purpose) -> bool:
        """Is any server that `purpose` may use still trusted to serve?"""
        servers = [server for pool in self._pools(target, purpose) for server in pool.servers]
        breakers = (server.breaker(Purpose.SERVE, self.limits) for server in servers)
        return not all(breaker.is_open(limits) for breaker, limits in breakers)

    def beside(self) -> "Plan":
        """For calls that run at the same time as this plan's, with no deadline."""
        return replace(self, deadline=None, _reserved=None)

    def start_clock(self, seconds: float | None) -> None:
        self._seconds, self.has_started = seconds or 0, True
        self.deadline = None if seconds is None else asyncio.get_running_loop().time() + seconds

    def has_fair_time(self) -> bool:
        """Is at least half of the time still left?"""
        return (
            not self.deadline
            or self.deadline - asyncio.get_running_loop().time() >= self._seconds / 2
        )

    def is_late(self) -> bool:
        return self.deadline is not None and asyncio.get_running_loop().time() >= self.deadline

    async def call(self, target: str, purpose: Purpose, work: Callable[[Model], Awaitable[T]]) -> T:
        """Do `work` on the target, or on its fallbacks. Raises `BackendError`."""
        lease = Lease(self, target, purpose, await self._servers(target, purpose), None)
        try:
            await lease.acquire(self.deadline)
            return await lease.run(work)
        finally:
            lease.release()

    async def reserve(self, target: str, purpose: Purpose, fits: Fits | None = None) -> Lease:
        """Lease a server until `release`, whatever the deadline. Raises `BackendError`.

        Meanwhile, other calls to the same target go to that server first, and share its slot.
        """
        self._reserved = lease = Lease(
            self, target, purpose, await self._servers(target, purpose), fits
        )
        await lease.acquire(None)
        return lease

    def release(self) -> None:
        if self._reserved:
            self._reserved.release()
            self._reserved = None

    def has_slot_on(self, server: Server) -> bool:
        return self._reserved is not None and self._reserved.slot_on is server

    async def keep_home(self, purpose: Purpose, server: Server) -> None:
        if self.homes and purpose in _CARRY_THE_HISTORY:
            await self.homes.keep(server.name, server.key)

    def _pools(self, target: str, purpose: Purpose) -> list[Pool]:
        pools = self.pools.with_fallbacks[target]
        if len(pools) > 1 and purpose in self.barred:
            pools = [pools[0], *(one for one in pools[1:] if one.name not in self.barred[purpose])]
        return pools if self.allowed is None else [p for p in pools if p.name in self.allowed]

    async def _servers(self, target: str, purpose: Purpose) -> list[Server]:
        if not (pools := self._pools(target, purpose)):
            raise BackendError(Fault.BARRED, f"This request may not call targets.{target}.")
        if self._reserved and self._reserved.target == target and (first := self._reserved.slot_on):
            return [first, *(one for pool in pools for one in pool.servers if one is not first)]
        servers: list[Server] = []
        for pool in pools:
            if len(pool.servers) == 1:
                servers += pool.servers
                continue
            home = None
            if self.homes and purpose in _CARRY_THE_HISTORY:
                home = await self.homes.find(pool.name)
            servers += pool.ranked(purpose, self.limits, home)
        return servers
