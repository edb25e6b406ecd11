"""A gateway that is running already."""

import asyncio
from dataclasses import dataclass
from typing import TypeVar

import aiohttp
import msgspec

from vouchgate.errors import SetupError
from vouchgate.observe.ledger.writer import BATCH_SECONDS
from vouchgate.observe.run_status import RunStatus
from vouchgate.server.route_summaries import RouteSummary
from vouchgate.setup.launch.clients import Link
from vouchgate.setup.launch.tally import tally
from vouchgate.wire.headers import GATEWAY_KEY

T = TypeVar("T")

KEY_VARIABLE = "VOUCHGATE_KEY"
_PATIENCE = aiohttp.ClientTimeout(total=5)
_NO_ANSWER = (aiohttp.ClientError, TimeoutError, msgspec.DecodeError)


class _RoutesPage(msgspec.Struct):
    routes: list[RouteSummary]


@dataclass
class RunningGateway:
    link: Link
    port: int
    routes: list[RouteSummary]  # those that the key may use

    @property
    def whereabouts(self) -> str:
        return f"the gateway at {self.link.url}"

    @property
    def status_options(self) -> list[str]:
        return ["--port", str(self.port)]

    async def can_confine(self) -> bool:
        """A release that has no page for runs also ignores the route's header."""
        try:
            await _get(self.link, "/v1/runs/none", RunStatus)
        except aiohttp.ClientResponseError as error:
            return error.status != 404
        except _NO_ANSWER:
            return False
        return True

    async def closing_words(self, run: str) -> str:
        await asyncio.sleep(2 * BATCH_SECONDS)  # each of its workers writes its own last rows
        try:
            return tally((await _get(self.link, f"/v1/runs/{run}", RunStatus)).counts)
        except _NO_ANSWER:
            return f"There are no figures: {self.whereabouts} does not give them."


async def running_gateway(port: int, key: str | None) -> RunningGateway | None:
    """Find a gateway on `port`.

    Another program may have the port, so the key is sent only when a gateway asks for it.
    """
    url = f"http://127.0.0.1:{port}"
    for link in (Link(url), Link(url, key)):
        try:
            routes = (await _get(link, "/v1/routes", _RoutesPage)).routes
        except aiohttp.ClientResponseError as error:
            if not error.headers or "vouchgate" not in error.headers.get("www-authenticate", ""):
                return None
        except _NO_ANSWER:
            return None
        else:
            return RunningGateway(link, port, routes) if routes or link.gateway_key else None
    raise SetupError(
        f"The gateway at {url} {'refuses the key' if key else 'needs a key'}. "
        f"Put one of its keys in {KEY_VARIABLE}, or start another gateway with --port 0."
    )


async def _get(link: Link, path: str, shape: type[T]) -> T:
    async with aiohttp.request(
        "GET",
        link.url + path,
        headers={GATEWAY_KEY: link.token},
        timeout=_PATIENCE,
        allow_redirects=False,
        raise_for_status=True,
    ) as response:
        return msgspec.json.decode(await response.read(), type=shape)
