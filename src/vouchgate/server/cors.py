"""What a browser must be told before it lets a page of an allowed origin call, and read."""

import re

from aiohttp import web

_HEADER_NAMES = re.compile(r"[\w!#$%&'*+.^`|~, -]+", re.ASCII)
_EXPOSED = ("x-", "retry-after", "www-authenticate", "content-disposition")
_PREFLIGHT_SECONDS = 600


def is_preflight(http: web.Request) -> bool:
    return http.method == "OPTIONS" and "access-control-request-method" in http.headers


def preflight_response(http: web.Request) -> web.Response:
    headers = {
        "access-control-allow-methods": "GET, POST, PUT",
        "access-control-max-age": str(_PREFLIGHT_SECONDS),
        "vary": "Access-Control-Request-Headers, Access-Control-Request-Private-Network",
    }
    # Every SDK has headers of its own, and `*` would not cover `authorization`.
    if _HEADER_NAMES.fullmatch(asked := http.headers.get("access-control-request-headers", "")):
        headers["access-control-allow-headers"] = asked
    if http.headers.get("access-control-request-private-network") == "true":
        headers["access-control-allow-private-network"] = "true"
    return web.Response(status=204, headers=headers)


def share(response: web.StreamResponse, origin: str | None) -> None:
    """`origin` is the request's, if that is allowed."""
    headers = response.headers
    headers["vary"] = ", ".join(("Origin", *headers.getall("vary", ())))
    if origin:
        headers["access-control-allow-origin"] = origin
        if exposed := [name for name in headers if name.lower().startswith(_EXPOSED)]:
            headers["access-control-expose-headers"] = ", ".join(exposed)
