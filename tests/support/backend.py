"""One scripted model server on loopback, as strict as a real provider."""

import asyncio
import json
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support import anthropic_replies, chat_replies, responses_replies
from tests.support.script import PROVIDERS, Call, ErrorBody, Say, score
from tests.support.strict_anthropic import COUNT_PATH
from tests.support.strict_shapes import RebuffedError, RefusedError

REPLIES = {
    "openai_chat": chat_replies,
    "anthropic_messages": anthropic_replies,
    "openai_responses": responses_replies,
}


class Backend:
    """Replies by `x-vouchgate-purpose`. By default every attempt is rejected."""

    # The quirks of some models. What they refuse goes to `rebuffed`, which fails no test.
    refuses_sampling = False
    wants_max_completion_tokens = False  # Chat
    local_template = False  # Chat: a system message only in first place, and no developer role
    refuses_prefill = False  # Anthropic
    binds_prefix = False  # Anthropic: a signature holds only after the history that it was made in

    def __init__(self):
        self.url = ""
        self.calls = []
        self.refused = []
        self.rebuffed = []
        self.extra_fields = set()  # top-level fields that go unchecked
        self.signatures = {}  # signature -> (thinking, what came before it)
        self.encrypted = {}  # encrypted content -> id of its reasoning item
        self.companions = {}  # item id -> id of the reasoning item that it came with
        self.pages = {}  # path -> JSON or a status, for the server's other endpoints
        self.reset()

    def reset(self):
        self.calls.clear()
        self._scripts = {}
        self.on(attempt="local answer", serve="capable answer", typing="abstain")
        self.on(readout=score(0.01), trajectory=score(0.01))
        self.on(deliberation="no", evidence="no", answer="no", probe="ok")

    def on(self, **scripts):
        """Each script is text, a Say, a function of the Call, or a list whose last one repeats."""
        for purpose, script in scripts.items():
            self._scripts[purpose] = list(script) if isinstance(script, list) else [script]

    @property
    def purposes(self):
        return [call.purpose for call in self.calls]

    def asked(self, purpose):
        return [call for call in self.calls if call.purpose == purpose]

    def last(self, purpose):
        return self.asked(purpose)[-1]

    async def handle(self, request):
        raw = await request.read()
        headers = {name.lower(): value for name, value in request.headers.items()}
        peer = request.transport.get_extra_info("peername")
        call = Call(len(self.calls), request.path_qs, headers, raw, json.loads(raw or "{}"), peer)
        self.calls.append(call)
        if request.path in self.pages:
            page = self.pages[request.path]
            return web.json_response(page, status=page if isinstance(page, int) else 200)
        if request.path not in PROVIDERS:
            return web.json_response({"error": {"message": "No such page."}}, status=404)
        replies = REPLIES[call.format]
        try:
            PROVIDERS[request.path].check(call, self)
        except RefusedError as problem:
            log = self.rebuffed if isinstance(problem, RebuffedError) else self.refused
            log.append(f"{call.purpose} {request.path}: {problem}")
            details = problem.details | {"type": "invalid_request_error"}
            return web.json_response(replies.error(400, details), status=400)
        except (AttributeError, KeyError, TypeError) as problem:
            # A shape that no rule foresaw must not pass for a provider's outage.
            self.refused.append(f"{call.purpose} {request.path}: {problem!r}")
            raise
        if request.path == COUNT_PATH:
            return web.json_response({"input_tokens": Say().input_tokens(call)})
        try:
            return await self._reply(request, replies, self._next(call), call)
        except asyncio.CancelledError:
            call.cancelled = True
            raise

    def _next(self, call):
        script = self._scripts[call.purpose]
        say = script.pop(0) if len(script) > 1 else script[0]
        say = say(call) if callable(say) else say
        return Say(say) if isinstance(say, str) else say

    async def _reply(self, request, replies, say, call):
        await asyncio.sleep(say.delay)
        if say.after:
            await say.after.wait()
        if say.then == "vanish":
            request.transport.close()
            return web.Response()
        streams = call.body.get("stream") and say.status == 200
        if isinstance(say.body, ErrorBody):
            blocks = [json.dumps(replies.error(say.status, say.body["error"])).encode()]
        elif say.body is not None:
            blocks = [say.body if isinstance(say.body, bytes) else json.dumps(say.body).encode()]
        elif streams:
            blocks = replies.stream(say, call, self)
        else:
            blocks = [json.dumps(replies.whole(say, call, self)).encode()]
        kind = {"content-type": "text/event-stream" if streams else "application/json"}
        response = web.StreamResponse(status=say.status, headers=kind | say.headers)
        await response.prepare(request)
        for block in blocks[: say.frames]:
            await response.write(block)
        if say.then == "error":
            await response.write(replies.error_event(len(blocks[: say.frames])))
        if say.then == "hang":
            await asyncio.sleep(3600)
        if say.then == "drop":
            request.transport.close()
        return response


@asynccontextmanager
async def scripted_backend():
    backend = Backend()
    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", backend.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    backend.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield backend
    finally:
        await runner.cleanup()
    assert not backend.refused, f"the gateway sent an invalid request: {backend.refused}"
