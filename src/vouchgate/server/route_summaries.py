"""What a caller may know of a route before it uses it: where requests end up, and who pays."""

from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from vouchgate.config import Config, GatedRoute, PassthroughRoute, Route


class Capable(Struct, frozen=True, kw_only=True):
    model: str
    host: str
    format: str
    credential: Literal["caller", "variable", "headers", "none"]
    variable: str | None = None  # its name, never its value


class RouteSummary(Route, frozen=True, kw_only=True):
    mode: str | None = None
    capable: Capable
    keeps_to_pick: bool = False  # it calls no model that is dearer than the one named


def route_summaries(config: Config, key_name: str | None = None) -> list[RouteSummary]:
    """Of the routes that the key may use."""
    return [
        RouteSummary(
            **{name: getattr(route, name) for name in Route.__struct_fields__},
            mode=route.mode if isinstance(route, GatedRoute) else None,
            capable=_capable(config, route),
            keeps_to_pick=isinstance(route, GatedRoute) and route.dearer_than_picked != "allow",
        )
        for route in config.routes.values()
        if config.may_use(key_name, route)
    ]


def _capable(config: Config, route: GatedRoute | PassthroughRoute) -> Capable:
    target = config.targets[route.capable]
    server = config.clients[target.llm_client]
    credential: Literal["caller", "variable", "headers", "none"]
    if server.forward_auth:
        credential = "caller"
    elif server.api_key_env:
        credential = "variable"
    else:
        credential = "headers" if server.extra_headers else "none"
    return Capable(
        model=target.id,
        host=urlsplit(server.urls[0]).netloc,
        format=server.format,
        credential=credential,
        variable=server.api_key_env,
    )
