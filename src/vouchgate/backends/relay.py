"""An attempt that is passed on as it comes."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Self

from vouchgate.backends.http import Response
from vouchgate.backends.streams import wait_for_content, whole_frames
from vouchgate.conversation.messages import Reasoning
from vouchgate.conversation.reply import Delta, Event, Reply, Stop, assemble
from vouchgate.conversation.thinking import may_begin_thinking
from vouchgate.errors import BackendError
from vouchgate.wire import sse
from vouchgate.wire.format import Format


class Relay:
    blocks: AsyncIterator[bytes]

    def __init__(self, response: Response, wire: Format) -> None:
        assert response.meter
        self.response, self._meter = response, response.meter
        self._meter.kept = []
        self._frames = whole_frames(response, wire)

    @classmethod
    async def begun(cls, response: Response, wire: Format, *, shows_reasoning: bool) -> Self:
        """Once it has something for the client to see, or has ended. Raises `BackendError`."""

        def is_seen(event: Event) -> bool:
            if type(event) is not Delta:
                return True
            return bool(event.text.strip()) and (shows_reasoning or event.kind is not Reasoning)

        relay = cls(response, wire)
        try:
            relay.blocks = await wait_for_content(relay._frames, wire, is_seen)
        except BaseException as error:
            if isinstance(error, BackendError):
                response.fail(error)
            await relay.close()
            raise
        return relay

    @property
    def reply(self) -> Reply | None:
        """So far."""
        return self._meter.kept_reply()

    @property
    def has_begun_well(self) -> bool:
        reply = self.reply
        if not (reply and reply.parts) or reply.refused or reply.calls:
            return False
        return reply.stop is None or (reply.stop is not Stop.UNKNOWN and bool(reply.text.strip()))

    @property
    def may_think_in_text(self) -> bool:
        """Only a whole reply can have such reasoning set apart."""
        decoder, events = self._meter.wire.stream_decoder(), []
        with suppress(BackendError):
            for frame in sse.frames(b"".join(self._meter.kept or ())):
                events += decoder.feed(frame)
        return may_begin_thinking(assemble(events).text)

    async def close(self) -> None:
        await self._frames.aclose()
        self.response.close()
