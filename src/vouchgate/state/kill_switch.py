"""The kill switch, shared by all that share a state store."""

import logging
import time

import msgspec

from vouchgate.conversation.fingerprints import name_of
from vouchgate.quiet_log import QuietLog
from vouchgate.state.store import Store, StoreAwayError
from vouchgate.state.switch_copies import Copies, Position, decoded

log = logging.getLogger(__name__)

_KEY = name_of("kill switch")
_SECONDS = 365 * 86_400


class KillSwitch:
    """Once it has been set, only a store that says so releases it.

    A store that has lost the position, or has missed an engagement, is told again.
    """

    def __init__(self, store: Store, copies: Copies) -> None:
        self._store = store
        self._copies = copies
        self._log = QuietLog(log)
        self._was_engaged = False

    async def is_engaged(self) -> bool:
        return (await self.read())[0]

    async def read(self) -> tuple[bool, bool]:
        """Whether it is engaged, and whether the store has that."""
        try:
            position = await self._agree()
        except StoreAwayError:
            self._log.warning("The state store is away, so the kill switch counts as engaged.")
            return True, False
        is_engaged = position is not None and position.engaged
        if is_engaged != self._was_engaged:
            self._was_engaged = is_engaged
            log.warning("The kill switch is %s.", "engaged" if is_engaged else "released")
        return is_engaged, True

    async def set(self, engaged: bool) -> bool:
        """False if the store did not take it. Only an engagement then holds, in the copies."""
        (stored,) = await self._store.get([_KEY], _SECONDS)
        while True:
            position = self._after(stored, engaged)
            if engaged:
                self._copies.keep(position)
            encoded = msgspec.json.encode(position)
            try:
                stored = await self._store.commit(_KEY, stored, encoded, _SECONDS)
            except StoreAwayError:
                return False
            if stored == encoded:
                self._copies.keep(position)
                return True

    async def _agree(self) -> Position | None:
        """None if it was never set. Raises `StoreAwayError` only if it was."""
        (stored,) = await self._store.get([_KEY], _SECONDS)
        while True:
            found, position = decoded(stored), self._copies.newest()
            if found and not (position and position.engaged and position > found):
                position = found
            elif stored and not found:  # a damaged record may have been an engagement
                position = self._after(stored, engaged=True)
            if position is None:
                return None
            self._copies.keep(position)
            if position == found:
                return position
            # Only a write tells an empty store from one that is away.
            stored = await self._store.commit(_KEY, stored, msgspec.json.encode(position), _SECONDS)

    def _after(self, stored: bytes | None, engaged: bool) -> Position:
        """Later than every known position, whatever clock set that."""
        times = [one.set_at + 0.001 for one in (decoded(stored), self._copies.newest()) if one]
        return Position(max([time.time(), *times]), engaged)
