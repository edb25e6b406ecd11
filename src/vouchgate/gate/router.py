"""The gate's front door: find the route, apply its mode, and record the decision."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from vouchgate.backends.fleet import Fleet
from vouchgate.backends.model import Model
from vouchgate.config import Config, GatedRoute, PassthroughRoute, Route
from vouchgate.conversation.clipping import clip
from vouchgate.errors import RequestError
from vouchgate.gate.decision import Decision, Finding, Observer
from vouchgate.gate.delivery import Routed
from vouchgate.gate.incoming import Incoming
from vouchgate.gate.shadow import ShadowWork
from vouchgate.gate.trial import LocalTier
from vouchgate.gate.turn import TurnGate
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.state.scope import Scope
from vouchgate.state.sqlite import SqliteStore
from vouchgate.state.store import Store
from vouchgate.wire.headers import read_identity


class Router:
    """Without a data folder, nothing outlasts the router."""

    def __init__(
        self, config: Config, observer: Observer | None = None, data_dir: Path | None = None
    ) -> None:
        self.config = config
        self.kill_switch = False
        self._observer = observer
        self._fleet = Fleet(config)
        self._shadow = ShadowWork()
        self._state = SqliteStore(config.state.path_in(data_dir))
        self._shadow_state = SqliteStore(None)
        self._routes = {route.id: route for route in config.routes.values()}
        self._tiers = {
            route.id: LocalTier(route, self._fleet.models)
            for route in config.routes.values()
            if isinstance(route, GatedRoute)
        }

    async def route(self, incoming: Incoming) -> Routed:
        """Decide who serves a request. Raises `RequestError`."""
        route = self._find(incoming.envelope.model)
        if isinstance(route, PassthroughRoute):
            finding, model = Finding(Reason.PASSTHROUGH), self._fleet.models[route.target]
        else:
            finding = await self._gated(route, incoming)
            model = self._model_for(route, finding)
        decision = self._record(incoming, route, model, finding)
        accepted = finding.attempt if decision.tier is Tier.LOCAL else None
        return Routed(decision, incoming, model, accepted, finding.request)

    async def close(self) -> None:
        await self._shadow.close()
        await self._fleet.close()
        await self._state.close()
        await self._shadow_state.close()

    def _find(self, name: str) -> PassthroughRoute | GatedRoute:
        if route := self._routes.get(name):
            return route
        raise RequestError(
            f"Unknown model {clip(name, 100)!r}. The routes are: {', '.join(self._routes)}.",
            status=404,
            code="model_not_found",
        )

    async def _gated(self, route: GatedRoute, incoming: Incoming) -> Finding:
        if route.mode == "off":
            return Finding(Reason.MODE_OFF)
        if self.kill_switch:
            return await self._bypass(route, incoming)
        if route.mode == "shadow":
            self._shadow.start(incoming.id, partial(self._try_in_shadow, route, incoming))
            return Finding(Reason.SHADOW)
        return await (await self._turn_gate(route, incoming, self._state)).decide()

    async def _bypass(self, route: GatedRoute, incoming: Incoming) -> Finding:
        if route.mode == "active":
            with suppress(RequestError):  # the capable tier may yet understand the request
                gate = await self._turn_gate(route, incoming, self._state, writes=False)
                return await gate.bypass(Reason.KILL_SWITCH)
        return Finding(Reason.KILL_SWITCH)

    async def _turn_gate(
        self, route: GatedRoute, incoming: Incoming, store: Store, *, writes: bool = True
    ) -> TurnGate:
        identity = read_identity(incoming.headers)
        scope = Scope(store, self.config.state.idle_seconds, route.id, identity)
        return await TurnGate.open(self._tiers[route.id], scope, incoming.request, writes=writes)

    async def _try_in_shadow(self, route: GatedRoute, incoming: Incoming) -> None:
        try:
            finding = await (await self._turn_gate(route, incoming, self._shadow_state)).decide()
        except RequestError:
            return  # the capable tier has the request, and tells the client what is wrong
        self._record(incoming, route, self._model_for(route, finding), finding, hypothetical=True)

    def _model_for(self, route: GatedRoute, finding: Finding) -> Model:
        local = finding.reason.tier is Tier.LOCAL
        return self._fleet.models[route.local_target if local else route.cloud_target]

    def _record(
        self,
        incoming: Incoming,
        route: Route,
        model: Model,
        finding: Finding,
        *,
        hypothetical: bool = False,
    ) -> Decision:
        decision = Decision(
            id=incoming.id,
            route=route.id,
            tier=finding.reason.tier,
            reason=finding.reason,
            model=model.target.id,
            seconds=time.monotonic() - incoming.arrived,
            branch=finding.branch,
            asked=finding.asked,
            signals=finding.signals,
            threshold=finding.threshold,
            stuck_score=finding.stuck_score,
            handoff=finding.handoff,
            hypothetical=hypothetical,
        )
        if self._observer:
            self._observer(decision, finding)
        return decision
