"""TOML to typed, frozen settings."""

from vouchgate.config.load import load_config, parse_config
from vouchgate.config.prices import Price, cost_of
from vouchgate.config.settings import (
    ANY_MODEL,
    Client,
    Config,
    GatedRoute,
    PassthroughRoute,
    Route,
    Target,
)

__all__ = [
    "ANY_MODEL",
    "Client",
    "Config",
    "GatedRoute",
    "PassthroughRoute",
    "Price",
    "Route",
    "Target",
    "cost_of",
    "load_config",
    "parse_config",
]
