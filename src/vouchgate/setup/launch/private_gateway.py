"""A gateway inside this process, for one run."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from vouchgate.config import Config
from vouchgate.gate.gate import Gate
from vouchgate.observe.log import log_decision
from vouchgate.observe.run_status import Count
from vouchgate.policy.reasons import Tier
from vouchgate.server.listen import listening
from vouchgate.server.route_summaries import RouteSummary, route_summaries
from vouchgate.setup.launch.clients import Link
from vouchgate.setup.launch.tally import tally
from vouchgate.trace.trace import Trace

log = logging.getLogger("vouchgate")

_DRAIN_SECONDS = 1  # the client has gone by then


@dataclass
class PrivateGateway:
    link: Link
    routes: list[RouteSummary]
    whereabouts: str
    status_options: list[str]
    counts: list[Count]  # kept here, since the ledger may be unwritable

    async def closing_words(self, run: str) -> str:
        return tally(self.counts)


@asynccontextmanager
async def private_gateway(
    config: Config, key: str | None, data_dir: Path, log_to: Callable[[Path], None]
) -> AsyncIterator[PrivateGateway]:
    """Serve `config` on a free port, so that no other run comes to depend on this gateway."""
    counts: list[Count] = []

    def count(trace: Trace) -> None:
        tier = Tier.LOCAL if trace.is_local_passthrough else trace.tier
        counts.append(Count(trace.outcome, tier, trace.reason, 1))

    audit_seconds = config.server.drain_seconds
    config = replace(config, server=structs.replace(config.server, drain_seconds=_DRAIN_SECONDS))
    gate, log_file = Gate(config, log_decision, data_dir), data_dir / "run.log"
    gate.aftermath.on_replied.append(count)
    async with listening(gate, "127.0.0.1", 0) as url:
        log_to(log_file)  # start-up's warnings were still for the screen
        log.info("Listening on %s/v1 for one run.", url)
        routes = route_summaries(config, config.key_name(key))
        whereabouts = f"a gateway of its own, which logs to {log_file}"
        status_options = ["--data-dir", str(Path.cwd() / data_dir)]
        yield PrivateGateway(Link(url, key), routes, whereabouts, status_options, counts)
        await gate.aftermath.finish(audit_seconds)  # the last answer's may have just begun
