"""The records of one caller's conversation on one route."""

from dataclasses import dataclass
from typing import Any, TypeVar

from vouchgate.conversation.identity import Identity
from vouchgate.state.records import Record
from vouchgate.state.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Scope:
    store: Store
    idle_seconds: float
    route: str
    identity: Identity

    def record(self, shape: type[T], *key: object) -> Record[T]:
        owner = (self.route, self.identity.caller, self.identity.ids)
        return Record(self.store, self.idle_seconds, shape, *owner, *key)

    async def load(self, *records: Record[Any]) -> None:
        found = await self.store.get([record.key for record in records], self.idle_seconds)
        for record, stored in zip(records, found, strict=True):
            record.found(stored)
