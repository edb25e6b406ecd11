"""The client on whose behalf a model is called, and which of its headers go along."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import monotonic

from vouchgate.backends.calls import Call, Meter
from vouchgate.wire.format import Format
from vouchgate.wire.headers import ACCOUNTS, CREDENTIALS, presented_key

_TRACE = ("traceparent", "tracestate")
_SECRET = re.compile("auth|key|token|secret|cookie|attestation")


@dataclass(slots=True)
class Caller:
    wire: Format | None = None
    model: str = "*"  # the name that it asked for
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    arrived: float = field(default_factory=monotonic)
    keeps_text: bool = False  # of the reply that is relayed to it
    needs_counts: bool = False  # a cap or a saving rests on them, so an estimate will not do
    meters: list[Meter] = field(default_factory=list, repr=False, compare=False)

    def calls(self) -> tuple[Call, ...]:
        """Every call made for it so far, in the order that they began."""
        return tuple([meter.read(self.arrived) for meter in self.meters])

    def last_serve(self) -> Meter | None:
        return next((one for one in reversed(self.meters) if one.purpose == "serve"), None)

    def headers_for(self, wire: Format, *, relays: bool, credentials: bool) -> dict[str, str]:
        """`relays` is for a call that carries the client's request, not a question of ours."""
        prefixes: tuple[str, ...] = _TRACE
        passed: dict[str, str] = {}
        if wire is self.wire and (relays or credentials):
            prefixes += wire.CLIENT_HEADERS
        if credentials and self.wire and self.wire.headers is wire.headers:  # the same vendor
            prefixes += CREDENTIALS + ACCOUNTS
        elif credentials and (key := presented_key(self.headers)) and key.isprintable():
            passed = wire.headers(key)
        for given, value in self.headers.items():
            name = given.lower()
            if not name.startswith(prefixes) or not value.isprintable():
                continue
            if credentials or not _SECRET.search(name):
                passed[name] = f"{passed[name]},{value}" if name in passed else value
        return passed
