"""The endpoints."""

import logging
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from vouchgate.errors import BackendError, RequestError
from vouchgate.gate.incoming import Incoming
from vouchgate.gate.router import Router
from vouchgate.server.responder import Responder, error_response
from vouchgate.wire import CHAT, FORMATS
from vouchgate.wire.documents import open_envelope, read_object, required, without_none
from vouchgate.wire.format import Format

log = logging.getLogger(__name__)

_ROUTER = web.AppKey("router", Router)
_CLIENT_CLOSED = 499


def create_app(router: Router) -> web.Application:
    app = web.Application(
        client_max_size=router.config.server.max_body_bytes, middlewares=[_errors_as_json]
    )
    app[_ROUTER] = router
    for wire in FORMATS.values():
        app.router.add_post(f"/v1{wire.PATH}", partial(_complete, wire))
    app.router.add_get("/v1/models", _models)
    app.router.add_get("/health", _health)
    app.router.add_get("/v1/kill-switch", _kill_switch)
    app.router.add_put("/v1/kill-switch", _kill_switch)
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RequestError as error:
        return error_response(CHAT, error)
    except web.HTTPClientError as error:
        paths = ", ".join(
            sorted({resource.canonical for resource in request.app.router.resources()})
        )
        message = f"{error.reason}: {request.method} {request.path}. The endpoints are: {paths}."
        allowed = {"allow": error.headers["allow"]} if "allow" in error.headers else None
        return error_response(CHAT, RequestError(message, status=error.status), allowed)
    except ConnectionError:
        return web.Response(status=_CLIENT_CLOSED)


async def _body(http: web.Request) -> bytes:
    try:
        return await http.read()
    except web.HTTPRequestEntityTooLarge:
        message = f"The request is larger than `server.max_body_bytes` ({http.client_max_size})."
        raise RequestError(message, status=413) from None
    except web.RequestPayloadError:
        raise RequestError("The request body does not match its Content-Encoding.") from None


async def _complete(wire: Format, http: web.Request) -> web.StreamResponse:
    router = http.app[_ROUTER]
    incoming = Incoming(wire, open_envelope(await _body(http)), http.headers)
    responder = Responder(http, incoming, router.config.server.keepalive_seconds)
    try:
        routed = await router.route(incoming)
        responder.announce(routed.decision)
        async with routed.reply() as body:
            return await responder.send(body)
    except RequestError as error:
        return await responder.fail(error)
    except BackendError as error:
        log.warning("%s: the serving model failed: %s", incoming.id, error.cause)
        return await responder.fail(error)
    finally:
        responder.close()


async def _models(http: web.Request) -> web.Response:
    models = [
        {"id": route.id, "object": "model", "created": 0, "owned_by": "vouchgate"}
        | without_none(
            {
                "context_window": route.context_window,
                "tool_calling": route.tool_calling,
                "reasoning": route.reasoning,
                "vision": route.vision,
            }
        )
        for route in http.app[_ROUTER].config.routes.values()
    ]
    return web.json_response({"object": "list", "data": models})


async def _health(http: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


async def _kill_switch(http: web.Request) -> web.Response:
    router = http.app[_ROUTER]
    if http.method == "PUT":
        router.kill_switch = required(read_object(await _body(http)), "engaged", bool)
        log.warning("The kill switch is %s.", "engaged" if router.kill_switch else "released")
    return web.json_response({"engaged": router.kill_switch})
