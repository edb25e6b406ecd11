"""Server-sent events."""

import re
from contextlib import suppress
from typing import NamedTuple

import msgspec

from vouchgate.conversation.messages import Json
from vouchgate.errors import BackendError
from vouchgate.wire.documents import dump, load_reply

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_DOCUMENT = re.compile(rb"(?:\xef\xbb\xbf)?\s*[<{]")


class Frame(NamedTuple):
    data: bytes
    raw: bytes


class Splitter:
    """Regroups a byte stream so that every block ends at the end of a frame."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        if not self._pending and chunk.endswith(b"\n\n"):
            return chunk
        fresh = max(0, len(self._pending) - 2)
        self._pending += chunk
        end = max(
            found + len(blank) if (found := self._pending.rfind(blank, fresh)) >= 0 else 0
            for blank in (b"\n\n", b"\n\r\n")
        )
        block = bytes(self._pending[:end])
        del self._pending[:end]
        return block

    def rest(self) -> bytes:
        """A last frame that lacked its blank line. It may have been cut."""
        return bytes(self._pending).rstrip() + b"\n\n" if self._pending.strip() else b""


def begins_document(block: bytes) -> bool:
    """Does it start as a web page or a JSON object does, and no stream?"""
    return bool(_DOCUMENT.match(block))


def frames(block: bytes) -> list[Frame]:
    """The frames of `block` that carry data."""
    found = []
    for raw in _BLANK_LINE.split(block):
        lines = [line[5:].strip() for line in raw.splitlines() if line.startswith(b"data:")]
        if any(lines):
            found.append(Frame(b"\n".join(lines), raw + b"\n\n"))
    return found


def frames_from(block: bytes, words: tuple[bytes, ...]) -> list[Frame]:
    """The frames from the first that holds one of `words`. The rest are not worth splitting."""
    first = len(block)
    for word in words:
        if 0 <= (found := block.find(word)) < first:
            first = found
    return frames(block[block.rfind(b"\n\n", 0, first) + 1 :]) if first < len(block) else []


def frame(data: bytes, event: str | None = None) -> bytes:
    name = f"event: {event}\n".encode() if event else b""
    return name + b"data: " + b" ".join(data.splitlines()) + b"\n\n"


def typed_frame(event: Json) -> bytes:
    """A frame that is named after its event's `type`."""
    return frame(dump(event), "".join(str(event.get("type", "")).split()))


class _Typed(msgspec.Struct):
    type: msgspec.Raw = msgspec.Raw()


def has_event(block: bytes, types: tuple[bytes, ...]) -> bool:
    """Has any frame one of these `types`, each given as a JSON string?"""
    for found in frames_from(block, types):
        with suppress(BackendError):
            if bytes(load_reply(found.data, _Typed).type) in types:
                return True
    return False
