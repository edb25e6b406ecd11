"""A Responses reply, whole or streamed, into the neutral model."""

import re
from typing import Any

from msgspec import Struct

from vouchgate.conversation.messages import Reasoning, Refusal, Text
from vouchgate.conversation.reply import (
    CallDelta,
    CallStart,
    Delta,
    Event,
    Finish,
    Stop,
    Usage,
)
from vouchgate.errors import BackendError, Fault
from vouchgate.wire import sse
from vouchgate.wire.documents import dump, load_reply, salvage, strings_found
from vouchgate.wire.faults import read_error
from vouchgate.wire.openai import read_logprobs

_INCOMPLETE = {"max_output_tokens": Stop.LENGTH, "content_filter": Stop.REFUSAL}
_DELTAS: dict[str, type[Text | Reasoning | Refusal]] = {
    "response.output_text.delta": Text,
    "response.refusal.delta": Refusal,
    "response.reasoning_text.delta": Reasoning,
    "response.reasoning_summary_text.delta": Reasoning,
}
_DONE = (None, "", "completed", "stop", "tool_calls")  # LiteLLM gives Chat's finish reason
_LAST_EVENTS = (b'"response.completed"', b'"response.incomplete"', b'"response.failed"')
_SIGNATURE = re.compile(rb'"encrypted_content": ?("[^"]+")')
_PARAGRAPH = Delta(Reasoning, "\n\n")


class _Content(Struct):
    type: str = ""
    text: str = ""
    refusal: str = ""
    logprobs: Any = None

    @property
    def is_odd(self) -> bool:
        """As a part of a message."""
        return not self.refusal and self.type not in ("output_text", "text")


class _Item(Struct):
    type: str
    role: Any = None
    status: Any = None
    id: str | None = None
    content: list[_Content] | None = None
    summary: list[_Content] | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    execution: str | None = None

    @property
    def is_call(self) -> bool:
        return self.type in ("function_call", "custom_tool_call") or (
            self.type == "tool_search_call" and self.execution == "client"
        )

    @property
    def is_odd(self) -> bool:
        if self.type != "message":
            return self.type != "reasoning" and not self.is_call
        is_models = self.role in (None, "", "assistant")
        return not is_models or any(part.is_odd for part in self.content or ())

    @property
    def is_unfinished(self) -> bool:
        return self.type == "message" and self.status not in _DONE


class _Why(Struct):
    reason: str | None = None


class _Response(Struct):
    status: str | None = None
    output: list[_Item] | None = None
    incomplete_details: _Why | None = None
    usage: Any = None
    error: Any = None


class _Event(Struct):
    type: str = ""
    output_index: int | None = None
    item_id: str | None = None
    summary_index: int = 0
    item: _Item | None = None
    delta: Any = None
    logprobs: Any = None
    response: _Response | None = None
    error: Any = None


class _Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Struct):
    input_tokens: int
    output_tokens: int | None = None
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None


class _Progress(Struct):
    """How much of one output item has been passed on."""

    position: int | None = None
    has_content: bool = False
    texts: list[str] = []  # its deltas


def decode_reply(body: bytes) -> list[Event]:
    response = load_reply(body, _Response)
    if response.output is None and not response.error:
        raise BackendError(Fault.MALFORMED, "The reply has no output.")
    return _StreamDecoder().finish(response)


class _StreamDecoder:
    """Decodes a stream, even where a server sends no deltas or, like llama.cpp, numbers no item."""

    def __init__(self) -> None:
        self._items: dict[str | int | None, _Progress] = {}
        self._calls = 0
        self._is_odd = self._has_unfinished = False

    def feed(self, frame: sse.Frame) -> list[Event]:
        event = load_reply(frame.data, _Event)
        if event.error or event.type == "error":
            raise read_error(frame.data)
        if isinstance(event.delta, str):
            return self._more(event, event.delta)
        match event.type:
            case "response.output_item.added" if event.item:
                return self._start(event.item, event.output_index)
            case "response.output_item.done" if event.item:
                return self._complete(event.item, event.output_index)
            case "response.reasoning_summary_part.added" if event.summary_index:
                return [_PARAGRAPH]
            case "response.completed" | "response.incomplete" | "response.failed":
                return self.finish(event.response or _Response(), event.type.partition(".")[2])
        return []

    def _find(self, *keys: str | int | None) -> _Progress | None:
        return next(
            (self._items[key] for key in keys if key is not None and key in self._items), None
        )

    def _start(self, item: _Item, index: int | None) -> list[Event]:
        self._is_odd |= item.is_odd
        progress = _Progress(self._calls if item.is_call else None)
        self._items |= dict.fromkeys((index, item.id or None, item.call_id or None, None), progress)
        self._calls += item.is_call
        if not item.is_call:
            return []
        name = item.name or item.type.removesuffix("_call")
        return [CallStart(item.call_id or "", name, item.namespace)]

    def _more(self, event: _Event, text: str) -> list[Event]:
        progress = self._find(event.item_id, event.output_index)
        if progress is None:
            progress = self._items.setdefault(None, _Progress())
            self._items |= dict.fromkeys((event.item_id, event.output_index), progress)
        if event.type in _DELTAS:
            progress.has_content = True
            progress.texts.append(text)
            return [Delta(_DELTAS[event.type], text, read_logprobs(event.logprobs))]
        if progress.position is None or not text:
            self._is_odd |= bool(text) and "reasoning" not in event.type
            return []
        progress.has_content = True
        return [CallDelta(progress.position, text)]

    def _complete(self, item: _Item, index: int | None) -> list[Event]:
        progress = self._find(item.id, item.call_id, index)
        self._inspect(item, progress)
        events = [] if progress else self._start(item, index)
        progress = progress or self._items[None]
        if progress.has_content:
            return events
        progress.has_content = True
        if progress.position is None:
            return _said(item)
        given = item.input if item.type == "custom_tool_call" else item.arguments
        text = given if isinstance(given, str) else dump(given or {}).decode()
        return [*events, CallDelta(progress.position, text)]

    def _inspect(self, done: _Item, progress: _Progress | None) -> None:
        self._is_odd |= done.is_odd
        if done.type == "message" and progress and (streamed := "".join(progress.texts)):
            self._is_odd |= any(part.text.strip() not in streamed for part in done.content or ())
        self._has_unfinished |= done.is_unfinished

    def finish(self, response: _Response, announced: str | None = None) -> list[Event]:
        """`announced` is the status that a stream's last event is named after."""
        status, why = response.status or announced, (response.incomplete_details or _Why()).reason
        if response.error or status == "failed":
            raise read_error(dump({"error": response.error or "The response failed."}))
        events: list[Event] = []
        for index, item in enumerate(() if self._items else response.output or ()):
            events += self._start(item, index) + self._complete(item, index)
        for item in response.output or ():
            self._inspect(item, self._find(item.id))
        stop = Stop.UNKNOWN if status else None
        if status == "completed":
            stop = Stop.TOOL_CALLS if self._calls else Stop.END
            self._is_odd |= self._has_unfinished or bool(why) or announced not in (None, status)
        elif status == "incomplete":
            stop = _INCOMPLETE.get(why or "", Stop.UNKNOWN)
        return [*events, Finish(stop, read_usage(response.usage), is_odd=self._is_odd)]


def _said(item: _Item) -> list[Event]:
    if item.type == "reasoning":
        thought = "".join(part.text for part in item.content or ())
        summary = _PARAGRAPH.text.join(part.text for part in item.summary or ())
        return [Delta(Reasoning, thought + summary)] if thought or summary else []
    return [
        Delta(Refusal, part.refusal)
        if part.refusal
        else Delta(Text, part.text, read_logprobs(part.logprobs))
        for part in item.content or ()
        if item.type == "message" and (part.text or part.refusal)
    ]


def read_usage(counts: object) -> Usage | None:
    usage = salvage(counts, _Usage)
    if usage is None:
        return None
    details = usage.input_tokens_details or _Details()
    return Usage(
        usage.input_tokens,
        usage.output_tokens or 0,
        details.cached_tokens or 0,
        details.cache_write_tokens or 0,
        (usage.output_tokens_details or _Details()).reasoning_tokens or 0,
    )


def stream_decoder() -> _StreamDecoder:
    return _StreamDecoder()


def ends_stream(block: bytes) -> bool:
    """Whether the frames include a last event.

    An `error` event is not the last: the `response.failed` that Codex reads follows it.
    """
    return sse.has_event(block, _LAST_EVENTS)


def signatures_in(block: bytes) -> list[str]:
    return strings_found(_SIGNATURE, block)
