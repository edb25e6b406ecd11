"""Where a target's price comes from: the file, its place in a route, or the price list."""

import re
from typing import NamedTuple

from msgspec import structs

from vouchgate.config.price_list import listed_price
from vouchgate.config.prices import FREE, Price
from vouchgate.config.settings import ANY_MODEL, Client, Config, Target

_CREDENTIAL = re.compile("auth|key|token|secret", re.IGNORECASE)


class Pricing(NamedTuple):
    fixed: Price | None  # whichever model serves
    url: str

    def of(self, model: str) -> Price | None:
        return self.fixed or listed_price(model, self.url)


def pricing_of(config: Config, name: str) -> Pricing:
    target = config.targets[name]
    client = config.clients[target.llm_client]
    fixed = target.price or (FREE if _is_own(config, name, client) else None)
    return Pricing(fixed, client.urls[0])


def price_of(config: Config, name: str, asked: str = ANY_MODEL) -> Price | None:
    """`asked` is the client's model, which a target with `id = "*"` sends on."""
    model = config.targets[name].id
    return pricing_of(config, name).of(asked if model == ANY_MODEL else model)


def priced_target(config: Config, name: str, asked: str = ANY_MODEL) -> Target:
    return structs.replace(config.targets[name], price=price_of(config, name, asked))


def _is_own(config: Config, name: str, client: Client) -> bool:
    """Is it a model of some route's local tier that needs no key?"""
    if client.api_key_env or client.forward_auth:
        return False
    return not any(map(_CREDENTIAL.search, client.extra_headers)) and any(
        name != route.capable and name in config.with_fallbacks(own)
        for route in config.gated_routes.values()
        for own in {route.local_target, route.judge, route.witness}
    )
