"""A request for one reply."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from vouchgate.conversation.messages import Json, Message, Text, media_in


class Tool(Struct, frozen=True):
    name: str
    description: str = ""
    schema: Json | None = None
    freeform: bool = False  # its input is any text, and not JSON


class ToolChoice(Struct, frozen=True):
    mode: Literal["auto", "none", "required"] = "auto"
    name: str | None = None
    allowed: tuple[str, ...] | None = None


class Origin(Struct, frozen=True):
    """A request as it arrived. Encoders keep the bytes of whatever still equals `decoded`."""

    format: str
    fields: Mapping[str, Any]
    decoded: "Request"


class Request(Struct, frozen=True):
    messages: tuple[Message, ...]
    system: tuple[Text, ...] = ()
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = ToolChoice()
    stream: bool = False
    stream_usage: bool = False
    max_tokens: int | None = None
    temperature: float | None = None
    top_logprobs: int | None = None
    choices: int = 1
    wants_audio: bool = False
    stable: int = 0  # so many messages begin every later request of the turn
    origin: Origin | None = None

    @property
    def has_media(self) -> bool:
        return any(media_in(part for message in self.messages for part in message.parts))
