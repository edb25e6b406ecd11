"""How the gateway is right now, and what its viewer may do with it."""

from msgspec import Struct

from vouchgate.backends.server import Server
from vouchgate.config import GatedRoute
from vouchgate.gate.gate import Gate
from vouchgate.gate.runtime import Runtime


class UsableRoute(Struct, frozen=True):
    id: str
    mode: str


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
    routes: list[UsableRoute]
    kill_switch: bool | None
    servers: list[ServerCondition] | None  # as this worker has found them


async def condition(gate: Gate, runtime: Runtime, key: str | None, *, is_admin: bool) -> Condition:
    config = runtime.config
    servers = (server for pool in runtime.pools.by_name.values() for server in pool.servers)
    return Condition(
        is_admin=is_admin,
        knows_key=key in (*config.caller_keys, *config.admin_keys),
        needs_key=bool(config.caller_keys),
        routes=[
            UsableRoute(route.id, route.mode if isinstance(route, GatedRoute) else "passthrough")
            for route in config.routes.values()
            if config.may_use(config.key_name(key), route)
        ],
        kill_switch=await gate.kill_switch.is_engaged() if is_admin else None,
        servers=list(map(_of_server, servers)) if is_admin else None,
    )


def _of_server(server: Server) -> ServerCondition:
    failing = server.health.failures()
    state = "failing" if failing else "ok" if server.health.was_called else "unused"
    state = "open" if server.has_open_breaker else state
    return ServerCondition(server.name, server.target.id, server.endpoint.host, state, failing)
