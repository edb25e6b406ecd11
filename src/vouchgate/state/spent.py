"""What one route or key has spent in one period, which every worker and replica adds to."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, Self

import msgspec
from msgspec import Struct

from vouchgate.conversation.fingerprints import name_of
from vouchgate.state.store import Store

_KEPT_SECONDS = 40 * 86_400
_MOST_WRITERS = 64


class Period(NamedTuple):
    start: datetime
    end: datetime

    @classmethod
    def around(cls, time: float, per: str) -> Self:
        """In UTC. A week begins on Monday."""
        day = datetime.fromtimestamp(time, UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        if per == "month":
            first = day.replace(day=1)
            return cls(first, (first + timedelta(days=31)).replace(day=1))
        start = day - timedelta(days=day.weekday()) if per == "week" else day
        return cls(start, start + timedelta(days=7 if per == "week" else 1))


class Write(NamedTuple):
    """Names one addition, so that it can be tried again when the store's answer was lost."""

    writer: str
    number: int


class _Total(Struct, frozen=True):
    usd: float = 0.0
    # Two workers that added the same amount would otherwise both see their own write succeed.
    write_id: str = ""
    format: Literal[1] = 1
    last_writes: dict[str, int] = {}  # by writer, the most recent last


def key_of(owner: str, period: Period) -> str:
    return name_of("spent", 1, owner, period)


async def add_to(store: Store, key: str, usd: float, write: Write | None = None) -> float:
    """Gives the new total. Raises `StoreAwayError`, also where it would only read."""
    (stored,) = await store.get([key], _KEPT_SECONDS)
    if stored and not usd:
        return _total(stored).usd
    while True:  # only a write tells an empty store from one that is away
        before = _total(stored)
        if write and before.last_writes.get(write.writer) == write.number:
            return before.usd
        writes = [*before.last_writes.items()]
        if write:
            writes = [*(one for one in writes if one[0] != write.writer), write][-_MOST_WRITERS:]
        total = _Total(before.usd + usd, secrets.token_hex(8), last_writes=dict(writes))
        encoded = msgspec.json.encode(total)
        if (stored := await store.commit(key, stored, encoded, _KEPT_SECONDS)) == encoded:
            return total.usd


def _total(stored: bytes | None) -> _Total:
    try:
        return msgspec.json.decode(stored, type=_Total) if stored else _Total()
    except msgspec.DecodeError:
        return _Total()
