"""A Messages reply, whole or streamed, into the neutral model."""

import re
from typing import Any

from msgspec import Struct, structs

from vouchgate.conversation.messages import Reasoning, Refusal, Text
from vouchgate.conversation.reply import (
    CallDelta,
    CallStart,
    Delta,
    Event,
    Finish,
    Stop,
    Usage,
    later_stop,
)
from vouchgate.errors import BackendError, Fault
from vouchgate.wire import sse
from vouchgate.wire.documents import dump, load_reply, salvage, strings_found, without_none
from vouchgate.wire.faults import read_error

_STOPS = {
    "end_turn": Stop.END,
    "stop_sequence": Stop.END,
    "tool_use": Stop.TOOL_CALLS,
    "max_tokens": Stop.LENGTH,
    "model_context_window_exceeded": Stop.LENGTH,
    "refusal": Stop.REFUSAL,
}
_DELTAS = {  # the kinds of block that are read, and what may continue each
    "text": ("text_delta", "citations_delta"),
    "thinking": ("thinking_delta", "signature_delta"),
    "redacted_thinking": (),
    "tool_use": ("input_json_delta",),
}
_SIGNATURE = re.compile(rb'"(?:signature|data)": ?("[^"]+")')


class _Details(Struct):
    explanation: str | None = None


class _Block(Struct):
    """A block, a delta of one, or the delta of the message."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    partial_json: str = ""
    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: _Details | None = None

    @property
    def has_stray_text(self) -> bool:
        return bool(self.text) and self.type not in ("text", "text_delta")


class _Message(_Block):
    role: Any = None
    content: list[_Block] | None = None
    usage: Any = None
    error: Any = None

    @property
    def is_odd(self) -> bool:
        return self.type not in ("", "message") or self.role not in (None, "", "assistant")


class _Event(Struct):
    type: str = ""
    index: int = 0
    message: _Message | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    usage: Any = None
    error: Any = None


class _OutputDetails(Struct):
    thinking_tokens: int | None = None


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: int | None = None


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _CacheWrites | None = None
    output_tokens_details: _OutputDetails | None = None


def decode_reply(body: bytes) -> list[Event]:
    message = load_reply(body, _Message)
    if message.error:
        raise read_error(body)
    if message.content is None:
        raise BackendError(Fault.MALFORMED, "The reply has no content.")
    decoder = _StreamDecoder(is_odd=message.is_odd)
    events = [
        event
        for index, block in enumerate(message.content)
        for event in (*decoder.start(index, block), *decoder.stop(index))
    ]
    decoder.count(message.usage)
    decoder.end(message)
    return [*events, *decoder.finish()]


class _StreamDecoder:
    def __init__(self, *, is_odd: bool = False) -> None:
        self._is_odd = is_odd
        self._kinds: dict[int, str] = {}
        self._stop: Stop | None = None
        self._usage = _Usage()
        self._ending = _Block()
        self._positions: dict[int, int] = {}
        self._calls = 0
        self._unsent: dict[int, object] = {}  # a call's input, until a delta replaces it

    def feed(self, frame: sse.Frame) -> list[Event]:
        event = load_reply(frame.data, _Event)
        if event.error or event.type == "error":
            raise read_error(frame.data)
        self.count(event.message.usage if event.message else event.usage)
        if event.message:
            self._is_odd |= event.message.is_odd or bool(event.message.content)
        match event.type:
            case "content_block_start" if event.content_block:
                return self.start(event.index, event.content_block)
            case "content_block_delta" if event.delta:
                return self._more(event.index, event.delta)
            case "content_block_stop":
                return self.stop(event.index)
            case "message_delta" if event.delta:
                self.end(event.delta)
            case "message_stop":
                return self.finish()
            case _:
                self._is_odd |= bool(event.content_block or event.delta)
        return []

    def start(self, index: int, block: _Block) -> list[Event]:
        self._kinds[index] = block.type
        self._is_odd |= block.type not in _DELTAS or block.has_stray_text
        if block.type == "tool_use":
            self._positions[index], self._unsent[index] = self._calls, block.input or {}
            self._calls += 1
            return [CallStart(block.id, block.name)]
        if block.type in ("thinking", "redacted_thinking"):
            return [Delta(Reasoning, block.thinking)]
        return [Delta(Text, block.text)] if block.type == "text" and block.text else []

    def _more(self, index: int, delta: _Block) -> list[Event]:
        fitting = _DELTAS.get(self._kinds.get(index, "text"), ())
        self._is_odd |= delta.type not in fitting or delta.has_stray_text
        if delta.partial_json and index in self._positions:
            self._unsent.pop(index, None)
            return [CallDelta(self._positions[index], delta.partial_json)]
        if delta.thinking:
            return [Delta(Reasoning, delta.thinking)]
        return [Delta(Text, delta.text)] if delta.text else []

    def stop(self, index: int) -> list[Event]:
        if index not in self._unsent:
            return []
        return [CallDelta(self._positions[index], dump(self._unsent.pop(index)).decode())]

    def count(self, usage: object) -> None:
        """Update the usage. Each count is a running total, and may be left out if unchanged."""
        if newer := salvage(usage, _Usage):
            self._usage = structs.replace(self._usage, **without_none(structs.asdict(newer)))

    def end(self, ending: _Block) -> None:
        if ending.stop_reason:
            self._ending = ending
            self._stop = later_stop(self._stop, _STOPS.get(ending.stop_reason, Stop.UNKNOWN))

    def finish(self) -> list[Event]:
        ending = self._ending
        why = ending.stop_details and ending.stop_details.explanation
        refusal = [Delta(Refusal, why)] if why else []
        return [
            *refusal,
            Finish(self._stop, _total(self._usage), ending.stop_sequence, self._is_odd),
        ]


def read_usage(counts: object) -> Usage | None:
    return _total(salvage(counts, _Usage) or _Usage())


def _total(usage: _Usage) -> Usage | None:
    if usage.input_tokens is None:
        return None
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    thought = (usage.output_tokens_details or _OutputDetails()).thinking_tokens or 0
    total = usage.input_tokens + read + written
    for_an_hour = (usage.cache_creation or _CacheWrites()).ephemeral_1h_input_tokens or 0
    return Usage(total, usage.output_tokens or 0, read, written, thought, for_an_hour)


def stream_decoder() -> _StreamDecoder:
    return _StreamDecoder()


def ends_stream(block: bytes) -> bool:
    return sse.has_event(block, (b'"message_stop"', b'"error"'))


def signatures_in(block: bytes) -> list[str]:
    return strings_found(_SIGNATURE, block)
