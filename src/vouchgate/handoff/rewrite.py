"""Plan a handoff once, and apply it to every request that shares its history."""

import msgspec
from msgspec import Struct, structs

from vouchgate.conversation.fingerprints import Anchor, Fingerprints, name_of
from vouchgate.conversation.messages import (
    Media,
    Message,
    Text,
    ToolCall,
    ToolResult,
    media_in,
    parts_in,
    unmarked,
)
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Turn
from vouchgate.handoff.digest import first_task, kept_media, write_digest
from vouchgate.handoff.note import write_note

_FRAMING = 40  # no format wraps a call or a result in fewer bytes


class Rewrite(Struct, frozen=True):
    """A planned handoff, stored with the turn.

    `results` ends at the last tool result, and `whole` with the request.
    """

    results: Anchor
    whole: Anchor
    note: str
    digest: str | None = None

    @property
    def name(self) -> str:
        return name_of(self.results.fingerprint, self.note, self.digest)


def after_last_result(turn: Turn) -> int | None:
    for index in range(turn.end - 1, turn.start, -1):
        if turn.read[index].role == "tool":
            return index + 1
    return None


def plan(turn: Turn, prints: Fingerprints, rejected: str, *, compact: bool) -> Rewrite | None:
    """Plan the handoff's note and digest. None for a turn without tool steps."""
    results = after_last_result(turn)
    if results is None:
        return None
    end = results
    while end < turn.end and turn.messages[end].role != "assistant":
        end += 1
    digest = write_digest(turn, end) if compact and turn.start >= 0 else None
    if digest and _size(digest) >= _replaced_size(turn, end):
        digest = None
    return Rewrite(prints.anchor(results), prints.anchor(end), write_note(rejected), digest)


def rewritten(request: Request, turn: Turn, prints: Fingerprints, rewrite: Rewrite) -> Request:
    """Apply a planned handoff to `request`, which must extend `rewrite.results`."""
    messages, end = request.messages, rewrite.results.count
    note = Text(rewrite.note, ends_prefix=True)
    if rewrite.digest is None:
        prefix = [*messages[:end], Message("user", (note,))]
    else:
        # A client may end each request with a passing message, which it does not send again.
        end = rewrite.whole.count if prints.extends(rewrite.whole) else end
        media = kept_media(turn, end)
        prefix = _compacted(turn, end, [Text(rewrite.digest), *media, note])
    return structs.replace(request, messages=(*prefix, *messages[end:]))


def _compacted(turn: Turn, end: int, added: list[Text | Media]) -> list[Message]:
    start = first_task(turn).start
    task = turn.messages[start]
    instructions = [m for m in turn.messages[start + 1 : end] if m.is_instruction and m.parts]
    # These are written anew, so that nothing which a client churns can change their bytes.
    return [
        *turn.messages[:start],
        task.with_parts(map(unmarked, [*task.parts, *added])),
        *(message.with_parts(map(unmarked, message.parts)) for message in instructions),
    ]


def _replaced_size(turn: Turn, end: int) -> int:
    replaced = turn.messages[first_task(turn).start + 1 : end]
    parts = list(parts_in(message for message in replaced if not message.is_instruction))
    size = sum(len(media.url or "") for media in media_in(parts))
    size -= sum(len(media.url or "") for media in kept_media(turn, end))
    for part in parts:
        if isinstance(part, ToolCall):
            size += _FRAMING + len(part.name) + len(part.arguments)
        elif isinstance(part, ToolResult):
            size += _FRAMING + _size(part.text)
        elif isinstance(part, Text):
            size += _size(part.text)
    return size


def _size(text: str) -> int:
    return len(msgspec.json.encode(text))
