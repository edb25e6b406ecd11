"""The gate inside another program."""

from vouchgate.api.answer import Answer
from vouchgate.api.gateway import Gateway
from vouchgate.api.stream import Stream

__all__ = ["Answer", "Gateway", "Stream"]
