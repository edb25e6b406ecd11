"""Everything that is built from one config. A reload builds another, and swaps it in."""

from dataclasses import dataclass
from typing import Self

from vouchgate.backends.http import Purpose
from vouchgate.backends.pool import Pools
from vouchgate.config import ANY_MODEL, Config, GatedRoute, PassthroughRoute
from vouchgate.config.locality import is_local
from vouchgate.config.pricing import pricing_of
from vouchgate.config.spending import targets_of
from vouchgate.evidence import SOURCES
from vouchgate.evidence.source import Source
from vouchgate.gate.routes import Routes
from vouchgate.learning.subject import Subject
from vouchgate.policy.privacy import Scanner


@dataclass(frozen=True, eq=False)
class Runtime:
    config: Config
    routes: Routes[PassthroughRoute | GatedRoute]
    pools: Pools
    sources: dict[str, dict[str, Source]]  # by the route's id, then by name, cheapest first
    subjects: dict[str, Subject | None]  # by the route's id: what its loss account is for
    barred: dict[str, dict[Purpose, set[str]]]  # by a gated route's id
    scanners: dict[str, Scanner]  # by the id of a route that keeps some requests local
    need_price_list: set[str]  # the ids of routes

    @classmethod
    def of(cls, config: Config, previous: "Runtime | None" = None) -> Self:
        """Raises `ConfigError` where a user's own check cannot be loaded."""
        kinds = sorted(SOURCES.values(), key=lambda kind: kind.cost)
        sources = {
            route.id: {kind.name: kind(config, name) for kind in kinds}
            for name, route in config.gated_routes.items()
        }
        subjects = {route.id: Subject.of(config, route) for route in config.routes.values()}
        barred = {route.id: _barred(config, route) for route in config.gated_routes.values()}
        pools = Pools(config, previous.pools if previous else None)
        scanners = {
            route.id: Scanner(route.keep_local, finds_secrets=route.keep_secrets_local)
            for route in config.gated_routes.values()
            if route.keep_local or route.keep_secrets_local
        }
        remote = {route.id for route in config.routes.values() if _is_remote(config, route)}
        routes = Routes(config.routes.values(), remote)
        need_list = {one.id for one in config.routes.values() if _needs_price_list(config, one)}
        return cls(config, routes, pools, sources, subjects, barred, scanners, need_list)

    async def start_sources(self) -> None:
        for sources in self.sources.values():
            for source in sources.values():
                await source.start()


def _is_remote(config: Config, route: GatedRoute | PassthroughRoute) -> bool:
    if isinstance(route, GatedRoute) or config.targets[route.target].id == ANY_MODEL:
        return False
    return not is_local(config, route.target)


def _needs_price_list(config: Config, route: GatedRoute | PassthroughRoute) -> bool:
    compares = isinstance(route, GatedRoute) and route.dearer_than_picked != "allow"
    return compares or not all(pricing_of(config, one).fixed for one in targets_of(config, route))


def _barred(config: Config, route: GatedRoute) -> dict[Purpose, set[str]]:
    """The local model and its judge may not stand in for a stronger model's opinion of them."""
    weak = {
        route.local_target,
        route.judge,
        route.witness,
        *config.with_fallbacks(route.local_target),
    }
    opinions = (Purpose.EVIDENCE, Purpose.ANSWER, Purpose.REVIEW, Purpose.AUDIT, Purpose.GRADE)
    return dict.fromkeys(opinions, weak)
