"""The journey of embeddings and text completions, which no verifier can judge."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from vouchgate.backends.calls import CANCELLED, OK
from vouchgate.backends.http import Purpose
from vouchgate.backends.plain_model import PlainModel
from vouchgate.config import GatedRoute, PassthroughRoute
from vouchgate.errors import BackendError, RequestError
from vouchgate.gate.confinement import confine, keep_local
from vouchgate.gate.delivery import Body
from vouchgate.gate.gate import Gate
from vouchgate.gate.journey import Journey
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.trace.trace import Trace
from vouchgate.wire.plain_calls import PlainCall, has_text_prompt
from vouchgate.wire.reply_ids import id_in_body, id_in_frames


@asynccontextmanager
async def forward(gate: Gate, journey: Journey, call: PlainCall) -> AsyncIterator[Body]:
    """As `Gate.serve` does for a conversation. Raises `RequestError` or `BackendError`."""
    trace, route = journey.trace, journey.trace.route
    journey.account = journey.plan.homes = None
    trace.incoming.caller.keeps_text = False
    target = route.capable
    try:
        trace.add("endpoint", f"/v1{call}")
        target, trace.reason = await _choose(journey, call)
        trace.decided_after = trace.now()
        async with AsyncExitStack() as until:
            until.callback(journey.plan.release)
            try:
                body = await _call(journey, target, call, until)
            finally:
                gate.aftermath.on_decided.tell(trace)
            try:
                yield _with_id_noted(body, trace)
            except BackendError as error:
                assert journey.lease
                journey.lease.note_failure(error)
                raise
    except (RequestError, BackendError) as error:
        trace.outcome = "refused" if isinstance(error, RequestError) else "failed"
        raise
    finally:
        # An error can be an event in the stream, and many clients leave at the last event.
        meter = trace.incoming.caller.last_serve()
        if meter and meter.outcome != CANCELLED:
            trace.outcome = "served" if meter.outcome == OK else "failed"
        # Nothing was gated, so it stays out of the route's local share and savings.
        trace.route = PassthroughRoute(
            id=route.id, type="passthrough", target=target, max_spend=route.max_spend
        )
        await gate.aftermath.follow(journey)
        await gate.spending.stored()


def _with_id_noted(body: Body, trace: Trace) -> Body:
    async def noting(blocks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for block in blocks:
            trace.reply_id = trace.reply_id or id_in_frames(block)
            yield block

    if not isinstance(body, bytes):
        return noting(body)
    trace.reply_id = id_in_body(body)
    return body


async def _choose(journey: Journey, call: PlainCall) -> tuple[str, Reason]:
    trace, route = journey.trace, journey.trace.route
    if call is PlainCall.EMBEDDINGS:
        _pin_to_one_model(journey)
    elif isinstance(route, GatedRoute) and trace.asked_tier is not Tier.LOCAL:
        _keep_unreadable_local(journey)
        if await journey.kill_switch.is_engaged():
            journey.plan.barred = {Purpose.SERVE: [route.local_target]}
    await confine(journey)
    if not (corner := journey.corner):
        return route.capable, Reason.REQUESTED if trace.asked_tier else Reason.PASSTHROUGH
    if corner.refusal and not corner.serves:
        raise corner.refusal
    return journey.route.local_target, corner.reason


def _pin_to_one_model(journey: Journey) -> None:
    """Two models' vectors do not compare. Only the local one can take every request."""
    trace, route = journey.trace, journey.trace.route
    if not isinstance(route, GatedRoute):
        journey.plan.confine({route.target})
    elif trace.asked_tier is Tier.CAPABLE:
        raise RequestError(
            f'The embeddings of "{route.id}" always come from its local model, so that they '
            "compare. For another model's, add a passthrough route.",
            code="tier_not_allowed",
        )
    else:
        trace.asked_tier = Tier.LOCAL


def _keep_unreadable_local(journey: Journey) -> None:
    is_scanned = journey.route.id in journey.runtime.scanners
    if is_scanned and not has_text_prompt(journey.trace.incoming.envelope.fields):
        keep_local(journey, "its prompt is not text")


async def _call(journey: Journey, target: str, call: PlainCall, until: AsyncExitStack) -> Body:
    trace, envelope = journey.trace, journey.trace.incoming.envelope
    try:
        journey.lease = await journey.plan.reserve(target, Purpose.SERVE)
        return await journey.lease.run(lambda one: PlainModel(one, call).relay(envelope, until))
    finally:
        trace.model = (journey.lease.model if journey.lease else journey.plan.model(target)).id
