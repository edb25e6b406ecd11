"""Which targets cost money, and whether a cap could count all of it."""

from collections.abc import Iterator

from msgspec import structs

from vouchgate.config.settings import Config, GatedRoute, PassthroughRoute
from vouchgate.config.tables import BadKeyError, key_path


def free_targets(config: Config, route: GatedRoute | PassthroughRoute) -> set[str]:
    """Those priced at nothing, and the unpriced models of the local tier that need no key."""
    own = (route.local_target, route.judge, route.witness) if isinstance(route, GatedRoute) else ()
    local_tier = {one for name in own for one in config.with_fallbacks(name)} - {route.capable}

    def is_free(name: str) -> bool:
        target = config.targets[name]
        if target.price:
            return not any(structs.astuple(target.price))
        client = config.clients[target.llm_client]
        return name in local_tier and not (client.api_key_env or client.forward_auth)

    return set(filter(is_free, config.targets))


def check_caps(config: Config) -> None:
    for where, route in _capped(config):
        free = free_targets(config, route)
        for name in _targets_of(config, route):
            if name not in free and not config.targets[name].price:
                target = key_path("targets", name)
                problem = f"cannot count the calls to {target}, which has no `price`."
                raise BadKeyError(where, f"{problem} Add one, with zeros if it is free.")


def _capped(config: Config) -> Iterator[tuple[str, GatedRoute | PassthroughRoute]]:
    for name, route in config.routes.items():
        if route.max_spend:
            yield f"{key_path('routes', name)}.max_spend", route
        for owner, key in config.keys.items():
            if key.max_spend and (key.routes is None or route.id in key.routes):
                yield f"{key_path('keys', owner)}.max_spend", route


def _targets_of(config: Config, route: GatedRoute | PassthroughRoute) -> list[str]:
    names: list[str | None] = [route.capable]
    if isinstance(route, GatedRoute):
        names += (route.local_target, route.judge, route.witness, route.cloud_judge_target)
    return [one for name in names if name for one in config.with_fallbacks(name)]
