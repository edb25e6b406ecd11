"""The local model's buffered attempt."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from msgspec import structs

from vouchgate.backends.buffering import Buffered
from vouchgate.backends.http import Purpose
from vouchgate.backends.lease import Lease
from vouchgate.backends.model import Model
from vouchgate.backends.relay import Relay
from vouchgate.backends.server import Server
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request
from vouchgate.conversation.size import PromptSize
from vouchgate.conversation.text_calls import writes_calls_as_text
from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.evidence.confidence import Confidence
from vouchgate.evidence.signs import Signs
from vouchgate.gate.journey import Failure, Journey
from vouchgate.gate.labelling import is_foregone, label_task
from vouchgate.offload import offload
from vouchgate.policy.branch import Branch
from vouchgate.policy.images import can_be_shown
from vouchgate.policy.reasons import Reason
from vouchgate.policy.runaway import Watcher, runs_in_a_loop
from vouchgate.wire import CHAT

log = logging.getLogger(__name__)

_UNCOUNTED_TOKENS = 1024
_REASONS = {
    Fault.TIMEOUT: Reason.LOCAL_TIMED_OUT,
    Fault.OVERFLOW: Reason.CONTEXT_OVERFLOW,
    Fault.BREAKER_OPEN: Reason.BREAKER_OPEN,
    Fault.BUSY: Reason.LOCAL_BUSY,
}


async def check_content(journey: Journey) -> Reason | None:
    request = journey.trace.incoming.request
    needs_its_provider = request.stored_elsewhere or request.needs_hosted_tool
    if request.choices > 1 or request.wants_audio or needs_its_provider:
        return Reason.UNSUPPORTED_CONTENT
    if journey.route.local_supports_images and journey.memory:
        return None if can_be_shown(request, journey.memory.turn) else Reason.UNSUPPORTED_CONTENT
    return Reason.UNSUPPORTED_CONTENT if request.has_media else None


async def make_attempt(journey: Journey) -> Reason | None:
    trace, route, plan, attempt = journey.trace, journey.route, journey.plan, Attempt(journey)
    try:
        lease = await reserve_local(journey, attempt)
        journey.attempt = await _with_label(journey, partial(lease.run, attempt.make))
    except (BackendError, RequestError) as error:
        return failure_reason(journey, error, attempt.cut)
    if journey.attempt is None:
        trace.branch = Branch.CODING
        return Reason.CODING
    trace.attempt, journey.attempted_by = journey.attempt.reply, lease.model
    if route.judge != route.local_target:
        plan.release()
    return None


async def reserve_local(journey: Journey, attempt: "Attempt") -> Lease:
    """This starts the deadline's clock. Raises `BackendError`."""
    route, plan = journey.route, journey.plan
    plan.start_clock(route.deadline)
    journey.lease = await plan.reserve(route.local_target, Purpose.ATTEMPT, attempt.fits)
    if any(pool.has_slots for pool in plan.pools.with_fallbacks[route.local_target]):
        plan.start_clock(route.deadline)  # the queue has a limit of its own
    return journey.lease


def would_show_thinking(journey: Journey, model: Model, relay: Relay) -> bool:
    """A stream that is translated as it comes would give reasoning in its text as the answer."""
    is_translated = model.wire is not journey.trace.incoming.wire
    return is_translated and (model.server.has_thought_in_text or relay.may_think_in_text)


def failure_reason(
    journey: Journey, error: BackendError | RequestError, cut: str | None = None
) -> Reason:
    fault = error.fault if isinstance(error, BackendError) else Fault.REFUSED
    journey.failure = Failure(fault, str(error)) if journey.corner else None
    if isinstance(error, RequestError):
        return Reason.UNSUPPORTED_CONTENT  # the local model's format cannot say it
    if journey.lease:
        cause = "it ran past `deadline_seconds`" if journey.plan.is_late() else cut or error.cause
        log.warning("%s: the attempt failed: %s", journey.lease.model.server, cause)
    return _REASONS.get(error.fault, Reason.LOCAL_UNAVAILABLE)


async def _with_label(
    journey: Journey, attempt: Callable[[], Coroutine[Any, Any, Buffered]]
) -> Buffered | None:
    """Label a task without tools early. None if its label made the attempt pointless."""
    trace, route = journey.trace, journey.route
    request = trace.incoming.request
    if request.tools or (trace.turn and trace.turn.has_steps) or writes_calls_as_text(request):
        return await attempt()
    # The label is asked first, so that a server with one slot can still cancel early.
    journey.labelling = label = asyncio.create_task(label_task(journey))
    pools = journey.runtime.pools.with_fallbacks
    if any(pool.has_slots for pool in pools[route.local_target] if pool in pools[route.judge]):
        # The two calls may have to share one slot, so they take turns.
        return None if await is_foregone(journey, await label) else await attempt()
    making = asyncio.create_task(attempt())
    try:
        await asyncio.wait([label, making], return_when=asyncio.FIRST_COMPLETED)
        if not making.done() and await is_foregone(journey, label.result()):
            return None
        return await making
    finally:
        if not making.cancel() and not making.cancelled():
            making.exception()  # or asyncio would log it as lost
        del making  # its error's traceback leads back here


class Attempt:
    def __init__(self, journey: Journey) -> None:
        assert journey.memory
        self._request, self._task = journey.local_request, journey.memory.turn.task
        self._trace, self._sees_loops = journey.trace, Signs.name in journey.route.listed_evidence
        self._wants_logprobs = (
            journey.keeps_logprobs or Confidence.name in journey.route.listed_evidence
        )
        self._sizes: dict[str | None, PromptSize] = {}
        self.cut: str | None = None  # how the last reply showed a lack of room

    async def fits(self, server: Server, window: int) -> bool:
        return not await offload(lambda: self._size(server).exceeds(window))

    async def make(self, model: Model) -> Buffered:
        request, self.cut = await self._fitted(model), None
        has_looped = model.server.has_looped and model.wire is CHAT
        is_made_a_stream = self._sees_loops and has_looped and not request.stream
        if is_made_a_stream:
            request = structs.replace(request, stream=True)
        watcher = Watcher(request, self._task, sees_loops=self._sees_loops)
        buffered = await model.attempt(
            request,
            wants_logprobs=self._wants_logprobs,
            has_gone_wrong=watcher if request.tools or self._sees_loops else None,
        )
        if watcher.finding:
            self._trace.add("stopped", watcher.finding)
        elif self._sees_loops and not request.stream and runs_in_a_loop(buffered.reply, self._task):
            model.server.has_looped = True
        model.server.has_thought_in_text |= buffered.thought_in_text
        if is_made_a_stream:
            buffered = structs.replace(buffered, sent=None)
        window, limit = await model.window(), request.max_tokens
        if cut := await offload(self._lack_of_room, model, buffered.reply, window, limit):
            self.cut = cut
            raise BackendError(Fault.OVERFLOW, cut)
        return buffered

    async def begin(self, model: Model) -> Relay:
        response, _ = await model.open_attempt(await self._fitted(model), relayed=True)
        shows_reasoning = self._trace.incoming.wire in (CHAT, model.wire)
        return await Relay.begun(response, model.wire, shows_reasoning=shows_reasoning)

    async def _fitted(self, model: Model) -> Request:
        window, limit = await model.window(), self._request.max_tokens or model.default_limit
        if limit and window:
            limit = await offload(self._size(model.server).room_in, window, limit)
        return structs.replace(self._request, max_tokens=limit, stream_usage=True)

    def _size(self, server: Server) -> PromptSize:
        if (prompt := server.target.system_prompt) not in self._sizes:
            self._sizes[prompt] = PromptSize(self._request, prompt)
        return self._sizes[prompt]

    def _lack_of_room(
        self, model: Model, reply: Reply, window: int | None, limit: int | None
    ) -> str | None:
        usage = reply.usage
        used = usage.input + usage.output if usage else 0
        if usage and window and window - 1 <= used <= window:
            return "the reply filled the window"  # llama.cpp's Responses give no other sign of it
        if usage and model.target.detect_truncation:
            if self._size(model.server).was_cut(usage.input, window):
                return f"the server read only {usage.input} tokens of the prompt"
            if window and used > window:
                return "the server dropped tokens to stay in its window"  # as Ollama does
        asked, cap = self._request.max_tokens, model.largest_limit
        limit = min(limit, cap) if limit and cap else limit
        # Counts can leave out hidden tokens, so only a wide gap shows another cause.
        is_far_short = usage and asked and usage.output < min(asked / 2, asked - _UNCOUNTED_TOKENS)
        is_not_the_clients = (limit != asked or is_far_short) if asked else not reply.calls
        if reply.stop is Stop.LENGTH and is_not_the_clients:
            return "the reply was cut short, and not by the client's own limit"
        return None
