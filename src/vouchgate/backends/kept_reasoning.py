"""Keep one model's signatures and reasoning, to send them back to it for the same caller alone."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

import msgspec

from vouchgate.backends.calls import Meter
from vouchgate.conversation.messages import Json, ToolCall
from vouchgate.errors import BackendError
from vouchgate.wire.chat import own_reasoning
from vouchgate.wire.documents import Fields, dump

_MOST_BYTES = 8 * 2**20
_ENTRY_BYTES = 200  # besides its content

Listener = Callable[[bytes, bool], None]  # given a whole reply, and whether it was a stream


class ListeningMeter(Meter, kw_only=True):
    listener: Listener
    blocks: list[bytes] = msgspec.field(default_factory=list)

    def saw_body(self, body: bytes) -> None:
        super().saw_body(body)
        self.listener(body, False)

    def saw_frames(self, block: bytes, *, last: bool) -> None:
        super().saw_frames(block, last=last)
        self.blocks.append(block)
        if last:
            self.listener(b"".join(self.blocks), True)
            self.blocks.clear()


class KeptReasoning:
    """In one worker's memory. A step that it lacks goes back as another model's would."""

    def __init__(self) -> None:
        self._kept: OrderedDict[bytes, bytes] = OrderedDict()
        self._size = 0

    def keep(self, caller: str | None, with_text: bool, body: bytes, streamed: bool) -> None:
        with suppress(BackendError, RecursionError):
            if found := own_reasoning.found_in(body, streamed=streamed, with_text=with_text):
                self._add(_key(caller, found[0]), dump(found[1]))

    def restored(self, fields: Fields, caller: str | None) -> Fields:
        def recall(call: ToolCall) -> Json | None:
            kept = self._kept.get(_key(caller, call))
            return msgspec.json.decode(kept, type=Json) if kept else None

        return own_reasoning.restored(fields, recall) if self._kept else fields

    def _add(self, key: bytes, content: bytes) -> None:
        if earlier := self._kept.pop(key, None):
            self._size -= len(earlier) + _ENTRY_BYTES
        self._kept[key] = content
        self._size += len(content) + _ENTRY_BYTES
        while self._size > _MOST_BYTES:
            self._size -= len(self._kept.popitem(last=False)[1]) + _ENTRY_BYTES


def _key(caller: str | None, call: ToolCall) -> bytes:
    named = msgspec.json.encode([caller, *own_reasoning.identity(call)], order="sorted")
    return hashlib.sha256(named).digest()
