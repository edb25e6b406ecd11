"""Which targets cost money, and whether a cap could count all of it."""

from collections.abc import Iterator

from vouchgate.config.pricing import price_of, pricing_of
from vouchgate.config.settings import ANY_MODEL, Config, GatedRoute, PassthroughRoute
from vouchgate.config.tables import BadKeyError, key_path


def free_targets(config: Config) -> set[str]:
    """Those priced at nothing, and the unpriced models of a local tier that need no key."""
    prices = {name: pricing_of(config, name).fixed for name in config.targets}
    return {name for name, price in prices.items() if price and price.is_free}


def check_caps(config: Config) -> None:
    """A target with `id = "*"` is checked for each request, which names its model."""
    for where, route in _capped(config):
        for name in targets_of(config, route):
            if config.targets[name].id != ANY_MODEL and not price_of(config, name):
                target = key_path("targets", name)
                problem = f"cannot count the calls to {target}, which has no `price`."
                raise BadKeyError(where, f"{problem} {price_advice(name)}")


def price_advice(target: str) -> str:
    return (
        f"Add `price = {{ input = 3, output = 15 }}` under `[{key_path('targets', target)}]`,"
        " with your own rates in US dollars for a million tokens, or zeros if it is free."
    )


def _capped(config: Config) -> Iterator[tuple[str, GatedRoute | PassthroughRoute]]:
    for name, route in config.routes.items():
        if route.max_spend:
            yield f"{key_path('routes', name)}.max_spend", route
        for owner, key in config.keys.items():
            if key.max_spend and (key.routes is None or route.id in key.routes):
                yield f"{key_path('keys', owner)}.max_spend", route


def targets_of(config: Config, route: GatedRoute | PassthroughRoute) -> list[str]:
    names: list[str | None] = [route.capable]
    if isinstance(route, GatedRoute):
        names += (route.local_target, route.judge, route.witness, route.cloud_judge_target)
    return [one for name in names if name for one in config.with_fallbacks(name)]
