"""One server of one target: its load, its health, and what its replies have shown."""

import math
from collections import defaultdict

from vouchgate.backends.breaker import Breaker, Limits
from vouchgate.backends.discovery import DiscoveredWindow
from vouchgate.backends.health import Health
from vouchgate.backends.http import INDISPENSABLE, Endpoint, Purpose
from vouchgate.backends.lessons import ModelLessons
from vouchgate.backends.slots import Slots
from vouchgate.config import ANY_MODEL, Price, Target
from vouchgate.config.pricing import Pricing
from vouchgate.conversation.fingerprints import name_of
from vouchgate.wire.profiles import Adaptation, needs_of

_MOST_MODEL_NAMES = 64  # under `id = "*"`, clients choose the names
_LONGEST_NAME = 500  # only this much of one is kept
# A judge that hangs on one question will hang on the next, so these also count together.
_VERIFIERS = (Purpose.READOUT, Purpose.DELIBERATION, Purpose.EVIDENCE, Purpose.ANSWER)


class Server:
    def __init__(
        self, name: str, target: Target, endpoint: Endpoint, fixed_price: Price | None = None
    ) -> None:
        self.name = name
        self.target = target
        self.endpoint = endpoint
        self.pricing = Pricing(fixed_price, endpoint.base_url)
        self.distinguishing_host = endpoint.host if len(endpoint.client.urls) > 1 else None
        self.key = name_of(endpoint.base_url)[:16]  # for the state store: a URL may hold a secret
        self.lacks_logprobs = False
        self.always_thinks = False
        self.has_thought_in_text = False  # with a closing tag alone, no stream's start shows that
        self.needs_simple_requests = False
        self.has_looped = False  # in a whole reply, which could not be stopped
        # Ollama cuts a prompt without a word, so its window counts even where one is configured.
        kind = endpoint.client.context_discovery
        asks = target.id != ANY_MODEL if kind == "ollama" else kind and not target.context_window
        self._window = DiscoveredWindow(endpoint, target.id) if asks else None
        most = target.max_concurrent
        self.slots = Slots(most)
        self.audit_slots = Slots(most and 1)  # apart, so that no client waits for an audit
        self.health = Health()
        self._breakers: dict[tuple[str, Purpose | None], Breaker] = {}
        self._needs: dict[str, set[Adaptation]] = {}
        self._lessons: dict[str, ModelLessons] = defaultdict(ModelLessons)

    def __str__(self) -> str:
        host = self.distinguishing_host
        return f"targets.{self.name} at {host}" if host else f"targets.{self.name}"

    async def window(self, deadline: float | None = None) -> int | None:
        configured = self.target.context_window
        if not (self._window and (served := await self._window.get(deadline))):
            return configured
        return min(served, configured or served)

    def breaker(self, purpose: Purpose, of_route: Limits) -> tuple[Breaker, Limits]:
        """There is one for each purpose, or a quick label would hide a verifier that hangs.

        Calls under a deadline count for their route alone, as another's deadline may be longer.
        """
        route = "" if purpose in INDISPENSABLE else of_route.route
        if not (breaker := self._breakers.get((route, purpose))):
            wider = self._breakers.setdefault((route, None), Breaker())
            breaker = Breaker(wider if purpose in _VERIFIERS else None)
            self._breakers[route, purpose] = breaker
        if cooldown_ms := self.endpoint.client.failure_cooldown_ms:
            return breaker, Limits(1, cooldown_ms / 1000)
        is_off = cooldown_ms == 0 and purpose is Purpose.SERVE
        return breaker, Limits(math.inf, 0) if is_off else of_route

    def has_just_failed(self, purpose: Purpose, of_route: Limits) -> bool:
        breaker, limits = self.breaker(purpose, of_route)
        return breaker.has_just_failed(limits)

    @property
    def has_open_breaker(self) -> bool:
        return any(breaker.is_open_to_last_caller for breaker in self._breakers.values())

    def lessons(self, model: str) -> ModelLessons:
        model = model[:_LONGEST_NAME]
        if model not in self._lessons and len(self._lessons) >= _MOST_MODEL_NAMES:
            self._lessons.clear()
        return self._lessons[model]

    def needs(self, model: str) -> set[Adaptation]:
        """Those of the model's profile. What a refusal shows is added to this set."""
        model = model[:_LONGEST_NAME]
        if model not in self._needs:
            if len(self._needs) >= _MOST_MODEL_NAMES:
                self._needs.clear()
            self._needs[model] = needs_of(self.endpoint.host, model, self.target.profile)
        return self._needs[model]

    def close(self) -> None:
        if self._window:
            self._window.close()
