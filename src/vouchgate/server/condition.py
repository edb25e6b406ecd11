"""How the gateway is right now, and what its viewer may do with it."""

from msgspec import Struct

from vouchgate.backends.server import Server
from vouchgate.gate.gate import Gate
from vouchgate.gate.runtime import Runtime
from vouchgate.server.route_summaries import route_summaries


class UsableRoute(Struct, frozen=True):
    id: str
    mode: str
    needs_provider_key: bool  # its capable model is sent the caller's own


class ServerCondition(Struct, frozen=True):
    target: str
    model: str
    host: str
    state: str  # unused, ok, failing, or open for a breaker
    failing: dict[str, str]  # by purpose, why its last call failed


class Condition(Struct, frozen=True, kw_only=True):
    """Only an admin is told of the kill switch and the servers."""

    version: int = 1
    is_admin: bool
    knows_key: bool  # the request had one of the gateway's keys
    needs_key: bool
    retention_days: float | None  # None: there is no ledger
    routes: list[UsableRoute]
    kill_switch: bool | None
    servers: list[ServerCondition] | None  # as this worker has found them
    has_other_workers: bool


async def condition(
    gate: Gate, runtime: Runtime, key: str | None, *, is_admin: bool, has_other_workers: bool
) -> Condition:
    config = runtime.config
    servers = (server for pool in runtime.pools.by_name.values() for server in pool.servers)
    return Condition(
        is_admin=is_admin,
        knows_key=key in (*config.caller_keys, *config.admin_keys),
        needs_key=bool(config.caller_keys),
        retention_days=gate.ledger.retention_days if gate.ledger else None,
        routes=[
            UsableRoute(route.id, route.mode or "passthrough", route.capable.credential == "caller")
            for route in route_summaries(config, config.key_name(key))
        ],
        kill_switch=await gate.kill_switch.is_engaged() if is_admin else None,
        servers=list(map(_of_server, servers)) if is_admin else None,
        has_other_workers=has_other_workers,
    )


def _of_server(server: Server) -> ServerCondition:
    failing = server.health.failures()
    state = "failing" if failing else "ok" if server.health.was_called else "unused"
    state = "open" if server.has_open_breaker else state
    return ServerCondition(server.name, server.target.id, server.endpoint.host, state, failing)
