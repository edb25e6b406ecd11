"""What a scripted backend says, and what it was asked."""

import asyncio
import itertools
import json
import math
from dataclasses import dataclass, field

from tests.support import strict_anthropic, strict_chat, strict_responses

PROVIDERS = {
    path: provider
    for provider in (strict_chat, strict_anthropic, strict_responses)
    for path in provider.PATHS
}
OUTPUT_TOKENS = 5
_issued = itertools.count()


@dataclass
class Say:
    """One scripted reply. `calls` are (name, arguments) or (name, arguments, id)."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    signed: bool = False  # give the reasoning a signature, or encrypted content
    refusal: str = ""
    finish: str | None = "auto"  # as Chat spells it; Anthropic's other reasons pass as they are
    top: dict | None = None  # the first token's alternatives, as probabilities
    tokens: list | None = None  # (token, probability) for the whole reply, in place of `top`
    prompt_tokens: int | None = None  # None: a quarter of the request's bytes
    cached_tokens: int = 0
    delay: float = 0
    after: asyncio.Event | None = None  # wait for this before replying
    status: int = 200
    body: bytes | dict | None = None  # sent as it is, in place of all the above
    headers: dict = field(default_factory=dict)
    frames: int | None = None  # stop the stream after so many frames (negative: before its end)
    then: str = (
        "end"  # or "drop" the connection, "hang", or send an "error" event; "vanish" at once
    )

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

    def input_tokens(self, call):
        """Cached ones included."""
        return len(call.raw) // 4 if self.prompt_tokens is None else self.prompt_tokens

    @property
    def logprobs(self):
        if self.tokens:
            return [
                {"token": token, "logprob": math.log(chance), "bytes": None, "top_logprobs": []}
                for token, chance in self.tokens
            ]
        top = [
            {"token": token, "logprob": math.log(chance), "bytes": list(token.encode())}
            for token, chance in (self.top or {}).items()
            if chance > 0
        ]
        return [{**first, "top_logprobs": top} for first in top[:1]]

    @property
    def finish_reason(self):
        if self.finish != "auto":
            return self.finish
        return "tool_calls" if self.calls else "stop"


@dataclass
class Call:
    """One request, received or recorded. Its methods read any of the three formats."""

    serial: int
    path: str
    headers: dict
    raw: bytes
    body: dict
    peer: tuple = ()
    cancelled: bool = False

    @property
    def purpose(self):
        return self.headers.get("x-vouchgate-purpose")

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def endpoint(self):
        return self.path.partition("?")[0]

    @property
    def format(self):
        return PROVIDERS[self.endpoint].FORMAT

    def texts(self):
        """Each non-empty system, user and assistant text, in order. No reasoning, no results."""
        return PROVIDERS[self.endpoint].texts(self.body)

    def tool_names(self):
        """The tools that the client runs, without their namespaces."""
        return PROVIDERS[self.endpoint].tool_names(self.body)

    def calls(self):
        """(id, name, arguments) for each call. Arguments that are JSON come parsed."""
        return PROVIDERS[self.endpoint].calls(self.body)

    def results(self):
        """(id, text) for each result. Several text parts are joined by newlines."""
        return PROVIDERS[self.endpoint].results(self.body)


class ErrorBody(dict):
    """An error in OpenAI's shape, which the backend sends in the shape of the format asked."""


HANG = Say(delay=3600)


def score(yes):
    return Say("yes", top={"yes": yes, "no": 1 - yes}, finish="length")


def error(status, message="It broke.", headers=None, **details):
    body = ErrorBody(error={"message": message, "type": "api_error", **details})
    return Say(status=status, body=body, headers=headers or {})


def fresh(prefix):
    """An id that no other backend, and no recording, has."""
    return f"{prefix}_issued{next(_issued):06}"


def pieces(text):
    return [text[start : start + 12] for start in range(0, len(text), 12)]


def named_event(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
