"""Find the route for the model name that a client sent."""

from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Generic, TypeVar
from urllib.parse import unquote

from vouchgate.config import GatedRoute, Route
from vouchgate.conversation.clipping import clip
from vouchgate.errors import RequestError
from vouchgate.policy.reasons import Tier

R = TypeVar("R", bound=Route)
MayUse = Callable[[Route], bool]

TIER_HEADER = "x-vouchgate-tier"
ROUTE_HEADER = "x-vouchgate-route"  # it takes every model name to that route
_TIERS = {tier.value: tier for tier in Tier}
_LONGEST_NAME = 256


class Routes(Generic[R]):
    """`remote` has the ids of the passthroughs that send every name to one cloud model."""

    def __init__(self, routes: Iterable[R], remote: Collection[str] = ()) -> None:
        self._by_id = {route.id: route for route in routes}
        self._remote = remote

    def choose(
        self, name: str, headers: Mapping[str, str], may_use: MayUse
    ) -> tuple[R, Tier | None, str]:
        """The route, any tier that was asked for, and the bare name. Raises `RequestError`."""
        pinned = headers.get(ROUTE_HEADER)
        base, _, suffix = name.rpartition(":")
        has_tier = base and suffix in _TIERS and not self._is_own_name(name, suffix)
        tier = _TIERS[suffix] if has_tier else None
        route = self._pinned(pinned, name) if pinned else self.find(base if tier else name, may_use)
        if tier and not isinstance(route, GatedRoute):
            route = route if pinned else self.find(name, may_use)
            if not (tier is Tier.LOCAL and route.id in self._remote):
                tier = None  # it is the model's own tag
        if not may_use(route):
            message = f'This key may not use the route "{route.id}".'
            raise RequestError(message, status=403, code="route_not_allowed")
        name = base if tier else name
        if given := headers.get(TIER_HEADER, "").strip().lower():
            if given not in _TIERS or tier not in (None, _TIERS[given]):
                problem = "must be local or capable, and agree with the model's name."
                raise RequestError(f"`{TIER_HEADER}` {problem}")
            tier = _TIERS[given]
        if tier and not offers_tiers(route):
            message = f'The route "{route.id}" does not let a client choose its tier.'
            raise RequestError(message, status=403, code="tier_not_allowed")
        return route, tier, name

    def _is_own_name(self, name: str, suffix: str) -> bool:
        aliases = (alias for route in self._by_id.values() for alias in route.aliases)
        return name in self._by_id or any(
            alias.endswith(f":{suffix}") and fnmatchcase(name, alias) for alias in aliases
        )

    def _pinned(self, id: str, name: str) -> R:
        if not (route := self._by_id.get(unquote(id))) or not _is_plain(name):
            message = f"`{ROUTE_HEADER}` must be a route's id, beside a plain model name."
            raise RequestError(message, status=404, code="model_not_found")
        return route

    def find(self, name: str, is_listed: MayUse = lambda route: True) -> R:
        """By its id, else by the first alias that matches. Raises `RequestError`."""
        if route := self._by_id.get(name):
            return route
        if _is_plain(name):
            for route in self._by_id.values():
                if any(name == alias or fnmatchcase(name, alias) for alias in route.aliases):
                    return route
        known = ", ".join(
            f"{route.id} (also {', '.join(route.aliases)})" if route.aliases else route.id
            for route in filter(is_listed, self._by_id.values())
        )
        raise RequestError(
            f"Unknown model {clip(name, 100)!r}. The routes are: {known}.",
            status=404,
            code="model_not_found",
        )


def offers_tiers(route: Route) -> bool:
    return isinstance(route, GatedRoute) and route.allow_tier_choice


def _is_plain(name: str) -> bool:
    """Under `id = "*"` the name goes on into a header and the log."""
    return 0 < len(name) <= _LONGEST_NAME and name.isprintable()
