"""Serve a local model's answer only when evidence supports it.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from vouchgate.errors import BackendError, ConfigError, RequestError, VouchgateError

if TYPE_CHECKING:
    from vouchgate.api import Answer, Gateway, Stream
    from vouchgate.config import Config, load_config
    from vouchgate.policy.branch import Branch
    from vouchgate.policy.readings import readout, verdict
    from vouchgate.policy.reasons import Reason, Tier
    from vouchgate.policy.run import Run
    from vouchgate.policy.table import Policy, Signals, Thresholds, decide
    from vouchgate.trace.decision import Decision

__all__ = [
    "Answer",
    "BackendError",
    "Branch",
    "Config",
    "ConfigError",
    "Decision",
    "Gateway",
    "Policy",
    "Reason",
    "RequestError",
    "Run",
    "Signals",
    "Stream",
    "Thresholds",
    "Tier",
    "VouchgateError",
    "decide",
    "load_config",
    "readout",
    "verdict",
]

# Lightest first. Importing on first use keeps the HTTP stack out of `vouchgate --help`.
_HOMES = ("policy.table", "policy.readings", "policy.reasons", "config", "trace.decision", "api")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
