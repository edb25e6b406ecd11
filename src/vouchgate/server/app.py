"""The endpoints."""

import asyncio
import logging
from functools import lru_cache, partial

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from vouchgate.errors import BackendError, RequestError, VouchgateError
from vouchgate.gate.counting import count_tokens
from vouchgate.gate.forwarding import forward
from vouchgate.gate.gate import Gate
from vouchgate.gate.runtime import Runtime
from vouchgate.observe.metrics import CONTENT_TYPE, Metrics
from vouchgate.offload import offload
from vouchgate.server import cors, dashboard
from vouchgate.server.access import HEADERS, VIEWER, Access, require_admin
from vouchgate.server.condition import condition
from vouchgate.server.load import Load, read_body
from vouchgate.server.models import model_card, model_list
from vouchgate.server.reload import Reloader
from vouchgate.server.reports import PRIVATE, Reports
from vouchgate.server.responder import Responder, error_response
from vouchgate.server.route_summaries import route_summaries
from vouchgate.trace.incoming import Incoming
from vouchgate.wire import CHAT, FORMATS, MESSAGES
from vouchgate.wire.documents import open_envelope, read_object, required
from vouchgate.wire.format import Format
from vouchgate.wire.headers import GATEWAY_KEY
from vouchgate.wire.plain_calls import PlainCall

log = logging.getLogger(__name__)

_GATE = web.AppKey("gate", Gate)
_RELOADER = web.AppKey("reloader", Reloader)
_LOAD = web.AppKey("load", Load)
_METRICS = web.AppKey("metrics", Metrics)
_RUNTIME = web.RequestKey("runtime", Runtime)  # a request keeps the one that it began with
_CLIENT_CLOSED = 499
# An admin needs these most when the gateway is full.
_NEVER_BUSY = (dashboard.PATH, "/metrics", "/v1/condition", "/v1/kill-switch", "/v1/reload")
_NOT_STORED = {
    True: "The state store did not take this change, so it holds only in the workers of this"
    " gateway, and may not outlast them. Send it again until this warning is gone.",
    False: "The state store did not take this change, so the kill switch was not released."
    " Send it again until this warning is gone.",
}
_NOT_READ = "The state store is away. The kill switch counts as engaged until it is back."
_REFUSAL_HEADERS = {
    401: {"www-authenticate": 'Bearer realm="vouchgate"'},
    503: {"retry-after": "1"},
}


def create_app(gate: Gate, load: Load, reloader: Reloader) -> web.Application:
    app = web.Application(middlewares=[_front_door])
    app[_GATE], app[_LOAD], app[_RELOADER] = gate, load, reloader
    app[_METRICS] = Metrics(gate.ledger)
    gate.aftermath.on_replied.append(app[_METRICS].count_reply)
    gate.aftermath.on_finished.append(app[_METRICS].count_work)
    for wire in FORMATS.values():
        app.router.add_post(f"/v1{wire.PATH}", partial(_complete, wire, None))
    for call in PlainCall:
        app.router.add_post(f"/v1{call}", partial(_complete, CHAT, call))
    app.router.add_post("/v1/messages/count_tokens", _count_tokens)
    app.router.add_get("/v1/responses", _no_websocket)
    app.router.add_get("/v1/models", _models)
    app.router.add_get("/v1/models/{name:.+}", _model)
    app.router.add_get("/v1/routes", _routes)
    app.router.add_get("/v1/condition", _condition)
    app.router.add_get("/health", _health)
    app.router.add_get("/metrics", _metrics)
    app.router.add_get("/v1/kill-switch", _kill_switch)
    app.router.add_put("/v1/kill-switch", _kill_switch)
    app.router.add_post("/v1/reload", _reload)
    app.router.add_get(dashboard.PATH, dashboard.show)
    Reports(gate).add_to(app)
    app.on_response_prepare.append(partial(_share_with_origin, gate))
    return app


@web.middleware
async def _front_door(request: web.Request, handler: Handler) -> web.StreamResponse:
    response = await _answer(request, handler)
    if not request.content.is_eof():
        response.force_close()  # the client's next request would wait behind the unread body
        if "content-encoding" in request.headers:
            request.protocol.close()  # or aiohttp unpacks all the rest, and nothing else runs
    return response


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Admit the request or refuse it, and give every error the shape of its protocol."""
    try:
        if request.path == "/health" and not cors.is_preflight(request):
            return await handler(request)
        runtime = request[_RUNTIME] = await request.app[_RELOADER].current()
        access = _access_of(runtime)
        if cors.is_preflight(request) and access.allowed_origin(request):
            access.check_browser(request)  # a preflight carries no key
            return cors.preflight_response(request)
        access.admit(request)
        if request.path in _NEVER_BUSY:
            return await handler(request)
        with request.app[_LOAD].one_more(runtime.config.server.max_concurrent):
            return await handler(request)
    except RequestError as error:
        if (error.status, request.method, request.path) == (401, "GET", dashboard.PATH):
            return dashboard.page(401, _REFUSAL_HEADERS[401])
        return error_response(_protocol_of(request), error, _REFUSAL_HEADERS.get(error.status))
    except BackendError as error:
        return error_response(_protocol_of(request), error)
    except asyncio.CancelledError:
        if not (shutdown := request.app[_LOAD].shutdown_error()):
            raise
        return error_response(_protocol_of(request), shutdown)
    except web.HTTPClientError as error:
        paths = ", ".join(
            sorted({resource.canonical for resource in request.app.router.resources()})
        )
        message = f"{error.reason}: {request.method} {request.path}. The endpoints are: {paths}."
        allowed = {"allow": error.headers["allow"]} if "allow" in error.headers else None
        refusal = RequestError(message, status=error.status)
        return error_response(_protocol_of(request), refusal, allowed)
    except ConnectionError:
        return web.Response(status=_CLIENT_CLOSED)


async def _share_with_origin(gate: Gate, http: web.Request, response: web.StreamResponse) -> None:
    """Just before the headers go, as a stream's have gone by the time its handler returns."""
    if gate.runtime.config.server.allowed_origins:
        cors.share(response, _access_of(gate.runtime).allowed_origin(http))


@lru_cache(1)
def _access_of(runtime: Runtime) -> Access:
    return Access(runtime.config)


def _protocol_of(http: web.Request) -> Format:
    """OpenAI's two formats have the same errors."""
    is_anthropic = http.path.startswith("/v1/messages") or "anthropic-version" in http.headers
    return MESSAGES if is_anthropic else CHAT


async def _body(http: web.Request) -> bytes:
    return await read_body(http, http[_RUNTIME].config.server.max_body_bytes)


async def _incoming(wire: Format, http: web.Request) -> Incoming:
    envelope = await offload(open_envelope, await _body(http))
    return Incoming(wire, envelope, http[HEADERS], http.app[_GATE].histories())


async def _complete(wire: Format, call: PlainCall | None, http: web.Request) -> web.StreamResponse:
    gate, incoming = http.app[_GATE], await _incoming(wire, http)
    if call is PlainCall.EMBEDDINGS:  # they have no stream, whatever the request says
        incoming.envelope = msgspec.structs.replace(incoming.envelope, stream=False)
    try:
        journey = gate.begin(incoming, http[_RUNTIME])
    except RequestError as error:
        return error_response(wire, error, {"x-vouchgate-id": incoming.id})
    responder, reply = Responder(http, journey.trace), None
    try:
        async with forward(gate, journey, call) if call else gate.serve(journey) as body:
            reply = await responder.send(body)
    except asyncio.CancelledError:
        if not (shutdown := http.app[_LOAD].shutdown_error()):
            raise
        return await responder.fail(shutdown) if reply is None else reply
    except RequestError as error:
        return await responder.fail(error)
    except BackendError as error:
        log.warning("%s: the serving model failed: %s", incoming.id, error.cause)
        return await responder.fail(error)
    finally:
        responder.close()
    return reply


async def _count_tokens(http: web.Request) -> web.Response:
    journey = http.app[_GATE].begin(await _incoming(MESSAGES, http), http[_RUNTIME])
    body = await count_tokens(journey)
    return web.Response(body=body, content_type="application/json")


async def _no_websocket(http: web.Request) -> web.Response:
    """On this status Codex falls back at once."""
    raise RequestError("There is no WebSocket here. POST to this path instead.", status=426)


def _key_name(http: web.Request) -> str | None:
    return http[_RUNTIME].config.key_name(http[HEADERS].get(GATEWAY_KEY))


async def _models(http: web.Request) -> web.Response:
    config, key = http[_RUNTIME].config, _key_name(http)
    routes = [route for route in config.routes.values() if config.may_use(key, route)]
    return web.json_response(model_list(routes))


async def _model(http: web.Request) -> web.Response:
    may_use = partial(http[_RUNTIME].config.may_use, _key_name(http))
    route, tier, _ = http[_RUNTIME].routes.choose(http.match_info["name"], {}, may_use)
    return web.json_response(model_card(route, tier))


async def _routes(http: web.Request) -> web.Response:
    routes = route_summaries(http[_RUNTIME].config, _key_name(http))
    return web.json_response({"routes": msgspec.to_builtins(routes)})


async def _condition(http: web.Request) -> web.Response:
    key, is_admin = http[HEADERS].get(GATEWAY_KEY), http[VIEWER] is None
    gate, others = http.app[_GATE], http.app[_RELOADER].has_other_workers
    found = await condition(gate, http[_RUNTIME], key, is_admin=is_admin, has_other_workers=others)
    return web.json_response(msgspec.to_builtins(found), headers=PRIVATE)


async def _health(http: web.Request) -> web.Response:
    if http.app[_LOAD].is_draining:
        return web.json_response({"status": "draining"}, status=503)
    return web.json_response({"status": "ok"})


async def _metrics(http: web.Request) -> web.Response:
    require_admin(http)
    page = http.app[_METRICS].page(await http.app[_GATE].losses())
    return web.Response(body=page, headers={"content-type": CONTENT_TYPE})


async def _kill_switch(http: web.Request) -> web.Response:
    require_admin(http)
    switch = http.app[_GATE].kill_switch
    if http.method == "PUT":
        engaged = required(await offload(read_object, await _body(http)), "engaged", bool)
        if not await switch.set(engaged):
            refusal = RequestError(_NOT_STORED[engaged], status=503, code="state_store_unavailable")
            state = {"engaged": await switch.is_engaged(), "warning": str(refusal)}
            body = msgspec.json.decode(_protocol_of(http).encode_error(refusal)) | state
            return web.json_response(body, status=503, headers=_REFUSAL_HEADERS[503])
    engaged, is_stored = await switch.read()
    return web.json_response({"engaged": engaged} | ({} if is_stored else {"warning": _NOT_READ}))


async def _reload(http: web.Request) -> web.Response:
    require_admin(http)
    try:
        needs_restart = await asyncio.shield(http.app[_RELOADER].reload())
    except VouchgateError as error:
        raise RequestError(f"Not reloaded. {error}", code="invalid_config") from None
    return web.json_response({"reloaded": True, "needs_restart": needs_restart})
