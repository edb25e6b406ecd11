"""Name a history by what it says, whatever clients churn around that.

Stored turn state is found by these names, so a change here is a change of its format.
"""

import hashlib
from typing import assert_never

import msgspec
from msgspec import Struct

from vouchgate.conversation.calls import canonical_arguments
from vouchgate.conversation.churn import steady_instructions, unqueued, without_environment
from vouchgate.conversation.injected import without_attribution
from vouchgate.conversation.messages import (
    INSTRUCTING,
    Media,
    Opaque,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
    unmarked,
)
from vouchgate.conversation.request import Request

_encode = msgspec.json.Encoder(order="sorted").encode
_pack = msgspec.msgpack.Encoder().encode  # it copies text, where JSON has to escape it
_NOT_HASHED = (b"", hashlib.sha256(), b"")
_MOST_KEPT = 4000  # of one history. A hash takes more memory than a tiny message.


class Anchor(Struct, frozen=True):
    """The first `count` messages of one history."""

    count: int
    fingerprint: str


class Fingerprints:
    """The hashes of one history. A message is hashed when needed, and again only if it moves."""

    def __init__(self, request: Request) -> None:
        self._messages = request.messages
        self._hash = hashlib.sha256(_pack(_steady_essence(request.system)))
        self._known = [self._hash.digest()]

    def through(self, count: int) -> str:
        known = self._known
        for message in self._messages[len(known) - 1 : count]:
            before, after, digest = getattr(message, "hashed", _NOT_HASHED)
            if before != known[-1]:
                essence = _steady_essence if message.role in INSTRUCTING else _essence
                after = self._hash.copy()
                after.update(_pack((message.role, essence(message.parts))))
                digest = after.digest()
                if len(known) <= _MOST_KEPT:
                    vars(message)["hashed"] = known[-1], after, digest
            self._hash = after
            known.append(digest)
        return known[count].hex()

    def anchor(self, count: int) -> Anchor:
        return Anchor(count, self.through(count))

    def extends(self, anchor: Anchor) -> bool:
        return anchor.count <= len(self._messages) and self.anchor(anchor.count) == anchor


def name_of(*pieces: object) -> str:
    return hashlib.sha256(_encode(pieces)).hexdigest()


def _essence(parts: tuple[Part, ...]) -> list[object]:
    return [*filter(None, map(_essence_of, parts))]


def _steady_essence(parts: tuple[Part, ...]) -> list[object]:
    steady = (steady_instructions(one) if type(one) is str else one for one in _essence(parts))
    return [*filter(None, steady)]


def _essence_of(part: Part) -> object:
    if type(part) is Text:
        text = part.text
        if ">" in text[-9:]:  # most texts are spared the calls
            text = unqueued(without_environment(text))
        return without_attribution(text)
    if type(part) is ToolResult:
        return ("result", part.call_id, bool(part.is_error), _essence(part.content))
    if type(part) is ToolCall:
        return ("call", part.id, part.name, _encode(canonical_arguments(part)))
    match part:
        case Media(kind="other"):
            return (part.kind, _encode(unmarked(part).source))
        case Media():
            return (part.kind, part.url, part.file_id, part.name)
        case Refusal():
            return ("refusal", part.text)
        case Opaque():
            return ("opaque", part.kind)
        case Reasoning():
            return None
        case _:
            assert_never(part)
