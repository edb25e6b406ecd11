"""The local model's buffered attempt."""

import asyncio
import logging

from msgspec import structs

from vouchgate.backends.buffering import Buffered
from vouchgate.backends.model import Model
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request
from vouchgate.conversation.size import PromptSize
from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.gate.breaker import Breaker, Ticket
from vouchgate.policy.reasons import Reason

log = logging.getLogger(__name__)

_OUTAGES = (Fault.CONNECTION, Fault.CUT_OFF, Fault.UNAVAILABLE, Fault.TIMEOUT)
_REASONS = {Fault.TIMEOUT: Reason.LOCAL_TIMED_OUT, Fault.OVERFLOW: Reason.CONTEXT_OVERFLOW}


class Attempt:
    def __init__(self, model: Model, request: Request, window: int | None) -> None:
        self._model = model
        self._request = request
        self._window = window
        self._size = PromptSize(request, model.target.system_prompt)
        self.cannot_fit = window is not None and self._size.exceeds(window)

    async def make(
        self, deadline: float | None, breaker: Breaker, ticket: Ticket
    ) -> Buffered | Reason:
        """The attempt, or why there is none."""
        limit = self._request.max_tokens or self._model.default_limit
        if limit and self._window:
            limit = self._size.room_in(self._window, limit)
        request = structs.replace(self._request, max_tokens=limit, stream_usage=True)
        try:
            async with asyncio.timeout_at(deadline):
                buffered = await self._model.attempt(request)
        except RequestError:
            return Reason.UNSUPPORTED_CONTENT  # the local model's format cannot say it
        except TimeoutError:
            breaker.record(ticket, failed=True)
            return self._failed(Reason.LOCAL_TIMED_OUT, "it ran past `deadline_seconds`")
        except BackendError as error:
            breaker.record(ticket, failed=error.fault in _OUTAGES)
            return self._failed(_REASONS.get(error.fault, Reason.LOCAL_UNAVAILABLE), error.cause)
        breaker.record(ticket, failed=False)
        cause = self._lack_of_room(buffered.reply, limit)
        return self._failed(Reason.CONTEXT_OVERFLOW, cause) if cause else buffered

    def _lack_of_room(self, reply: Reply, limit: int | None) -> str | None:
        usage = reply.usage
        if usage and self._model.target.detect_truncation and self._size.was_cut(usage.input):
            return f"the server read only {usage.input} tokens of the prompt"
        if (
            usage
            and self._window
            and self._window - 1 <= usage.input + usage.output <= self._window
        ):
            return "the reply filled the window"  # llama.cpp's Responses give no other sign of it
        asked = self._request.max_tokens
        if reply.stop is Stop.LENGTH and (limit != asked if asked else not reply.calls):
            return "the reply was cut short, and not by the client's own limit"
        return None

    def _failed(self, reason: Reason, cause: str) -> Reason:
        log.warning("targets.%s: the attempt failed: %s", self._model.name, cause)
        return reason
