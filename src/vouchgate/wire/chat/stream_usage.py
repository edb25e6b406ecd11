"""Have a Chat stream counted, though its client did not ask for the counts."""

from contextlib import suppress

from vouchgate.conversation.messages import Json
from vouchgate.errors import BackendError
from vouchgate.wire import sse
from vouchgate.wire.documents import Fields, load_reply, optional


def asks_for_usage(fields: Fields) -> bool:
    return bool(_options(fields).get("include_usage"))


def asking_for_usage(fields: Fields) -> Fields:
    return {**fields, "stream_options": _options(fields) | {"include_usage": True}}


def without_usage(block: bytes) -> bytes:
    """Such a client may index `choices[0]` of every chunk."""
    if b'_tokens"' not in block:
        return block
    return b"".join(frame.raw for frame in sse.frames(block) if not _only_counts(frame.data))


def _options(fields: Fields) -> Json:
    given = fields.get("stream_options")
    return given if isinstance(given, dict) else optional(fields, "stream_options", Json) or {}


def _only_counts(data: bytes) -> bool:
    with suppress(BackendError):
        event = load_reply(data, Json)
        return bool(event.get("usage")) and not (event.get("choices") or event.get("error"))
    return False
