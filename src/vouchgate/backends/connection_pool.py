"""Open connections to model servers, directly or through a proxy, and keep them for later calls."""

import asyncio
import base64
import socket
import ssl
import urllib.request
from collections import defaultdict
from typing import NamedTuple, Self
from weakref import WeakSet

import aiohappyeyeballs
from propcache.api import cached_property
from yarl import URL

from vouchgate.backends import authorities, no_proxy
from vouchgate.backends.connection import Connection

_CONNECT_SECONDS = 10
_NEXT_ADDRESS_SECONDS = 0.25
_IDLE_SECONDS = 15
_MOST_IDLE = 256  # for each server


class Address(NamedTuple):
    origin: URL
    proxy: URL | None

    @classmethod
    def at(cls, url: URL) -> Self:
        """Heeds HTTPS_PROXY and its kin."""
        proxies = urllib.request.getproxies()
        proxy = proxies.get(url.scheme)
        if not proxy or no_proxy.is_on_this_machine(url) or _is_exempt(url, proxies.get("no")):
            return cls(url.origin(), None)
        try:
            named = URL(proxy if "://" in proxy else f"http://{proxy}")
            (named.raw_host or "").encode("idna")  # as looking it up will
            return cls(url.origin(), named)
        except ValueError:
            return cls(url.origin(), URL())  # each call then fails, and says why

    @property
    def is_relayed(self) -> bool:
        """Does a proxy read the requests? For https it only opens a tunnel."""
        return self.proxy is not None and self.origin.scheme == "http"

    def target(self, url: URL) -> str:
        return str(url.with_fragment(None)) if self.is_relayed else url.raw_path_qs

    def headers(self) -> dict[str, str]:
        host = {"host": self.origin.host_port_subcomponent or ""}
        return host | (self.proxy_login() if self.is_relayed else {})

    def proxy_login(self) -> dict[str, str]:
        if not (self.proxy and (self.proxy.user or self.proxy.password)):
            return {}
        login = f"{self.proxy.user or ''}:{self.proxy.password or ''}".encode()
        return {"proxy-authorization": f"Basic {base64.b64encode(login).decode()}"}


class ConnectionPool:
    def __init__(self) -> None:
        self._idle: dict[Address, list[Connection]] = defaultdict(list)
        self._open: WeakSet[Connection] = WeakSet()

    async def take(self, address: Address, seconds: float) -> Connection:
        """Raises `OSError`."""
        idle = self._idle[address]
        while idle:
            if (connection := idle.pop()).is_reusable:
                return connection
        try:
            async with asyncio.timeout(min(seconds, _CONNECT_SECONDS)):
                return await self._connect(address)
        except TimeoutError:
            raise ConnectionError("connecting timed out") from None

    def close_idle(self, address: Address) -> None:
        for connection in self._idle.pop(address, ()):
            connection.close()

    def give_back(self, address: Address, connection: Connection) -> None:
        if not connection.is_reusable:
            connection.close()
            return
        connection.expire(_IDLE_SECONDS)
        idle = self._idle[address]
        idle.append(connection)
        if len(idle) > _MOST_IDLE:
            idle.pop(0).close()

    async def aclose(self) -> None:
        for connection in list(self._open):
            connection.close()
        await asyncio.sleep(0)  # in which the event loop closes their sockets

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    async def _connect(self, address: Address) -> Connection:
        first = address.origin if address.proxy is None else address.proxy
        if first.scheme not in ("http", "https") or not first.host:
            raise ConnectionError(f"{address.origin.scheme.upper()}_PROXY is no http or https URL")
        connection = await _dial(first)
        self._open.add(connection)
        try:
            await self._secure(connection, first)
            if address.proxy is not None and not address.is_relayed:
                await _open_tunnel(connection, address)
                await self._secure(connection, address.origin)
        except BaseException:
            connection.close()
            raise
        return connection

    async def _secure(self, connection: Connection, url: URL) -> None:
        if url.scheme != "https":
            return
        try:
            await connection.secure(self._tls, (url.raw_host or "").rstrip("."))
        except ssl.SSLCertVerificationError as error:
            if not (problems := authorities.problems()):
                raise
            self.__dict__.pop("_tls", None)  # so that a mended file needs no restart
            cause = f"its certificate was refused ({error.verify_message})"
            raise ConnectionError("; ".join([cause, *problems])) from error


def _is_exempt(url: URL, listed: str | None) -> bool:
    """Without NO_PROXY, macOS and Windows have a list in their settings."""
    if listed:
        return no_proxy.is_listed(url, listed)
    return bool(urllib.request.proxy_bypass(url.host or ""))


async def _dial(url: URL) -> Connection:
    loop = asyncio.get_running_loop()
    addresses = await loop.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    try:
        connected = await aiohappyeyeballs.start_connection(
            addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS
        )
    except OSError as error:  # the library keeps it in a cycle, which would hold the request too
        raise type(error)(*error.args) from None
    return (await loop.create_connection(Connection, sock=connected))[1]


async def _open_tunnel(connection: Connection, address: Address) -> None:
    place = f"{address.origin.host_subcomponent}:{address.origin.port}"
    await connection.call(f"CONNECT {place}", {"host": place} | address.proxy_login())
    if connection.status >= 300:
        raise ConnectionError(f"the proxy answered HTTP {connection.status}")
