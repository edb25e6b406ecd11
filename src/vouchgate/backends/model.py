"""One target: a model behind an endpoint, with its settings applied to every call."""

import math
import time
from collections.abc import Set

from msgspec import Struct

from vouchgate.backends.discovery import DiscoveredWindow
from vouchgate.backends.http import Endpoint, Purpose, Response
from vouchgate.backends.streams import whole_frames
from vouchgate.config import Target
from vouchgate.conversation.edits import with_one_system_message, with_system_prompt
from vouchgate.conversation.reply import Event, Finish, Reply, assemble
from vouchgate.conversation.request import Request
from vouchgate.errors import BackendError, Fault
from vouchgate.wire import sse
from vouchgate.wire.chat import dialects
from vouchgate.wire.documents import Fields, dump

_SUSPICION_SECONDS = 60  # a refusal that named no field may have had another cause


class Buffered(Struct, frozen=True):
    """A complete reply, and the bytes that it came as: a body, or a stream's frames."""

    reply: Reply
    sent: bytes | list[sse.Frame]


class Model:
    def __init__(self, name: str, target: Target, endpoint: Endpoint) -> None:
        self.name = name
        self.target = target
        self.endpoint = endpoint
        self.wire = endpoint.wire
        self._refused_until: dict[str, float] = {}
        discovers = endpoint.client.context_discovery and not target.context_window
        self._discovered = DiscoveredWindow(endpoint) if discovers else None

    async def window(self, deadline: float | None = None) -> int | None:
        if self._discovered:
            return await self._discovered.get(deadline)
        return self.target.context_window

    def close(self) -> None:
        if self._discovered:
            self._discovered.close()

    async def forward(self, fields: Fields, *, stream: bool) -> Response:
        """Open a `serve` call with fields that are already in this model's format."""
        body = self._body(self._with_effort(fields))
        return await self.endpoint.post(body, Purpose.SERVE, relayed=stream)

    async def serve(self, request: Request) -> Response:
        fields = self.wire.encode_request(with_system_prompt(request, self.target.system_prompt))
        return await self.forward(fields, stream=request.stream)

    async def attempt(self, request: Request, purpose: Purpose = Purpose.ATTEMPT) -> Buffered:
        request = with_one_system_message(with_system_prompt(request, self.target.system_prompt))
        fields = self._with_effort(self.wire.encode_request(request))
        ours = set()
        if dialects.lacks_plain_limit(fields):
            fields, ours = dialects.with_plain_limit(fields), {"max_tokens"}
        return await self._buffer(await self._post(fields, ours, purpose), stream=request.stream)

    async def ask(self, request: Request, purpose: Purpose, *, thinking: bool) -> Reply:
        """One of the gateway's own questions. The target's system prompt stays out of it."""
        fields = self.wire.encode_request(request)
        switches = {} if thinking else dialects.THINKING_OFF
        ours = dialects.ADJUSTABLE & {*fields, *switches}
        fields = self._with_effort(fields) | switches if thinking else fields | switches
        response = await self._post(fields, ours, purpose)
        return (await self._buffer(response, stream=False)).reply

    async def _post(self, fields: Fields, ours: Set[str], purpose: Purpose) -> Response:
        """Retry without each field of `ours` that the server refuses, and remember it."""
        dropped = {name for name in ours if time.monotonic() < self._refused_until.get(name, 0)}
        learnt: dict[str, float] = {}
        while True:
            try:
                body = self._body(dialects.without(fields, dropped))
                response = await self.endpoint.post(body, purpose)
            except BackendError as error:
                named = dialects.blamed(error, ours - dropped)
                # A refusal that names no field may still be about a switch.
                suspects = dialects.THINKING_OFF.keys() & (ours - dropped)
                if error.fault is not Fault.REFUSED or not (named or suspects):
                    raise
                dropped |= named or suspects
                until = math.inf if named else time.monotonic() + _SUSPICION_SECONDS
                learnt |= dict.fromkeys(named or suspects, until)
            else:
                self._refused_until |= learnt
                return response

    def _with_effort(self, fields: Fields) -> Fields:
        effort = self.target.reasoning_effort
        return self.wire.with_effort(fields, effort) if effort else fields

    def _body(self, fields: Fields) -> bytes:
        body = {**fields, "model": self.target.id}
        for name, value in self.target.extra_body.items():
            body.setdefault(name, value)
        for name in self.target.omit_body_fields:
            body.pop(name, None)
        return dump(body)

    async def _buffer(self, response: Response, *, stream: bool) -> Buffered:
        try:
            if not stream:
                body = await response.read()
                return Buffered(self.wire.decode_reply(body), body)
            blocks = [block async for block in whole_frames(response, self.wire)]
        finally:
            response.close()
        decoder, frames = self.wire.stream_decoder(), sse.frames(b"".join(blocks))
        events: list[Event] = []
        for count, frame in enumerate(frames, start=1):
            events += decoder.feed(frame)
            if events and isinstance(events[-1], Finish):
                return Buffered(assemble(events), frames[:count])
        raise BackendError(Fault.CUT_OFF, "The model server's stream ended before its last event.")
