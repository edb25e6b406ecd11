"""The gateway for one run: one that is running already, or one of the run's own."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import msgspec

from vouchgate.cli.logs import log, log_decision, start_logging
from vouchgate.config import Config
from vouchgate.gate.decision import Decision, Finding
from vouchgate.gate.router import Router
from vouchgate.policy.reasons import Reason
from vouchgate.server.listen import listening

_HOST = "127.0.0.1"
_PATIENCE = aiohttp.ClientTimeout(total=5)


@dataclass
class OwnGateway:
    log_file: Path
    url: str = ""
    counted: Counter[Reason] = field(default_factory=Counter)

    @property
    def whereabouts(self) -> str:
        return f"a gateway of its own, which logs to {self.log_file}"

    def observe(self, decision: Decision, finding: Finding) -> None:
        log_decision(decision, finding)
        self.counted[decision.reason] += not decision.hypothetical

    async def reasons(self) -> Counter[Reason]:
        return self.counted


@asynccontextmanager
async def own_gateway(config: Config, data_dir: Path) -> AsyncIterator[OwnGateway]:
    """On a port of its own, so that no other run comes to depend on it."""
    gateway = OwnGateway(data_dir / "run.log")
    async with listening(Router(config, gateway.observe, data_dir), _HOST, 0) as gateway.url:
        start_logging(file=gateway.log_file)
        log.info("Listening on %s/v1 for one run.", gateway.url)
        yield gateway


class _Card(msgspec.Struct):
    id: str
    owned_by: str


class _Cards(msgspec.Struct):
    data: list[_Card]


@dataclass
class RunningGateway:
    url: str
    routes: list[str]

    @property
    def whereabouts(self) -> str:
        return f"the gateway at {self.url}"

    async def reasons(self) -> Counter[Reason]:
        return Counter()


async def running_gateway(port: int) -> RunningGateway | None:
    url = f"http://{_HOST}:{port}"
    try:
        async with aiohttp.request("GET", f"{url}/v1/models", timeout=_PATIENCE) as response:
            cards = msgspec.json.decode(await response.read(), type=_Cards).data
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
        return None
    routes = [card.id for card in cards if card.owned_by == "vouchgate"]
    return RunningGateway(url, routes) if routes else None
