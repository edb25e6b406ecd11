"""TOML to typed, frozen settings."""

from vouchgate.config.load import load_config, parse_config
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
    "Route",
    "Target",
    "load_config",
    "parse_config",
]
