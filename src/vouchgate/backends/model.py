"""Calls to one server of a target, for one caller, with the target's settings applied."""

from collections.abc import Awaitable, Set
from functools import partial
from time import monotonic

from msgspec import structs

from vouchgate.backends.buffering import Buffered, Watch, buffer
from vouchgate.backends.caller import Caller
from vouchgate.backends.calls import Meter
from vouchgate.backends.http import MayRetry, Purpose, Response
from vouchgate.backends.kept_reasoning import Listener, ListeningMeter
from vouchgate.backends.server import Server
from vouchgate.config import ANY_MODEL
from vouchgate.conversation.edits import with_system_prompt
from vouchgate.conversation.messages import Reasoning
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.conversation.thinking import with_bare_answer
from vouchgate.errors import BackendError
from vouchgate.offload import offload
from vouchgate.wire import CHAT, quirks
from vouchgate.wire.chat import own_logprobs, stream_usage
from vouchgate.wire.chat.adaptations import reasoning_on_calls
from vouchgate.wire.corrections import Leeway
from vouchgate.wire.documents import Fields, dump, salvage
from vouchgate.wire.headers import presented_key
from vouchgate.wire.outbound import encode_for, is_native, simplified
from vouchgate.wire.profiles import WANTING_REASONING, Adaptation, called_for_by

_COUNT_SECONDS = 30
_FOR_THE_CLIENT = (Purpose.SERVE, Purpose.ATTEMPT, Purpose.AUDIT, Purpose.SAMPLE)


class Model:
    """`may_retry` is given where another server could take over from this one."""

    def __init__(
        self, server: Server, caller: Caller | None = None, may_retry: MayRetry | None = None
    ) -> None:
        self.server = server
        self.name, self.target, self.endpoint = server.name, server.target, server.endpoint
        self.wire = self.endpoint.wire
        self.caller = caller or Caller()
        self.id = self.caller.model if self.target.id == ANY_MODEL else self.target.id
        self.has_successor = may_retry is not None
        self._may_retry = may_retry
        self._hinted: set[Adaptation] = set()  # by a refusal that came inside a 200

    @property
    def default_limit(self) -> int | None:
        """For a request with no token limit, in a format that requires one."""
        required = self.wire.DEFAULT_LIMIT
        return required and (salvage(self.target.extra_body.get("max_tokens"), int) or required)

    @property
    def largest_limit(self) -> int | None:
        """The server's cap on a reply's tokens, once a refusal has shown it."""
        return self.server.lessons(self.id).largest_limit

    async def window(self, deadline: float | None = None) -> int | None:
        return await self.server.window(deadline)

    async def forward(self, fields: Fields, *, stream: bool) -> Response:
        """Open a `serve` call with fields that are already in this model's format."""
        leeway = Leeway(False, self._operators)
        return await self._post(self._with_effort(fields), Purpose.SERVE, leeway, relayed=stream)

    async def serve(self, request: Request, purpose: Purpose = Purpose.SERVE) -> Response:
        """Raises `RequestError` if this model's format cannot say what the request asks."""
        fields = await offload(self._encode, request, attempt=False)
        leeway = Leeway(not is_native(request, self.wire), self._operators)
        return await self._post(fields, purpose, leeway, relayed=request.stream)

    async def attempt(
        self,
        request: Request,
        purpose: Purpose = Purpose.ATTEMPT,
        *,
        wants_logprobs: bool = False,
        has_gone_wrong: Watch | None = None,
    ) -> Buffered:
        asks = wants_logprobs and self.wire is CHAT and own_logprobs.may_ask(request)
        while True:
            response, sent = await self.open_attempt(request, purpose, adds_logprobs=asks)
            try:
                return await buffer(response, self.wire, sent, has_gone_wrong, hides_logprobs=asks)
            except BackendError as error:  # some servers apply their template after the 200
                hints = called_for_by(error) - self._hinted - self.server.needs(self.id)
                if self.wire is not CHAT or not hints:
                    raise
                self._hinted |= hints

    async def open_attempt(
        self,
        request: Request,
        purpose: Purpose = Purpose.ATTEMPT,
        *,
        adds_logprobs: bool = False,
        relayed: bool = False,
    ) -> tuple[Response, Request]:
        """The response, and the request in the form that it answers."""
        extras = own_logprobs.ASKING if adds_logprobs else {}
        post = partial(self._post_attempt, purpose, extras, relayed=relayed)
        # llama.cpp drops the tools of a kind that it does not know, without a word.
        if self.server.needs_simple_requests or self.endpoint.client.context_discovery:
            return await post(simple := simplified(request)), simple
        try:
            return await post(request), request
        except BackendError as error:
            if not quirks.refuses_shape(error) or (simple := simplified(request)) is request:
                raise
        self.server.needs_simple_requests = True
        return await post(simple), simple

    async def _post_attempt(
        self, purpose: Purpose, extras: Fields, request: Request, *, relayed: bool
    ) -> Response:
        fields = await offload(self._encode, request, attempt=True)
        if quirks.lacks_plain_limit(fields):
            fields = quirks.with_plain_limit(fields)
        leeway = Leeway(not is_native(request, self.wire), self._operators, extras.keys())
        return await self._post(fields | extras, purpose, leeway, relayed=relayed)

    async def ask(self, request: Request, purpose: Purpose, *, thinking: bool) -> Reply:
        """One of the gateway's own questions. The target's system prompt stays out of it."""
        fields = self.wire.encode_request(request)
        if thinking:
            fields, leeway = self._with_effort(fields), Leeway(True, self._operators)
        else:
            switches = self.wire.THINKING_OFF
            fields, leeway = fields | switches, Leeway(True, switches=switches.keys())
        said = await buffer(await self._post(fields, purpose, leeway), self.wire, request)
        has_thought = said.thought_in_text or Reasoning in map(type, said.reply.parts)
        return with_bare_answer(said.reply) if has_thought else said.reply

    async def count_tokens(self, fields: Fields) -> bytes:
        """For a model that speaks Messages. The target's other fields are unknown there."""
        url = self.endpoint.url(f"{self.wire.PATH}/count_tokens")
        body = dump({**fields, "model": self.id})
        return await self.endpoint.probe(url, _COUNT_SECONDS, body, self._headers(relays=True))

    def _encode(self, request: Request, *, attempt: bool) -> Fields:
        request = with_system_prompt(request, self.target.system_prompt)
        if not is_native(request, self.wire):
            request = structs.replace(request, max_tokens=request.max_tokens or self.default_limit)
        return self._with_effort(encode_for(self.wire, request, attempt=attempt))

    @property
    def _operators(self) -> Set[str]:
        """The fields that the target's `reasoning_effort` sets."""
        return self._with_effort({}).keys()

    async def _post(
        self, fields: Fields, purpose: Purpose, leeway: Leeway, *, relayed: bool = False
    ) -> Response:
        if relayed and self.caller.needs_counts and self.wire is CHAT:
            fields = stream_usage.asking_for_usage(fields)
        lessons = self.server.lessons(self.id)
        known = self.server.needs(self.id) if self.wire is CHAT else None
        # A Chat client's own request keeps its bytes and goes unread, unless the model minds.
        is_ours = leeway.rewritten or purpose is not Purpose.SERVE

        def keeps_reasoning(needs: Set[Adaptation] | None) -> bool:
            is_wanted = is_ours or not WANTING_REASONING.isdisjoint(needs or ())
            return is_wanted and known is not None and "tools" in fields

        def send(body: bytes, needs: Set[Adaptation]) -> Awaitable[Response]:
            listener = None
            if keeps_reasoning(needs):
                listener = partial(lessons.reasoning.keep, self._owner, reasoning_on_calls in needs)
            return self._send(body, purpose, listener, relayed=relayed)

        if keeps_reasoning(known):
            fields = await offload(lessons.reasoning.restored, fields, self._owner)
        return await lessons.post(send, self._completed, fields, leeway, known, self._hinted)

    @property
    def _owner(self) -> str | None:
        return presented_key(self.caller.headers)

    def _completed(self, fields: Fields) -> Fields:
        body = {**fields, "model": self.id}
        for name, value in self.target.extra_body.items():
            body.setdefault(name, value)
        for name in self.target.omit_body_fields:
            body.pop(name, None)
        return body

    def _send(
        self, sent: bytes, purpose: Purpose, listener: Listener | None, *, relayed: bool
    ) -> Awaitable[Response]:
        headers = self._headers(relays=purpose in _FOR_THE_CLIENT)
        new_meter = partial(self._new_meter, purpose, sent, listener)
        return self.endpoint.post(
            sent, purpose, headers, new_meter, relayed=relayed, may_retry=self._may_retry
        )

    def _new_meter(self, purpose: Purpose, sent: bytes, listener: Listener | None) -> Meter:
        pricing, host = self.server.pricing, self.server.distinguishing_host
        call = purpose.value, self.name, self.id, pricing, self.wire, sent, monotonic(), host
        meter = ListeningMeter(*call, listener=listener) if listener else Meter(*call)
        if self.caller.keeps_text and purpose is Purpose.SERVE:
            meter.kept = []
        self.caller.meters.append(meter)
        return meter

    def _headers(self, *, relays: bool) -> dict[str, str]:
        credentials = self.endpoint.client.forward_auth
        return self.caller.headers_for(self.wire, relays=relays, credentials=credentials)

    def _with_effort(self, fields: Fields) -> Fields:
        effort = self.target.reasoning_effort
        return self.wire.with_effort(fields, effort) if effort else fields
