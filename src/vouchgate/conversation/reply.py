"""A model's reply, whole or as a stream of events."""

from enum import StrEnum
from typing import assert_never

from msgspec import Struct

from vouchgate.conversation.messages import Part, Reasoning, Refusal, Text, ToolCall, text_of


class Stop(StrEnum):
    END = "end"
    TOOL_CALLS = "tool_calls"
    LENGTH = "length"
    REFUSAL = "refusal"
    UNKNOWN = "unknown"


def later_stop(earlier: Stop | None, later: Stop | None) -> Stop | None:
    """Of two reasons in one stream. A reply that was cut or refused does not become whole."""
    return earlier if earlier in (Stop.LENGTH, Stop.REFUSAL, Stop.UNKNOWN) else later or earlier


class Usage(Struct, frozen=True):
    """Token counts. `input` is the whole prompt, cached tokens included."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0  # a part of `output`
    cache_write_1h: int = 0  # a part of `cache_write`


class TokenLogprob(Struct, frozen=True):
    token: str
    logprob: float
    top_logprobs: tuple["TokenLogprob", ...] = ()
    encoded: tuple[int, ...] | None = None  # a token may be a part of a character


class Reply(Struct, frozen=True):
    parts: tuple[Part, ...]
    stop: Stop | None = None
    usage: Usage | None = None
    logprobs: tuple[TokenLogprob, ...] = ()
    stop_sequence: str | None = None
    is_odd: bool = False  # the server sent content that `parts` lack, or contradicted itself

    @property
    def text(self) -> str:
        return text_of(self.parts, "")

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def refused(self) -> bool:
        return self.stop is Stop.REFUSAL or any(isinstance(part, Refusal) for part in self.parts)

    @property
    def flaw(self) -> str | None:
        """Why nothing may rest on it. A refusal and a cut at the token limit are no flaws."""
        if self.is_odd:
            return "it has content that is neither the model's text nor a call, or is inconsistent"
        if self.stop is None:
            return "it has no stop reason"
        if self.stop is Stop.UNKNOWN:
            return "its stop reason is an error, or is unknown"
        if self.stop is Stop.TOOL_CALLS and not self.calls:
            return "it stopped for a call that it does not have"
        return None


class Delta(Struct, frozen=True):
    """More of the newest part, or the start of a part of another kind."""

    kind: type[Text | Reasoning | Refusal]
    text: str
    logprobs: tuple[TokenLogprob, ...] = ()


class CallStart(Struct, frozen=True):
    id: str
    name: str
    namespace: str | None = None


class CallDelta(Struct, frozen=True):
    """More arguments. `position` counts the reply's calls from 0."""

    position: int
    arguments: str


class Finish(Struct, frozen=True):
    stop: Stop | None
    usage: Usage | None
    stop_sequence: str | None = None
    is_odd: bool = False


Event = Delta | CallStart | CallDelta | Finish


def assemble(events: list[Event]) -> Reply:
    """The whole reply that a stream of events spells out."""
    runs: list[tuple[type[Text | Reasoning | Refusal] | CallStart, list[str]]] = []
    arguments: list[list[str]] = []
    logprobs: list[TokenLogprob] = []
    finish = Finish(None, None)
    for event in events:
        match event:
            case Delta():
                if not runs or runs[-1][0] is not event.kind:
                    runs.append((event.kind, []))
                runs[-1][1].append(event.text)
                logprobs += event.logprobs
            case CallStart():
                arguments.append([])
                runs.append((event, arguments[-1]))
            case CallDelta():
                arguments[event.position].append(event.arguments)
            case Finish():
                finish = event
            case _:
                assert_never(event)
    parts = tuple(
        ToolCall(head.id, head.name, "".join(pieces))
        if isinstance(head, CallStart)
        else head("".join(pieces))
        for head, pieces in runs
    )
    return Reply(
        parts, finish.stop, finish.usage, tuple(logprobs), finish.stop_sequence, finish.is_odd
    )


def events_of(reply: Reply) -> list[Event]:
    """The shortest stream that spells out `reply`."""
    events: list[Event] = []
    logprobs, position = reply.logprobs, 0
    for part in reply.parts:
        if isinstance(part, ToolCall):
            events += (CallStart(part.id, part.name), CallDelta(position, part.arguments))
            position += 1
        elif isinstance(part, Text):
            events.append(Delta(Text, part.text, logprobs))
            logprobs = ()
        elif isinstance(part, Reasoning | Refusal):
            events.append(Delta(type(part), part.text))
    return [*events, Finish(reply.stop, reply.usage, reply.stop_sequence, reply.is_odd)]
