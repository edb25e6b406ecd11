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


class Usage(Struct, frozen=True):
    """`input` is the whole prompt, cached tokens included."""

    input: int
    output: int
    cache_read: int = 0


class TokenLogprob(Struct, frozen=True):
    token: str
    logprob: float
    top_logprobs: tuple["TokenLogprob", ...] = ()


class Reply(Struct, frozen=True):
    parts: tuple[Part, ...]
    stop: Stop | None = None
    usage: Usage | None = None
    logprobs: tuple[TokenLogprob, ...] = ()

    @property
    def text(self) -> str:
        return text_of(self.parts, "")

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def refused(self) -> bool:
        return self.stop is Stop.REFUSAL or any(isinstance(part, Refusal) for part in self.parts)


class Delta(Struct, frozen=True):
    """More of the newest part, or the start of a part of another kind."""

    kind: type[Text | Reasoning | Refusal]
    text: str
    logprobs: tuple[TokenLogprob, ...] = ()


class CallStart(Struct, frozen=True):
    id: str
    name: str


class CallDelta(Struct, frozen=True):
    """More arguments. `position` counts the reply's calls from 0."""

    position: int
    arguments: str


class Finish(Struct, frozen=True):
    stop: Stop | None
    usage: Usage | None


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
    return Reply(parts, finish.stop, finish.usage, tuple(logprobs))
