"""Messages and their parts, the same for every wire format.

Loops over a whole history test `type(part) is Text`, which is three times as quick as `isinstance`.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, Literal, Self, final

from msgspec import Struct, structs

Json = dict[str, Any]
Role = Literal["system", "developer", "user", "assistant", "tool"]
INSTRUCTING = frozenset(("system", "developer"))


class _Decoded(Struct, frozen=True, kw_only=True, gc=False):
    # What the client sent, so that an encoder of that format can keep unknown fields.
    source: Json | None = None


@final
class Text(_Decoded, frozen=True):
    text: str
    ends_prefix: bool = False  # every later request of the turn begins with all up to here


@final
class Media(_Decoded, frozen=True):
    """Anything that is not text. Inline content is a `data:` URL."""

    kind: Literal["image", "audio", "file", "other"]
    url: str | None = None
    file_id: str | None = None
    name: str | None = None
    detail: str | None = None


@final
class Reasoning(_Decoded, frozen=True):
    text: str
    signature: str | None = None  # None in a format that signs nothing


@final
class Opaque(_Decoded, frozen=True):
    """What only its own provider understands, such as the record of a hosted tool's work."""

    kind: str


@final
class Refusal(_Decoded, frozen=True):
    text: str


@final
class ToolCall(_Decoded, frozen=True):
    id: str
    name: str
    arguments: str


@final
class ToolResult(_Decoded, frozen=True):
    call_id: str
    content: tuple[Text | Media, ...]
    is_error: bool | None = None

    @property
    def text(self) -> str:
        return text_of(self.content, "\n")


Part = Text | Media | Reasoning | Refusal | ToolCall | ToolResult | Opaque


class Message(_Decoded, frozen=True, dict=True, gc=True):
    """One message of a history. Tool results stand alone, in messages whose role is `tool`.

    A resent history reuses its messages, so their `vars` can keep what is slow to work out.
    """

    role: Role
    parts: tuple[Part, ...]
    edited: bool = False

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def is_instruction(self) -> bool:
        return self.role in INSTRUCTING

    def with_parts(self, parts: Iterable[Part]) -> Self:
        return structs.replace(self, parts=tuple(parts), edited=True)


def say(role: Role, text: str) -> Message:
    return Message(role, (Text(text),))


def unmarked(part: Part) -> Part:
    """The part without what a client moves about from one request to the next."""
    if type(part) is Text or part.source is None:
        return structs.replace(part, source=None)
    source = {key: part.source[key] for key in sorted(part.source) if key != "cache_control"}
    return structs.replace(part, source=source)


def text_of(parts: Sequence[Part], separator: str = "\n\n") -> str:
    if len(parts) == 1 and type(only := parts[0]) is Text:
        return only.text
    return separator.join([part.text for part in parts if type(part) is Text])


def parts_in(messages: Iterable[Message]) -> Iterator[Part]:
    return chain.from_iterable(map(attrgetter("parts"), messages))


def call_ids_in(messages: Iterable[Message]) -> list[str]:
    return [part.id for part in parts_in(messages) if type(part) is ToolCall]


def media_in(parts: Iterable[Part]) -> list[Media]:
    found = []
    for part in parts:
        if type(part) is Media:
            found.append(part)
        elif type(part) is ToolResult:
            for shown in part.content:
                if type(shown) is Media:
                    found.append(shown)
    return found
