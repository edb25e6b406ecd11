"""A Chat reply, whole or streamed, into the neutral model."""

from typing import Any

from msgspec import Struct

from vouchgate.conversation.messages import Json, Reasoning, Refusal, Text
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
from vouchgate.wire.chat.call_positions import CallPositions
from vouchgate.wire.chat.read_request import Call, Function
from vouchgate.wire.documents import dump, load_reply, salvage
from vouchgate.wire.faults import error_inside
from vouchgate.wire.openai import read_logprobs

DONE = b"[DONE]"
_STOPS = {
    reason: stop
    for stop, reasons in {
        Stop.END: "stop eos eos_token end end_turn stop_sequence complete",
        Stop.TOOL_CALLS: "tool_calls tool_call tool_use function_call",
        Stop.LENGTH: "length max_tokens model_length model_context_window_exceeded",
        Stop.REFUSAL: "content_filter refusal sensitive safety recitation prohibited_content",
        # The server gave up on the reply.
        Stop.UNKNOWN: "abort insufficient_system_resource network_error repetition",
    }.items()
    for reason in reasons.split()
}
_ROLES = (None, "", "assistant", "model")


class _Fragment(Struct):
    name: str | None = None
    arguments: str | Json | None = None
    input: str | None = None


class _CallFragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Fragment | None = None
    custom: _Fragment | None = None


class _Piece(Struct):
    type: str
    text: str = ""
    thinking: "str | list[_Piece] | None" = None

    @property
    def thought(self) -> str:
        if isinstance(self.thinking, list):
            return "".join(piece.text for piece in self.thinking)
        return self.thinking or ""

    @property
    def is_odd(self) -> bool:
        inner = self.thinking if isinstance(self.thinking, list) else ()
        is_thought = self.type == "thinking" and all(piece.type == "text" for piece in inner)
        return bool(self.text) if is_thought else self.type != "text"


class _Said(Struct):
    role: Any = None
    content: str | list[_Piece] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    audio: Any = None
    images: Any = None

    @property
    def is_odd(self) -> bool:
        if self.audio or self.images or self.role not in _ROLES:
            return True
        return isinstance(self.content, list) and any(piece.is_odd for piece in self.content)

    @property
    def text(self) -> str:
        if isinstance(self.content, list):  # as Mistral sends it
            return "".join(piece.text for piece in self.content if piece.type == "text")
        return self.content or ""

    @property
    def thought(self) -> str | None:
        if isinstance(self.content, list) and not (self.reasoning_content or self.reasoning):
            return "".join(piece.thought for piece in self.content)
        return self.reasoning_content or self.reasoning


class _Message(_Said):
    tool_calls: list[Call] | None = None
    function_call: Function | None = None


class _Delta(_Said):
    tool_calls: list[_CallFragment] | None = None
    function_call: _Fragment | None = None


class _Choice(Struct):
    index: int | None = None
    message: _Message | None = None
    delta: _Delta | None = None
    finish_reason: str | None = None
    logprobs: Any = None


class Completion(Struct):
    """A whole reply, or one chunk of a stream."""

    choices: list[_Choice] | None = None
    usage: Any = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _CompletionDetails(Struct):
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    completion_tokens_details: _CompletionDetails | None = None


class _Logprobs(Struct):
    content: Any = None


def decode_reply(body: bytes) -> list[Event]:
    completion = _completion(body)
    choice = _only_choice(completion)
    if choice is None or choice.message is None:
        raise BackendError(Fault.MALFORMED, "The reply has no message.")
    events = _deltas(choice.message, choice)
    calls = list(choice.message.tool_calls or ())
    if choice.message.function_call:
        calls.append(Call(choice.message.function_call.name, choice.message.function_call))
    for position, call in enumerate(call.neutral() for call in calls):
        events += (CallStart(call.id, call.name), CallDelta(position, call.arguments))
    is_odd = choice.message.is_odd or _says_more(choice.delta, choice.message.text)
    return [*events, Finish(_stop(choice), read_usage(completion.usage), is_odd=is_odd)]


def first_text(body: bytes) -> str:
    """The text of a reply that may have several choices."""
    message = (_completion(body).choices or [_Choice()])[0].message or _Message()
    return message.text or message.refusal or ""


class _StreamDecoder:
    def __init__(self) -> None:
        self._stop: Stop | None = None
        self._usage: Usage | None = None
        self._positions = CallPositions()
        self._is_empty = True
        self._is_odd = False

    def feed(self, frame: sse.Frame) -> list[Event]:
        if frame.data == DONE:
            if self._is_empty:  # as LM Studio answers a prompt that is too long
                raise BackendError(Fault.MALFORMED, "The model server's stream has no reply in it.")
            return [Finish(self._stop, self._usage, is_odd=self._is_odd)]
        chunk = _completion(frame.data)
        self._usage = read_usage(chunk.usage) or self._usage
        choice = _only_choice(chunk)
        if choice is None:
            return []
        self._is_empty = False
        if choice.finish_reason:
            self._stop = later_stop(self._stop, _stop(choice))
        if choice.delta is None:
            self._is_odd |= _says_more(choice.message, "")
            return []
        # A server may repeat the text so far as a `message`.
        self._is_odd |= choice.delta.is_odd or bool(choice.message and choice.message.is_odd)
        events = _deltas(choice.delta, choice)
        for fragment in choice.delta.tool_calls or ():
            events += self._call_events(fragment)
        if choice.delta.function_call:
            events += self._call_events(_CallFragment(function=choice.delta.function_call))
        return events

    def _call_events(self, fragment: _CallFragment) -> list[Event]:
        function = fragment.function or fragment.custom or _Fragment()
        named = bool(function.name)
        position, begins = self._positions.place(fragment.index, fragment.id, named=named)
        events: list[Event] = [CallStart(fragment.id or "", function.name or "")] if begins else []
        if piece := function.arguments or function.input:
            text = piece if isinstance(piece, str) else dump(piece).decode()
            events.append(CallDelta(position, text))
        return events


def stream_decoder() -> _StreamDecoder:
    return _StreamDecoder()


def ends_stream(block: bytes) -> bool:
    suspects = sse.frames_from(block, (DONE, b'"error"'))
    return any(map(_is_last, suspects))


def _is_last(frame: sse.Frame) -> bool:
    return frame.data == DONE or error_inside(frame.data) is not None


def _completion(data: bytes) -> Completion:
    if error := error_inside(data):
        raise error
    return load_reply(data, Completion)


def _only_choice(completion: Completion) -> _Choice | None:
    if not completion.choices:
        return None
    if len(completion.choices) > 1 or completion.choices[0].index:
        raise BackendError(Fault.MALFORMED, "The reply has more than one choice.")
    return completion.choices[0]


def _says_more(unread: _Message | _Delta | None, text: str) -> bool:
    """Of a whole reply's `delta`, or a chunk's `message`, which some clients would show."""
    if unread is None:
        return False
    return unread.is_odd or unread.text not in ("", text) or bool(unread.tool_calls)


def _deltas(said: _Said, choice: _Choice) -> list[Event]:
    logprobs = read_logprobs((salvage(choice.logprobs, _Logprobs) or _Logprobs()).content)
    events: list[Event] = []
    if reasoning := said.thought:
        events.append(Delta(Reasoning, reasoning))
    # Without text, logprobs beside reasoning describe a reasoning token.
    if said.text or (logprobs and not reasoning):
        events.append(Delta(Text, said.text, logprobs))
    if said.refusal:
        events.append(Delta(Refusal, said.refusal))
    return events


def _stop(choice: _Choice) -> Stop | None:
    reason = choice.finish_reason
    return _STOPS.get(reason.lower(), Stop.UNKNOWN) if reason else None


def read_usage(counts: object) -> Usage | None:
    usage = salvage(counts, _Usage)
    if usage is None:
        return None
    details = usage.prompt_tokens_details or _PromptDetails()
    return Usage(
        usage.prompt_tokens,
        # Some providers bill thinking, but count it only in the total.
        max(usage.completion_tokens or 0, (usage.total_tokens or 0) - usage.prompt_tokens),
        details.cached_tokens or 0,
        details.cache_write_tokens or 0,
        (usage.completion_tokens_details or _CompletionDetails()).reasoning_tokens or 0,
    )


def signatures_in(block: bytes) -> list[str]:
    """Always empty, because Chat signs no reasoning."""
    return []
