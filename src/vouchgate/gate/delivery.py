"""The reply that a decision calls for: the buffered attempt, or a relayed call."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from vouchgate.backends.model import Buffered, Model
from vouchgate.backends.streams import whole_frames
from vouchgate.conversation.request import Request
from vouchgate.gate.decision import Decision
from vouchgate.gate.incoming import Incoming


@dataclass(frozen=True)
class Routed:
    decision: Decision
    incoming: Incoming
    model: Model
    attempt: Buffered | None = None  # only ever an accepted one
    rewritten: Request | None = None

    @asynccontextmanager
    async def reply(self) -> AsyncIterator[bytes | AsyncIterator[bytes]]:
        """The body in the client's format, all at once or as it comes. Raises `BackendError`."""
        incoming, model = self.incoming, self.model
        if self.attempt:
            sent = self.attempt.sent
            yield sent if isinstance(sent, bytes) else incoming.wire.replay(sent, incoming.request)
            return
        if self.rewritten or model.target.system_prompt:
            response = await model.serve(self.rewritten or incoming.request)
        else:
            response = await model.forward(
                incoming.envelope.fields, stream=incoming.envelope.stream
            )
        try:
            if incoming.envelope.stream:
                yield whole_frames(response, model.wire)
            else:
                yield await response.read()
        finally:
            response.close()
