"""The interface of a state store: bytes under keys, which expire when they go unused."""

from collections.abc import Sequence
from typing import Protocol


class Store(Protocol):
    """No method raises. A store that fails says so in the log, and behaves as if it were empty."""

    async def get(self, keys: Sequence[str], seconds: float) -> list[bytes | None]:
        """What is found is kept for about `seconds` more."""

    async def swap(
        self, key: str, old: bytes | None, new: bytes | None, seconds: float
    ) -> bytes | None:
        """Store `new` only if `old` is there now. Gives what is there afterwards."""

    async def close(self) -> None: ...
