"""Typed records in a store, changed by compare-and-swap."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from vouchgate.conversation.fingerprints import name_of
from vouchgate.state.store import Store

T = TypeVar("T")


class Record(Generic[T]):
    """One key. `value` is what this request last saw there."""

    def __init__(self, store: Store, seconds: float, shape: type[T], *key: object) -> None:
        self.key = name_of(*key)
        self._store = store
        self._seconds = seconds
        self._shape = shape
        self._stored: bytes | None = None
        self.value: T | None = None

    def found(self, stored: bytes | None) -> None:
        self._stored = stored
        try:
            self.value = msgspec.json.decode(stored, type=self._shape) if stored else None
        except msgspec.DecodeError:
            self.value = None

    async def change(self, change: Callable[[T | None], T | None]) -> None:
        """If another request wrote first, `change` is applied again to what that one wrote."""
        while (value := change(self.value)) != self.value:
            encoded = None if value is None else msgspec.json.encode(value)
            stored = await self._store.swap(self.key, self._stored, encoded, self._seconds)
            self.found(stored)
            if stored == encoded:
                return

    async def set(self, value: T | None) -> None:
        await self.change(lambda _: value)
