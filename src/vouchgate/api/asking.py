"""One Chat request, from a call's arguments to its answer."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from vouchgate.api.answer import Answer, answer_of
from vouchgate.conversation.messages import Refusal, Text
from vouchgate.conversation.reply import Delta, Event, assemble
from vouchgate.errors import RequestError
from vouchgate.gate.delivery import Body
from vouchgate.gate.gate import Gate
from vouchgate.trace.incoming import Incoming
from vouchgate.wire import CHAT, sse
from vouchgate.wire.documents import Envelope, open_envelope

OnText = Callable[[str], None]


@dataclass(frozen=True)
class Question:
    """A copy of the arguments, so the caller may change them while the gate works."""

    envelope: Envelope
    headers: dict[str, str]

    @classmethod
    def of(cls, fields: dict[str, Any], headers: Mapping[str, str] | None) -> Self:
        try:
            # The standard library writes half an emoji as an escape, which the reader mends.
            envelope = open_envelope(json.dumps(fields, allow_nan=False).encode())
        except (TypeError, ValueError) as error:
            raise RequestError(f"The request cannot be written as JSON: {error}.") from None
        given = dict(headers or {})
        for name, value in given.items():
            is_text = isinstance(name, str) and isinstance(value, str)
            if not (is_text and re.fullmatch(r"[\w.-]+", name, re.ASCII)):
                raise RequestError(f"`extra_headers`: {name!r} must be a header's name, with text.")
        return cls(envelope, {name.lower(): value for name, value in given.items()})

    async def ask(self, gate: Gate, on_text: OnText | None = None) -> Answer:
        """`on_text` is for a request that streams."""
        incoming = Incoming(CHAT, self.envelope, self.headers, gate.histories())
        journey = gate.begin(incoming)
        async with gate.serve(journey) as body:
            if on_text:
                reply = assemble(await _events(body, on_text))
                stamp = incoming.stamp(journey.trace.decision.model)
                body = CHAT.encode_reply(reply, incoming.request, stamp)
        assert isinstance(body, bytes)
        return answer_of(body, journey.trace)


async def _events(body: Body, on_text: OnText) -> list[Event]:
    decoder = CHAT.stream_decoder()
    events: list[Event] = []

    def read(block: bytes) -> None:
        for frame in sse.frames(block):
            for event in decoder.feed(frame):
                events.append(event)
                if isinstance(event, Delta) and event.kind in (Text, Refusal) and event.text:
                    on_text(event.text)

    if isinstance(body, bytes):
        read(body)
    else:
        async for block in body:
            read(block)
    return events
