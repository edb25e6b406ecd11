"""What one route or key has spent in one period, which every worker and replica adds to."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, Self

import msgspec
from msgspec import Struct

from vouchgate.conversation.fingerprints import name_of
from vouchgate.state.store import Store

_KEPT_SECONDS = 40 * 86_400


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


class _Total(Struct, frozen=True):
    usd: float = 0.0
    # Two workers that added the same amount would otherwise both see their own write succeed.
    write_id: str = ""
    format: Literal[1] = 1


def key_of(owner: str, period: Period) -> str:
    return name_of("spent", 1, owner, period)


async def add_to(store: Store, key: str, usd: float) -> float:
    """Gives the new total. Raises `StoreAwayError`, also where it would only read."""
    (stored,) = await store.get([key], _KEPT_SECONDS)
    if stored and not usd:
        return _usd(stored)
    while True:  # only a write tells an empty store from one that is away
        total = _Total(_usd(stored) + usd, secrets.token_hex(8))
        encoded = msgspec.json.encode(total)
        if (stored := await store.commit(key, stored, encoded, _KEPT_SECONDS)) == encoded:
            return total.usd


def _usd(stored: bytes | None) -> float:
    try:
        return msgspec.json.decode(stored, type=_Total).usd if stored else 0.0
    except msgspec.DecodeError:
        return 0.0
