"""What a scripted backend says, and what it was asked."""

import asyncio
import json
from dataclasses import dataclass, field


@dataclass
class Say:
    """One scripted reply. `calls` are (name, arguments) or (name, arguments, id)."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    refusal: str = ""
    finish: str | None = "auto"  # as Chat spells it
    top: dict | None = None  # the first token's alternatives, as probabilities
    prompt_tokens: int | None = None  # None: a quarter of the request's bytes
    cached_tokens: int = 0
    delay: float = 0
    after: asyncio.Event | None = None  # wait for this before replying
    status: int = 200
    body: bytes | dict | None = None  # sent as it is, in place of all the above
    headers: dict = field(default_factory=dict)
    frames: int | None = None  # stop the stream after so many frames (negative: before its end)
    then: str = "end"  # or "drop" the connection, or "hang"

    def tool_calls(self, serial):
        """(id, name, arguments as text) for each call."""
        return [
            (
                rest[0] if rest else f"call_{serial}_{position}",
                name,
                arguments if isinstance(arguments, str) else json.dumps(arguments),
            )
            for position, (name, arguments, *rest) in enumerate(self.calls)
        ]

    @property
    def finish_reason(self):
        if self.finish != "auto":
            return self.finish
        return "tool_calls" if self.calls else "stop"


@dataclass
class Call:
    serial: int
    path: str
    headers: dict
    raw: bytes
    body: dict
    peer: tuple
    cancelled: bool = False

    @property
    def purpose(self):
        return self.headers.get("x-vouchgate-purpose")

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


HANG = Say(delay=3600)


def score(yes):
    return Say("yes", top={"yes": yes, "no": 1 - yes}, finish="length")


def error(status, message="It broke.", headers=None, **details):
    body = {"error": {"message": message, "type": "api_error", **details}}
    return Say(status=status, body=body, headers=headers or {})
