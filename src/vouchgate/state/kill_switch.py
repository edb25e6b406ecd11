"""The kill switch, shared by all that share a state store."""

import logging
import time

from msgspec import Struct

from vouchgate.state.records import Record
from vouchgate.state.store import Store

log = logging.getLogger(__name__)

_SECONDS = 365 * 86_400


class _Position(Struct, frozen=True, order=True):
    set_at: float
    engaged: bool


class KillSwitch:
    """The newest position wins. A store that is down or has lost it is told again."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: _Position | None = None

    async def is_engaged(self) -> bool:
        record = await self._read()
        await record.change(self._newest)
        return self._known is not None and self._known.engaged

    async def set(self, engaged: bool) -> bool:
        """False if the store did not take it, so that only this process knows."""
        await self.is_engaged()
        # Later than the last position, even if another machine's clock set that.
        after = self._known.set_at + 0.001 if self._known else 0
        position = _Position(max(time.time(), after), engaged)
        self._newest(position)
        await self.is_engaged()
        stored = (await self._read()).value  # a store that is away seems to take every write
        return stored is not None and stored >= position

    async def _read(self) -> Record[_Position]:
        record = Record(self._store, _SECONDS, _Position, "kill switch")
        record.found(*await self._store.get([record.key], _SECONDS))
        return record

    def _newest(self, found: _Position | None) -> _Position | None:
        if found and (self._known is None or found > self._known):
            if found.engaged != bool(self._known and self._known.engaged):
                log.warning("The kill switch is %s.", "engaged" if found.engaged else "released")
            self._known = found
        return self._known
