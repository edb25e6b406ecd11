"""What a gateway knows of the kill switch without its state store."""

import mmap
import os
import struct
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from vouchgate.config.settings import State
from vouchgate.conversation.fingerprints import name_of

_TIME = struct.Struct("d")


class Position(Struct, frozen=True, order=True):
    set_at: float
    engaged: bool


_UNREADABLE = Position(0, engaged=True)  # any stored position is newer


def decoded(stored: bytes | None) -> Position | None:
    try:
        return msgspec.json.decode(stored, type=Position) if stored else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


class LastEngagement:
    """Its time, in memory that forked workers share. That works even where no disk does."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _TIME.size)

    def read(self) -> Position | None:
        (set_at,) = _TIME.unpack_from(self._memory)
        return Position(set_at, engaged=True) if set_at else None

    def note(self, position: Position) -> None:
        if position.engaged and position > (self.read() or _UNREADABLE):
            self._memory[:] = _TIME.pack(position.set_at)


class Copies:
    """One in this process, one for its fellow workers, and one in a file for the next start."""

    def __init__(self, state: State, data_dir: Path | None, shared: LastEngagement | None) -> None:
        # Gateways with different stores may share a folder. A new password is no new store.
        store = f"-{name_of(state.url.rpartition('@')[2])[:8]}" if state.url else ""
        self._path = data_dir.absolute() / f"kill-switch{store}.json" if data_dir else None
        self._shared = shared or LastEngagement()
        self._own: Position | None = None
        self._filed: Position | None = None

    def newest(self) -> Position | None:
        self._filed = self._read_file()
        return max(filter(None, (self._own, self._shared.read(), self._filed)), default=None)

    def keep(self, position: Position) -> None:
        self._own = position
        self._shared.note(position)
        if self._path and position != self._filed:
            with suppress(OSError):  # the next request tries again
                draft = self._path.with_suffix(f".{os.getpid()}")
                draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft.touch(mode=0o600)
                draft.write_bytes(msgspec.json.encode(position))
                draft.replace(self._path)
                self._filed = position

    def _read_file(self) -> Position | None:
        if not (self._path and os.access(self._path, os.F_OK)):  # cheap, as every request asks
            return None
        try:
            return decoded(self._path.read_bytes()) or _UNREADABLE
        except OSError:
            return _UNREADABLE
