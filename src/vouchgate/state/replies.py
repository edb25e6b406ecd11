"""One caller's stored Responses replies, and whose each id of a provider's is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from vouchgate.conversation.fingerprints import name_of
from vouchgate.state.store import Store, StoreAwayError

T = TypeVar("T")

FORMAT = 1  # part of every key, so that no version misreads another's records
_CLAIM_SECONDS = 30 * 86_400  # OpenAI keeps a response for so long
_MOST_ANCESTORS = 32  # a chain is read so many links at a time


class Link(Struct, frozen=True, omit_defaults=True):
    """What one reply added to its conversation."""

    ancestors: list[str]  # the nearest first
    input: list[Raw]
    output: list[Raw]
    model: str | None
    providers_id: str | None = None  # set where only the provider has the whole history


class Claim(Struct, frozen=True):
    """A provider's id went to `caller`, in the reply that is stored as `reply`."""

    caller: str
    reply: str


def ancestors_after(id: str, link: Link) -> list[str]:
    return [id, *link.ancestors][:_MOST_ANCESTORS]


@dataclass(frozen=True)
class Replies:
    """Links are named by the gateway's own ids. Reading one renews it."""

    store: Store
    idle_seconds: float
    caller: str

    async def links(self, ids: Sequence[str]) -> dict[str, Link]:
        """Those that there are. Raises `StoreAwayError`."""
        found = await self._get(list(map(self._link_key, ids)), self.idle_seconds)
        return _decoded(ids, found, Link)

    async def chain(self, last: Link) -> list[Link] | None:
        """Oldest first, or None if any link is gone. Raises `StoreAwayError`."""
        chain = [last]
        while ids := chain[-1].ancestors:
            links = await self.links(ids)
            if len(links) < len(ids):
                return None
            chain += links.values()
        return chain[::-1]

    async def add(self, id: str, link: Link) -> bool:
        """Whether it was stored. `commit` would tell too, but would let it displace turn state."""
        key, encoded = self._link_key(id), msgspec.json.encode(link)
        await self.store.swap(key, None, encoded, self.idle_seconds)
        return await self.store.get([key], self.idle_seconds) == [encoded]

    async def claims(self, ids: Sequence[str]) -> dict[str, Claim]:
        """Those that there are, whichever caller's. Raises `StoreAwayError`."""
        return _decoded(ids, await self._get(list(map(_claim_key, ids)), _CLAIM_SECONDS), Claim)

    async def claim(self, id: str, reply: str, *, replaces: bool) -> bool:
        """False if the id stays another reply's. Some servers draw theirs from few numbers."""
        key, claim = _claim_key(id), msgspec.json.encode(Claim(self.caller, reply))
        stored = await self.store.swap(key, None, claim, _CLAIM_SECONDS)
        if replaces and stored != claim:
            stored = await self.store.swap(key, stored, claim, _CLAIM_SECONDS)
        return stored == claim and await self.store.get([key], _CLAIM_SECONDS) == [claim]

    async def _get(self, keys: list[str], seconds: float) -> list[bytes | None]:
        found = await self.store.get(keys, seconds)
        # A store that is away seems empty. Only `commit` tells, and this one changes nothing.
        if None in found and await self.store.commit(keys[found.index(None)], None, None, seconds):
            raise StoreAwayError
        return found

    def _link_key(self, id: str) -> str:
        return name_of("reply", FORMAT, self.caller, id)


def _claim_key(id: str) -> str:
    return name_of("claim", FORMAT, id)


def _decoded(ids: Sequence[str], found: list[bytes | None], shape: type[T]) -> dict[str, T]:
    records = {}
    for id, stored in zip(ids, found, strict=True):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):  # none, or a damaged one
            records[id] = msgspec.json.decode(stored or b"", type=shape)
    return records
