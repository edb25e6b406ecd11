"""HTTP to a model server: its headers, retries, and every failure as a `BackendError`."""

import asyncio
import random
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing
from enum import StrEnum
from functools import partial
from urllib.parse import urlsplit

from yarl import URL

from vouchgate.backends.calls import Meter
from vouchgate.backends.connection import Connection
from vouchgate.backends.connection_pool import Address, ConnectionPool
from vouchgate.config import Client
from vouchgate.config.settings import MAX_REPLY_BYTES
from vouchgate.config.variables import secrets_of
from vouchgate.errors import BackendError, Fault
from vouchgate.wire import FORMATS, MESSAGES
from vouchgate.wire.faults import read_error

_USUAL = {
    "user-agent": "vouchgate",
    "accept": "*/*",
    "accept-encoding": "gzip",
    "content-type": "application/json",
}
_GZIP = 16 + zlib.MAX_WBITS
_INFLATED_AT_ONCE = 2**18
_FIRST_BACKOFF_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 2  # a longer Retry-After is the client's to honour
_ERROR_BODY_SECONDS = 5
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
    SAMPLE = "sample"
    COMPARISON = "comparison"
    REVIEW = "review"
    AUDIT = "audit"
    GRADE = "grade"
    PROBE = "probe"
    SERVE = "serve"


# Calls to the capable tier. Their failure reaches the client, or counts as a loss.
INDISPENSABLE = (Purpose.SERVE, Purpose.AUDIT, Purpose.GRADE)
MayRetry = Callable[[BackendError], bool]


class _StaleError(BackendError):
    """The call failed on a connection that the server seems to have given up while it was idle."""


class Response:
    """A response whose body is still to be read. The caller closes it."""

    def __init__(
        self, connection: Connection, give_back: Callable[[Connection], None], most_bytes: int
    ) -> None:
        self._connection = connection
        self._give_back: Callable[[Connection], None] | None = give_back
        self._most_bytes = self._room = most_bytes
        is_plain = connection.headers.get("content-encoding", "").lower() in ("", "identity")
        self._gzip = None if is_plain else zlib.decompressobj(_GZIP)  # no other was asked for
        self.meter: Meter | None = None

    @property
    def is_event_stream(self) -> bool:
        """By its own word."""
        return "text/event-stream" in self._connection.headers.get("content-type", "").lower()

    async def read(self, *, metered: bool = True) -> bytes:
        chunks = []
        while chunk := await self.next_chunk():
            chunks.append(chunk)
        body = b"".join(chunks)
        if self.meter and metered:
            self.meter.saw_body(body)
        return body

    async def next_chunk(self) -> bytes:
        """All that has arrived since the last time. Empty at the end of the body."""
        assert self._give_back, "the connection may be another call's by now"
        try:
            chunk = await (self._inflated() if self._gzip else self._connection.next_chunk())
        except OSError as error:
            raise _interrupted(error) from error
        self._room -= len(chunk)
        if self._room < 0:
            message = f"The reply is over `server.max_reply_bytes` ({self._most_bytes})."
            raise BackendError(Fault.TOO_LARGE, message)
        return chunk

    async def rest(self, seconds: float) -> None:
        await self._connection.rest(seconds)

    async def _inflated(self) -> bytes:
        assert self._gzip
        while True:
            packed = self._gzip.unconsumed_tail
            if self._gzip.eof:  # another member may follow
                packed, self._gzip = self._gzip.unused_data, zlib.decompressobj(_GZIP)
            packed = packed or await self._connection.next_chunk()
            try:
                chunk = self._gzip.decompress(packed, _INFLATED_AT_ONCE)
            except zlib.error:
                raise BackendError(Fault.MALFORMED, "The reply is not valid gzip.") from None
            if chunk or not packed:
                return chunk

    def fail(self, error: BackendError) -> None:
        if self.meter:
            self.meter.fail(error)

    def close(self) -> None:
        if self.meter:
            self.meter.stop()
        if self._give_back:
            self._give_back(self._connection)
        self._give_back = None


def _interrupted(error: OSError) -> BackendError:
    if isinstance(error, TimeoutError):
        return BackendError(Fault.TIMEOUT, "The model server did not reply within `timeout_ms`.")
    return BackendError(Fault.CUT_OFF, "The model server closed the connection in mid-reply.")


class Endpoint:
    """One server of an `llm_clients` table, ready to be called. By default it is the first."""

    def __init__(
        self,
        name: str,
        client: Client,
        key: str | None,
        pool: ConnectionPool,
        most_bytes: int = MAX_REPLY_BYTES,
        base_url: str | None = None,
    ) -> None:
        self.name = name
        self._most_bytes = most_bytes
        self.client = client
        self.wire = FORMATS[client.format]
        self._key = key
        self._pool = pool
        self.base_url = base_url or client.urls[0]
        self._base = urlsplit(self.base_url)
        self.host = self._base.netloc
        self._path = self._base.path.rstrip("/").removesuffix(self.wire.PATH)
        if self.wire is MESSAGES:  # Anthropic's own base URL has no version
            self._path = self._path.removesuffix("/v1") + "/v1"
        self._address = Address.at(URL(self.base_url))
        self._give_back = partial(pool.give_back, self._address)
        self._line = self._line_for("POST", self.url(self.wire.PATH))
        self._usual = self._address.headers() | _USUAL | self.wire.headers(key)
        self._extra = {name.lower(): value for name, value in client.extra_headers.items()}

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
        may_retry: MayRetry | None = None,
        path: str | None = None,
    ) -> Response:
        """`passed` are the caller's headers. A `relayed` stream may run until it falls silent."""
        headers, seconds = self._headers(purpose, passed), self.client.timeout_ms / 1000
        line = self._line_for("POST", self.url(path)) if path else self._line
        retries, met_stale = 0, False
        while True:
            meter = new_meter()
            try:
                response = await self._send(line, headers, body, seconds, relayed=relayed)
                response.meter = meter
                return response
            except asyncio.CancelledError:
                meter.stop()
                raise
            except BackendError as error:
                meter.fail(error)
                if isinstance(error, _StaleError) and not met_stale:
                    met_stale = True
                    continue  # on a new connection. It is no retry, as the server has not failed.
                wait = _retry_wait(error, purpose, retries, meter)
                if wait is None or retries == self.client.max_retries:
                    raise
                if may_retry and not may_retry(error):
                    raise
            retries += 1
            await asyncio.sleep(wait)

    async def probe(
        self, url: str, seconds: float, body: bytes | None = None, passed: Mapping[str, str] = {}
    ) -> bytes:
        """GET one of the server's pages, or POST `body` to it."""
        headers = self._headers(Purpose.PROBE, passed)
        line = self._line_for("GET" if body is None else "POST", url)
        send = partial(self._send, line, headers, body or b"", seconds, relayed=False)
        try:
            reply = await send()
        except _StaleError:
            reply = await send()
        with closing(reply):
            return await reply.read()

    def _line_for(self, method: str, url: str) -> str:
        return f"{method} {self._address.target(URL(url))}"

    def _headers(self, purpose: Purpose, passed: Mapping[str, str]) -> dict[str, str]:
        headers = {**self._usual, **passed, **self._extra, "x-vouchgate-purpose": purpose.value}
        for name in _LISTS if self._extra else ():
            if name in passed and name in self._extra:
                headers[name] = f"{passed[name]},{self._extra[name]}"
        return headers

    async def _send(
        self, line: str, headers: dict[str, str], body: bytes, seconds: float, *, relayed: bool
    ) -> Response:
        if body:
            headers["content-length"] = str(len(body))
        connection = None
        try:
            connection = await self._pool.take(self._address, seconds)
            connection.expire(seconds, of_silence=relayed)
            try:
                await connection.call(line, headers, body)
            except BaseException:
                connection.close()
                raise
        except TimeoutError as error:
            raise _interrupted(error) from error
        except OSError as error:
            raise self._unanswered(error, connection) from error
        status, found = connection.status, connection.headers
        # llama.cpp offers keep-alive, yet hangs up after a stream, and the next call would fail.
        give_back = Connection.close if found.get("server") == "llama.cpp" else self._give_back
        reply = Response(connection, give_back, self._most_bytes)
        if status < 300:
            return reply
        with closing(reply):
            if connection.was_stale:
                raise self._unanswered(ConnectionError("HTTP 408"), connection)
            connection.expire(min(seconds, _ERROR_BODY_SECONDS))
            try:
                said = await reply.read()
            except BackendError as error:  # a part of the body could end in a part of the key
                said = f"HTTP {status}, and its body could not be read. {error}".encode()
        raise self._refusal(status, found, said)

    def _unanswered(self, error: OSError, connection: Connection | None) -> BackendError:
        kind = BackendError
        if connection and connection.was_stale:
            kind = _StaleError
            self._pool.close_idle(self._address)  # the others have been idle for longer
        server = f"llm_clients.{self.name} at {self.host}"
        cause = error.strerror or str(error) or "the server closed the connection"
        if connection and not connection.status and connection.may_have_delivered:
            return kind(Fault.DROPPED, f"{server} was sent the request and dropped it: {cause}.")
        return kind(Fault.CONNECTION, f"Cannot reach {server}: {cause}.")

    def _refusal(self, status: int, headers: Mapping[str, str], body: bytes) -> BackendError:
        if status < 400:  # following a redirect would carry the key elsewhere
            message = f"llm_clients.{self.name} redirects (HTTP {status}). Correct its `base_url`."
            return BackendError(Fault.MALFORMED, message)
        if self._key and len(self._key) >= 8:
            body = body.replace(self._key.encode(), b"[redacted]")
        for secret in secrets_of(self.client):
            body = body.replace(secret.encode(), b"[redacted]")
        kept = {
            n: value for n, value in headers.items() if n in _ERROR_HEADERS and value.isprintable()
        }
        return read_error(body, status, kept)


def _retry_wait(error: BackendError, purpose: Purpose, retries: int, meter: Meter) -> float | None:
    passing = error.fault in (Fault.CONNECTION, Fault.UNAVAILABLE)
    if error.fault is Fault.DROPPED:  # the server may bill each try
        passing = meter.is_free
    if not passing and not (purpose in INDISPENSABLE and error.status in (408, 429, 500, 529)):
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
