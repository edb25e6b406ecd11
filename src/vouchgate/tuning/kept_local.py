"""What a route keeps local, for commands that call models with no request to confine."""

from collections.abc import Iterable

from msgspec import Raw

from vouchgate.config import Config, GatedRoute
from vouchgate.gate.confinement import private_targets
from vouchgate.policy.privacy import Scanner
from vouchgate.wire.documents import dump


class KeptLocal:
    """`targets` are those that the command calls."""

    def __init__(self, config: Config, route: GatedRoute, targets: Iterable[str]) -> None:
        self.applies = not private_targets(config, route).issuperset(targets)
        self._scanner = None
        if self.applies and (route.keep_local or route.keep_secrets_local):
            self._scanner = Scanner(route.keep_local, finds_secrets=route.keep_secrets_local)

    def holds(self, texts: Iterable[str | None]) -> bool:
        return bool(self._scanner and self._scanner.cause({"": Raw(dump([*texts]))}, ""))
