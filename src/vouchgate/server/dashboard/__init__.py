"""The dashboard: one page with no data in it, which reads the ledger's endpoints."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from aiohttp import web

from vouchgate.server.reports import PRIVATE

PATH = "/"
# They share one scope, and the last starts the page.
_SCRIPTS = (
    "elements.js",
    "gateway.js",
    "charts.js",
    "quality.js",
    "savings.js",
    "health.js",
    "decisions.js",
    "explanation.js",
    "asking.js",
    "main.js",
)


async def show(http: web.Request) -> web.Response:
    return page()


def page(status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    """It needs no other file, so it also works as the body of a 401, and asks for the key."""
    html, policy = _assembled()
    guards = {"content-security-policy": policy, "referrer-policy": "no-referrer"}
    headers = PRIVATE | guards | (headers or {})
    return web.Response(status=status, text=html, content_type="text/html", headers=headers)


@cache
def _assembled() -> tuple[str, str]:
    style, script = _read("style.css"), "\n".join(map(_read, _SCRIPTS))
    html = _read("page.html").replace("/* style */", style).replace("/* script */", script)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)};"
        " connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none';"
        " frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
    return html, policy


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
