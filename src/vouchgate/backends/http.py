"""HTTP to a model server: pooled connections, retries, and every failure as a `BackendError`."""

import asyncio
import random
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import closing
from enum import StrEnum
from urllib.parse import urlsplit

import aiohttp

from vouchgate.backends.calls import Meter
from vouchgate.config import Client
from vouchgate.config.settings import MAX_REPLY_BYTES
from vouchgate.errors import BackendError, Fault
from vouchgate.wire import FORMATS, MESSAGES
from vouchgate.wire.faults import read_error

_FAILURES = (aiohttp.ClientError, TimeoutError)
_CONNECT_SECONDS = 10
_FIRST_BACKOFF_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 2  # a longer Retry-After is the client's to honour
_LISTS = ("anthropic-beta", "openai-beta")
_ERROR_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry")


class Purpose(StrEnum):
    """Why a call is made, sent upstream as `x-vouchgate-purpose`."""

    ATTEMPT = "attempt"
    TYPING = "typing"
    READOUT = "readout"
    DELIBERATION = "deliberation"
    EVIDENCE = "evidence"
    ANSWER = "answer"
    TRAJECTORY = "trajectory"
    GRADE = "grade"
    PROBE = "probe"
    SERVE = "serve"


def new_pool() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"user-agent": "vouchgate"},
    )


class Response:
    """A response whose body is still to be read. The caller closes it."""

    def __init__(self, response: aiohttp.ClientResponse, most_bytes: int) -> None:
        self._response = response
        self._most_bytes = most_bytes
        self.meter: Meter | None = None
        self.on_close: Callable[[], None] | None = None

    async def read(self) -> bytes:
        body = b"".join([chunk async for chunk in self.chunks()])
        if self.meter:
            self.meter.saw_body(body)
        return body

    async def chunks(self) -> AsyncIterator[bytes]:
        room, content = self._most_bytes, self._response.content
        try:
            while chunk := await content.readany():
                if (room := room - len(chunk)) < 0:
                    message = f"The reply is over `server.max_reply_bytes` ({self._most_bytes})."
                    raise BackendError(Fault.TOO_LARGE, message)
                yield chunk
        except _FAILURES as error:
            raise _interrupted(error) from error

    def fail(self, error: BackendError) -> None:
        if self.meter:
            self.meter.fail(error)

    def close(self) -> None:
        if self.meter:
            self.meter.stop()
        if self.on_close:
            self.on_close()
            self.on_close = None
        # An unfinished body closes its connection, which is how a server learns to stop.
        self._response.release()


def _interrupted(error: Exception) -> BackendError:
    if isinstance(error, TimeoutError):
        return BackendError(Fault.TIMEOUT, "The model server did not reply within `timeout_ms`.")
    return BackendError(Fault.CUT_OFF, "The model server closed the connection in mid-reply.")


class Endpoint:
    """One `llm_clients` table, ready to be called."""

    def __init__(
        self,
        name: str,
        client: Client,
        key: str | None,
        pool: Callable[[], aiohttp.ClientSession],
        most_bytes: int = MAX_REPLY_BYTES,
    ) -> None:
        self.name = name
        self._most_bytes = most_bytes
        self.client = client
        self.wire = FORMATS[client.format]
        self._key = key
        self._pool = pool
        self._base = urlsplit(client.base_url)
        self._path = self._base.path.rstrip("/").removesuffix(self.wire.PATH)
        if self.wire is MESSAGES:  # Anthropic's own base URL has no version
            self._path = self._path.removesuffix("/v1") + "/v1"
        self._url = self.url(self.wire.PATH)
        self._proxy = _proxy_for(self._base.scheme, self._base.hostname or "")
        self._usual = {"content-type": "application/json", **self.wire.headers(key)}
        self._extra = {name.lower(): value for name, value in client.extra_headers.items()}
        seconds = client.timeout_ms / 1000
        self._whole = aiohttp.ClientTimeout(total=seconds, sock_connect=_CONNECT_SECONDS)
        self._idle = aiohttp.ClientTimeout(sock_read=seconds, sock_connect=_CONNECT_SECONDS)

    def url(self, path: str, *, beside_api: bool = False) -> str:
        """`beside_api` is for a server's own pages, such as llama.cpp's /props."""
        base = self._path.removesuffix("/v1") if beside_api else self._path
        return self._base._replace(path=base + path).geturl()

    async def post(
        self,
        body: bytes,
        purpose: Purpose,
        passed: Mapping[str, str],
        new_meter: Callable[[], Meter],
        *,
        relayed: bool = False,
    ) -> Response:
        """`passed` are the caller's headers. A `relayed` stream may run until it falls silent."""
        limits = self._idle if relayed else self._whole
        retries = 0
        while True:
            meter = new_meter()
            try:
                response = await self._send(self._url, body, self._headers(purpose, passed), limits)
                response.meter = meter
                return response
            except asyncio.CancelledError:
                meter.stop()
                raise
            except BackendError as error:
                meter.fail(error)
                wait = _retry_wait(error, purpose, retries)
                if wait is None or retries == self.client.max_retries:
                    raise
            retries += 1
            await asyncio.sleep(wait)

    async def probe(
        self, url: str, seconds: float, body: bytes | None = None, passed: Mapping[str, str] = {}
    ) -> bytes:
        """GET one of the server's pages, or POST `body` to it."""
        headers = self._headers(Purpose.PROBE, passed)
        response = await self._send(url, body, headers, aiohttp.ClientTimeout(total=seconds))
        try:
            return await response.read()
        finally:
            response.close()

    def _headers(self, purpose: Purpose, passed: Mapping[str, str]) -> dict[str, str]:
        headers = {**self._usual, **passed, **self._extra, "x-vouchgate-purpose": purpose.value}
        for name in _LISTS if self._extra else ():
            if name in passed and name in self._extra:
                headers[name] = f"{passed[name]},{self._extra[name]}"
        return headers

    async def _send(
        self, url: str, body: bytes | None, headers: dict[str, str], limits: aiohttp.ClientTimeout
    ) -> Response:
        try:
            response = await self._pool().request(
                "GET" if body is None else "POST",
                url,
                data=None if body is None else aiohttp.BytesPayload(body),
                headers=headers,
                timeout=limits,
                proxy=self._proxy,
                allow_redirects=False,  # a redirect would carry the key elsewhere
            )
            if response.headers.get("server") == "llama.cpp":
                # It offers keep-alive, yet hangs up after a stream, and the next call would fail.
                self._usual["connection"] = "close"
            reply = Response(response, self._most_bytes)
            if 200 <= response.status < 300:
                return reply
            with closing(reply):
                raise self._refusal(response.status, response.headers, await reply.read())
        except _FAILURES as error:
            if isinstance(error, TimeoutError) and not isinstance(
                error, aiohttp.ConnectionTimeoutError
            ):
                raise _interrupted(error) from error
            detail = getattr(error, "strerror", None) or type(error).__name__
            message = f"Cannot reach llm_clients.{self.name} at {self._base.netloc}: {detail}."
            raise BackendError(Fault.CONNECTION, message) from error

    def _refusal(self, status: int, headers: Mapping[str, str], body: bytes) -> BackendError:
        if status < 400:
            message = f"llm_clients.{self.name} redirects (HTTP {status}). Correct its `base_url`."
            return BackendError(Fault.MALFORMED, message)
        if self._key and len(self._key) >= 8:
            body = body.replace(self._key.encode(), b"[redacted]")
        kept = {name: headers[name] for name in _ERROR_HEADERS if name in headers}
        return read_error(body, status, kept)


def _retry_wait(error: BackendError, purpose: Purpose, retries: int) -> float | None:
    passing = error.fault in (Fault.CONNECTION, Fault.UNAVAILABLE)
    # The capable tier has nothing behind it, so it is worth more patience.
    if not passing and not (purpose is Purpose.SERVE and error.status in (408, 429, 500, 529)):
        return None
    backoff = min(_FIRST_BACKOFF_SECONDS * 2.0 ** min(retries, 8), _LONGEST_WAIT_SECONDS)
    try:
        asked = float(error.headers.get("retry-after", 0))
    except ValueError:
        return None
    return (
        max(asked, backoff * random.uniform(0.5, 1))
        if 0 <= asked <= _LONGEST_WAIT_SECONDS
        else None
    )


def _proxy_for(scheme: str, host: str) -> str | None:
    """HTTPS_PROXY and its kin, looked up once: aiohttp would do it in a thread for every call."""
    on_this_machine = host in ("localhost", "::1", "0.0.0.0") or host.startswith("127.")
    if on_this_machine or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(scheme)
