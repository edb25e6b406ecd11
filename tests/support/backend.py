"""One scripted model server on loopback, as strict as a real provider."""

import asyncio
import json
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support import strict_chat
from tests.support.script import Call, Say, score

PROVIDERS = {provider.PATH: provider for provider in (strict_chat,)}


class Backend:
    """Replies by `x-vouchgate-purpose`. By default every attempt is rejected."""

    def __init__(self):
        self.url = ""
        self.calls = []
        self.refused = []
        self.pages = {}  # path -> JSON, for the server's other endpoints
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
            return web.json_response(self.pages[request.path])
        if request.path not in PROVIDERS:
            return web.json_response({"error": {"message": "No such page."}}, status=404)
        provider = PROVIDERS[request.path]
        try:
            provider.check(call.body, headers)
        except (AssertionError, KeyError, TypeError) as problem:
            self.refused.append(f"{call.purpose} {request.path}: {problem!r}")
            details = {"message": str(problem), "type": "invalid_request_error"}
            return web.json_response({"error": details}, status=400)
        try:
            return await self._reply(request, provider, self._next(call), call)
        except asyncio.CancelledError:
            call.cancelled = True
            raise

    def _next(self, call):
        script = self._scripts[call.purpose]
        say = script.pop(0) if len(script) > 1 else script[0]
        say = say(call) if callable(say) else say
        return Say(say) if isinstance(say, str) else say

    async def _reply(self, request, provider, say, call):
        await asyncio.sleep(say.delay)
        if say.after:
            await say.after.wait()
        streams = call.body.get("stream") and say.status == 200
        if say.body is not None:
            blocks = [say.body if isinstance(say.body, bytes) else json.dumps(say.body).encode()]
        elif streams:
            blocks = provider.stream(say, call)
        else:
            blocks = [json.dumps(provider.whole(say, call)).encode()]
        kind = {"content-type": "text/event-stream" if streams else "application/json"}
        response = web.StreamResponse(status=say.status, headers=kind | say.headers)
        await response.prepare(request)
        for block in blocks[: say.frames]:
            await response.write(block)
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
    assert not backend.refused, "the gateway sent an invalid request"
