"""Calls to one server of a target, for one caller, with the target's settings applied."""

from collections.abc import Awaitable, Set
from functools import partial
from time import monotonic

from msgspec import structs

from vouchgate.backends.buffering import Buffered, Watch, buffer
from vouchgate.backends.caller import Caller
from vouchgate.backends.calls import Meter
from vouchgate.backends.http import MayRetry, Purpose, Response
from vouchgate.backends.server import Server
from vouchgate.config import ANY_MODEL
from vouchgate.conversation.edits import with_system_prompt
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.errors import BackendError
from vouchgate.offload import offload
from vouchgate.wire import CHAT, quirks
from vouchgate.wire.chat import own_logprobs
from vouchgate.wire.documents import Fields, dump, salvage
from vouchgate.wire.outbound import encode_for, is_native, simplified
from vouchgate.wire.profiles import Adaptation, adapted, called_for_by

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
        self._asked_for: set[Adaptation] = set()  # by refusals, and not yet known to work

    @property
    def default_limit(self) -> int | None:
        """For a request with no token limit, in a format that requires one."""
        required = self.wire.DEFAULT_LIMIT
        return required and (salvage(self.target.extra_body.get("max_tokens"), int) or required)

    @property
    def largest_limit(self) -> int | None:
        """The server's cap on a reply's tokens, once a refusal has shown it."""
        return self.server.refused_fields(self.id).largest_limit

    async def window(self, deadline: float | None = None) -> int | None:
        return await self.server.window(deadline)

    async def forward(self, fields: Fields, *, stream: bool) -> Response:
        """Open a `serve` call with fields that are already in this model's format."""
        return await self._send(self._with_effort(fields), purpose=Purpose.SERVE, relayed=stream)

    async def serve(self, request: Request, purpose: Purpose = Purpose.SERVE) -> Response:
        """Raises `RequestError` if this model's format cannot say what the request asks."""
        fields, ours = await offload(self._encode, request, attempt=False)
        return await self._post(fields, ours, purpose, relayed=request.stream)

    async def attempt(
        self,
        request: Request,
        purpose: Purpose = Purpose.ATTEMPT,
        *,
        wants_logprobs: bool = False,
        has_gone_wrong: Watch | None = None,
    ) -> Buffered:
        asks = wants_logprobs and self.wire is CHAT and own_logprobs.may_ask(request)
        response, request = await self.open_attempt(request, purpose, adds_logprobs=asks)
        return await buffer(response, self.wire, request, has_gone_wrong, hides_logprobs=asks)

    async def open_attempt(
        self, request: Request, purpose: Purpose = Purpose.ATTEMPT, *, adds_logprobs: bool = False
    ) -> tuple[Response, Request]:
        """The response, and the request in the form that it answers."""
        post = partial(self._post_attempt, purpose, own_logprobs.ASKING if adds_logprobs else {})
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

    async def _post_attempt(self, purpose: Purpose, extras: Fields, request: Request) -> Response:
        fields, ours = await offload(self._encode, request, attempt=True)
        if quirks.lacks_plain_limit(fields):
            fields, ours = quirks.with_plain_limit(fields), ours | {"max_tokens"}
        if not self.target.reasoning_effort:  # the client chose its effort for another model
            ours |= quirks.EFFORTS & {*fields}
        send = partial(self._send, purpose=purpose, relayed=False)
        refused = self.server.refused_fields(self.id)
        return await refused.post(send, fields | extras, ours | extras.keys(), extras.keys())

    async def ask(self, request: Request, purpose: Purpose, *, thinking: bool) -> Reply:
        """One of the gateway's own questions. The target's system prompt stays out of it."""
        fields = self.wire.encode_request(request)
        switches = {} if thinking else self.wire.THINKING_OFF
        ours = quirks.ADJUSTABLE & {*fields, *switches}
        fields = self._with_effort(fields) if thinking else fields | switches
        response = await self._post(fields, ours, purpose, switches=switches.keys())
        return (await buffer(response, self.wire, request)).reply

    async def count_tokens(self, fields: Fields) -> bytes:
        """For a model that speaks Messages. The target's other fields are unknown there."""
        url = self.endpoint.url(f"{self.wire.PATH}/count_tokens")
        body = dump({**fields, "model": self.id})
        return await self.endpoint.probe(url, _COUNT_SECONDS, body, self._headers(relays=True))

    def _encode(self, request: Request, *, attempt: bool) -> tuple[Fields, Set[str]]:
        """The fields, and those among them that neither the client nor the operator wrote."""
        request = with_system_prompt(request, self.target.system_prompt)
        if is_native(request, self.wire):
            return self._with_effort(encode_for(self.wire, request, attempt=attempt)), set()
        request = structs.replace(request, max_tokens=request.max_tokens or self.default_limit)
        plain = encode_for(self.wire, request)
        fields = self._with_effort(plain)
        return fields, {
            name for name in quirks.ADJUSTABLE & {*plain} if fields[name] is plain[name]
        }

    async def _post(
        self,
        fields: Fields,
        ours: Set[str],
        purpose: Purpose,
        *,
        switches: Set[str] = frozenset(),
        relayed: bool = False,
    ) -> Response:
        send = partial(self._send, purpose=purpose, relayed=relayed)
        if not ours:
            return await send(fields)
        return await self.server.refused_fields(self.id).post(send, fields, ours, switches)

    async def _send(self, fields: Fields, *, purpose: Purpose, relayed: bool) -> Response:
        body = {**fields, "model": self.id}
        for name, value in self.target.extra_body.items():
            body.setdefault(name, value)
        for name in self.target.omit_body_fields:
            body.pop(name, None)
        if self.wire is not CHAT:
            return await self._send_body(body, purpose, relayed=relayed)
        known = self.server.needs(self.id)
        needs = known | self._asked_for
        fitted = await offload(adapted, body, needs) if needs else body
        while True:
            try:
                response = await self._send_body(fitted, purpose, relayed=relayed)
            except BackendError as error:
                if not (more := called_for_by(error) - needs):
                    raise
                self._asked_for |= more
                refused, needs = fitted, needs | more
                if dump(fitted := await offload(adapted, body, needs)) == dump(refused):
                    raise
            else:
                known |= needs  # only what has worked is remembered
                return response

    def _send_body(self, body: Fields, purpose: Purpose, *, relayed: bool) -> Awaitable[Response]:
        headers = self._headers(relays=purpose in _FOR_THE_CLIENT)
        sent = dump(body)
        new_meter = partial(self._new_meter, purpose, sent)
        return self.endpoint.post(
            sent, purpose, headers, new_meter, relayed=relayed, may_retry=self._may_retry
        )

    def _new_meter(self, purpose: Purpose, sent: bytes) -> Meter:
        price, host = self.target.price, self.server.distinguishing_host
        meter = Meter(purpose.value, self.name, self.id, price, self.wire, sent, monotonic(), host)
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
