"""Embeddings and text completions from one server of a target."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, closing
from functools import partial

from vouchgate.backends.http import Purpose, Response
from vouchgate.backends.model import Model
from vouchgate.backends.streams import whole_frames
from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.wire import CHAT, MESSAGES, sse
from vouchgate.wire.documents import Envelope, check_reply
from vouchgate.wire.faults import error_inside
from vouchgate.wire.plain_calls import PlainCall, with_model
from vouchgate.wire.usage import counts_in

_NOT_IMPLEMENTED = 501


class PlainModel(Model):
    """The target's settings for conversations, such as `extra_body`, do not apply."""

    def __init__(self, leased: Model, call: PlainCall) -> None:
        if leased.wire is MESSAGES:
            raise RequestError(
                f"targets.{leased.name} speaks {MESSAGES.NAME}, which has no /v1{call}. "
                "Use a route or a tier whose model speaks an OpenAI format.",
                code="unsupported_endpoint",
            )
        super().__init__(leased.server, leased.caller, leased._may_retry)
        self.wire = CHAT  # these replies count tokens as Chat does, on a Responses server too
        self._call = call

    async def relay(
        self, envelope: Envelope, until: AsyncExitStack
    ) -> bytes | AsyncIterator[bytes]:
        """A stream stays open as long as `until`. What raises here has sent the client nothing."""
        async with AsyncExitStack() as opened:
            response = opened.enter_context(closing(await self._open(envelope)))
            try:
                if not envelope.stream:
                    return await self._whole(response)
                blocks = await opened.enter_async_context(aclosing(whole_frames(response, CHAT)))
                first = await anext(blocks)
                if (frames := sse.frames(first)) and (error := error_inside(frames[0].data)):
                    raise error
            except BackendError as error:
                response.fail(error)
                raise
            until.push_async_exit(opened.pop_all())
        return _resumed(first, blocks, response)

    async def _open(self, envelope: Envelope) -> Response:
        sent = with_model(envelope.fields, self.id)
        try:
            return await self.endpoint.post(
                sent,
                Purpose.SERVE,
                self._headers(relays=True),
                partial(self._new_meter, Purpose.SERVE, sent, None),
                relayed=envelope.stream,
                may_retry=self._may_retry,
                path=self._call,
            )
        except BackendError as error:
            if error.status == _NOT_IMPLEMENTED:  # llama.cpp without --embeddings still chats
                error.fault = Fault.REFUSED
            raise

    async def _whole(self, response: Response) -> bytes:
        body = await response.read(metered=False)
        check_reply(body)
        assert response.meter
        # Where a server counts nothing, the size of its vectors must not be charged as output.
        has_no_output = self._call is PlainCall.EMBEDDINGS and counts_in(body) is None
        response.meter.saw_body(b"" if has_no_output else body)
        return body


async def _resumed(
    first: bytes, blocks: AsyncIterator[bytes], response: Response
) -> AsyncIterator[bytes]:
    yield first
    try:
        async for block in blocks:
            yield block
    except BackendError as error:
        response.fail(error)
        raise
