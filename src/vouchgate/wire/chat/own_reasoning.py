"""The reasoning that a Chat model wants back with its calls, and that many clients drop."""

from collections.abc import Callable

from vouchgate.conversation.calls import arguments_of
from vouchgate.conversation.messages import Json, Reasoning, ToolCall
from vouchgate.conversation.reply import assemble
from vouchgate.wire import sse
from vouchgate.wire.chat.read_reply import DONE, decode_reply, stream_decoder
from vouchgate.wire.chat.read_request import Call
from vouchgate.wire.documents import Fields, load_reply, read, salvage
from vouchgate.wire.mending import object_at, objects_in

_SIGNATURE = "extra_content"  # on the first call. The others are on the message.
_DETAILS = "reasoning_details"
_TEXT = "reasoning_content"


def identity(call: ToolCall) -> list[object]:
    """More than its id, because some servers number their calls from 0 in each reply."""
    return [call.id, call.name, arguments_of(call)]


def found_in(body: bytes, *, streamed: bool, with_text: bool) -> tuple[ToolCall, Json] | None:
    """A reply's first call, and what goes back with it. Raises `BackendError`."""
    wanted = [_SIGNATURE, _DETAILS, *[_TEXT] * with_text]
    if b'"tool_calls"' not in body or not any(f'"{name}"'.encode() in body for name in wanted):
        return None
    if streamed:
        frames, decoder = sse.frames(body), stream_decoder()
        reply = assemble([event for frame in frames for event in decoder.feed(frame)])
        documents = [frame.data for frame in frames if frame.data != DONE]
    else:
        reply, documents = assemble(decode_reply(body)), [body]
    pieces = [
        object_at(choice, "delta" if streamed else "message")
        for document in documents
        for choice in objects_in(load_reply(document, Json).get("choices"))
    ]
    calls = [call for piece in pieces for call in objects_in(piece.get("tool_calls"))]
    details = [detail for piece in pieces for detail in objects_in(piece.get(_DETAILS))]
    own = {
        _SIGNATURE: next(filter(None, (call.get(_SIGNATURE) for call in calls)), None),
        _DETAILS: _joined(details) if streamed else details,
        _TEXT: "".join(part.text for part in reply.parts if type(part) is Reasoning),
    }
    kept = {name: own[name] for name in wanted if own[name]}
    return (reply.calls[0], kept) if reply.calls and kept else None


def restored(fields: Fields, recall: Callable[[ToolCall], Json | None]) -> Fields:
    """What the client did send back stays."""
    messages, is_changed = objects_in(read(fields, "messages")), False
    for message in messages:
        for first in objects_in(message.get("tool_calls"))[:1]:
            call = salvage(first, Call)
            for name, value in ((call and recall(call.neutral())) or {}).items():
                holder = first if name == _SIGNATURE else message
                if not holder.get(name):
                    holder[name], is_changed = value, True
    return fields | {"messages": messages} if is_changed else fields


def _joined(fragments: list[Json]) -> list[Json]:
    """A stream sends a block's text in pieces, and its signature last."""
    blocks: list[Json] = []
    for fragment in fragments:
        last = blocks[-1] if blocks else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(last.get("type")))
        is_same = all(last.get(name) == fragment.get(name) for name in ("type", "index"))
        if key and is_same and not last.get("signature"):
            text = f"{last.get(key) or ''}{fragment.get(key) or ''}"
            last |= {name: value for name, value in fragment.items() if value} | {key: text}
        else:
            blocks.append(fragment)
    return blocks
