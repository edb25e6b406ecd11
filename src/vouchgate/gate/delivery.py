"""The reply that a decision calls for: the buffered attempt, or a relayed call."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable

from msgspec import structs

from vouchgate.backends.buffering import Buffered
from vouchgate.backends.http import Purpose, Response
from vouchgate.backends.lease import Lease
from vouchgate.backends.model import Model
from vouchgate.backends.server import Server
from vouchgate.backends.streams import wait_for_content, whole_frames
from vouchgate.conversation.edits import is_sealed, without_parts
from vouchgate.conversation.reply import Reply, Stop, assemble, events_of
from vouchgate.conversation.size import PromptSize
from vouchgate.errors import BackendError
from vouchgate.gate.journey import Journey
from vouchgate.offload import offload
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.state.signatures import Signatures
from vouchgate.trace.trace import Outcome
from vouchgate.wire import CHAT
from vouchgate.wire.chat.stream_usage import asks_for_usage, without_usage
from vouchgate.wire.documents import check_reply
from vouchgate.wire.inbound import Restorer, StreamTranslator
from vouchgate.wire.mending import Mender
from vouchgate.wire.outbound import can_forward
from vouchgate.wire.quirks import refuses_signature
from vouchgate.wire.reply_ids import id_in_body, id_in_frames
from vouchgate.wire.usage import reports_error

Body = bytes | AsyncIterator[bytes]


class Delivery:
    """`announce` is called once, as soon as the trace names the model that serves."""

    def __init__(self, journey: Journey, announce: Callable[[], None]) -> None:
        self._journey = journey
        self._trace, self._incoming = journey.trace, journey.trace.incoming
        self._announce = announce
        self._plan = journey.plan
        self._early: asyncio.Task[Body] | None = None
        self._signatures: Signatures | None = None
        self._lease: Lease | None = None
        self._response: Response | None = None
        self._blocks: AsyncGenerator[bytes, None] | None = None

    async def open(self) -> Body:
        """The body in the client's format, all at once or as it comes.

        Raises `BackendError`, or `RequestError` for what the model's format cannot say.
        """
        journey, trace = self._journey, self._trace
        model = journey.first_choice()
        if trace.tier is Tier.LOCAL:
            self._name(model)
            trace.reply_id = None  # a hedge that lost may have left its own
            if journey.failure:
                raise BackendError(*journey.failure)
            trace.add("deliver", "the attempt")
            if journey.relay:
                trace.is_relayed = True
                return self._translated(journey.relay.blocks, model)
            assert journey.attempt
            return self._replayed(journey.attempt, model)
        if not model.target.fallbacks:
            self._name(model)
        try:
            return await (self._early or self._from_capable())
        finally:
            if trace.model is None:
                self._name(self._lease.model if self._lease else model)

    def call_early(self) -> asyncio.Task[Body]:
        """Call the capable tier before the decision. This ends once it has something to send."""
        self._plan = self._plan.beside()
        self._early = asyncio.create_task(self._from_capable())
        return self._early

    async def call_off(self) -> None:
        """End the capable tier's call. A trusted stream keeps its slot."""
        if early := self._early:
            self._early = None
            early.cancel()
            await asyncio.gather(early, return_exceptions=True)
        if self._plan is not self._journey.plan or not self._journey.relay:
            self._plan.release()
        self._lease = None  # it refers back to this, through `_fits`
        await self._hang_up()

    def note_failure(self, error: BaseException) -> None:
        """The stream that `open` gave has broken."""
        lease, response, relay = self._lease, self._response, self._journey.relay
        if relay:
            lease, response = self._journey.lease, relay.response
        if lease and response and isinstance(error, BackendError):
            response.fail(error)
            lease.note_failure(error)

    async def close(self) -> None:
        journey = self._journey
        await self.call_off()
        if journey.relay:
            await journey.relay.close()
            self._trace.attempt = _as_it_ended(journey.relay.reply, self._trace.outcome)
            journey.relay = None
            journey.end_local_work()

    async def _from_capable(self) -> Body:
        trace, target = self._trace, self._trace.route.capable
        if self._journey.memory:  # or the gate has not read the request
            rewrite = trace.rewrite.name if trace.rewrite else None
            self._signatures = Signatures(self._journey.store, rewrite)
        fits = self._fits if trace.config.targets[target].fallbacks else None
        self._lease = await self._plan.reserve(target, Purpose.SERVE, fits)
        return await self._lease.run(self._relay)

    def _name(self, model: Model) -> None:
        self._trace.model = model.id
        self._announce()

    def _replayed(self, attempt: Buffered, model: Model) -> bytes:
        wire, request = self._incoming.wire, self._incoming.request
        if attempt.sent and (as_sent := wire.replay(attempt.sent, attempt.reply, request)):
            mender = self._mender()
            body = mender.feed(as_sent) if request.stream else mender.whole(as_sent)
            self._trace.reply_id = id_in_frames(body) if request.stream else id_in_body(body)
            return body
        stamp = self._incoming.stamp(model.id)
        if not request.stream:
            return wire.encode_reply(attempt.reply, request, stamp)
        return b"".join(map(wire.stream_encoder(request, stamp).feed, events_of(attempt.reply)))

    async def _fits(self, server: Server, window: int) -> bool:
        """The capable model itself is always asked, and says if the prompt is too long."""
        if server.name == self._trace.route.capable:
            return True
        request = self._trace.rewritten or await self._incoming.decoded()
        return not await offload(PromptSize(request, server.target.system_prompt).exceeds, window)

    async def _relay(self, model: Model) -> Body:
        """Whatever fails in here has sent the client nothing, so another server may try."""
        try:
            self._response = response = await self._call(model)
            if not self._incoming.envelope.stream:
                return await self._whole(await response.read(), model)
            blocks: AsyncIterator[bytes]
            blocks = self._blocks = whole_frames(response, model.wire)
            if model.has_successor or self._early or not response.is_event_stream:
                blocks = await wait_for_content(blocks, model.wire)
        except BackendError as error:
            if self._response:
                self._response.fail(error)
            await self._hang_up()
            raise
        is_native = model.wire is self._incoming.wire
        return self._mended(blocks, model) if is_native else self._translated(blocks, model)

    async def _hang_up(self) -> None:
        response, blocks, self._response, self._blocks = self._response, self._blocks, None, None
        if blocks:
            await blocks.aclose()
        if response:
            response.close()

    async def _call(self, model: Model) -> Response:
        incoming, envelope, trace = self._incoming, self._incoming.envelope, self._trace
        if model.wire is not incoming.wire:
            return await model.serve(trace.rewritten or await incoming.decoded())
        request = None
        if self._signatures:
            request = await self._signatures.without_stale(trace.rewritten or incoming.request)
        try:
            if (
                request
                or model.target.system_prompt
                or not can_forward(envelope.fields, model.wire)
            ):
                return await model.serve(request or await incoming.decoded())
            return await model.forward(envelope.fields, stream=envelope.stream)
        except BackendError as error:
            # A passthrough's signatures are the client's affair, unless a fallback made some.
            has_fallbacks = trace.config.targets[trace.route.capable].fallbacks
            is_ours = trace.reason is not Reason.PASSTHROUGH or has_fallbacks
            if not (is_ours and refuses_signature(error)):
                raise
            request = request or incoming.request
            if (unsigned := without_parts(request, is_sealed)) is request:
                raise
        self._response = await model.serve(unsigned)
        if self._signatures and model.name == trace.route.capable:
            await self._signatures.void(request)
        return self._response

    async def _whole(self, body: bytes, model: Model) -> bytes:
        incoming = self._incoming
        if model.wire is incoming.wire:
            check_reply(body)
            if model.has_successor and reports_error(body):
                model.wire.decode_reply(body)  # raises an error that came inside a 200
            await self._bind_signatures(body, model)
            body = self._mender().whole(body)
            self._trace.reply_id = id_in_body(body)
            return body
        events = Restorer(incoming.request, model.wire).restore(model.wire.decode_reply(body))
        stamp = incoming.stamp(model.id)
        return incoming.wire.encode_reply(assemble(events), incoming.request, stamp)

    async def _translated(self, blocks: AsyncIterator[bytes], model: Model) -> AsyncIterator[bytes]:
        incoming = self._incoming
        stamp = incoming.stamp(model.id)
        translator = StreamTranslator(model.wire, incoming.wire, incoming.request, stamp)
        async for block in blocks:
            for translated in translator.feed(block):
                yield translated

    async def _mended(self, blocks: AsyncIterator[bytes], model: Model) -> AsyncIterator[bytes]:
        mender, trace, incoming = self._mender(), self._trace, self._incoming
        is_counted = incoming.caller.needs_counts and model.wire is CHAT
        hides_usage = is_counted and not asks_for_usage(incoming.envelope.fields)
        async for block in blocks:
            await self._bind_signatures(block, model)  # before the client can send any of them back
            if mended := mender.feed(without_usage(block) if hides_usage else block):
                trace.reply_id = trace.reply_id or id_in_frames(mended)
                yield mended

    def _mender(self) -> Mender:
        return self._incoming.wire.mender(self._incoming.envelope.fields)

    async def _bind_signatures(self, block: bytes, model: Model) -> None:
        if self._signatures and self._signatures.rewrite:
            await self._signatures.bind(model.wire.signatures_in(block))


def _as_it_ended(reply: Reply | None, outcome: Outcome) -> Reply | None:
    """A client that leaves has cut the reply short, as its own token limit would."""
    if reply is None or reply.stop is not None:
        return reply
    return structs.replace(reply, stop=Stop.LENGTH if outcome == "cancelled" else Stop.UNKNOWN)
