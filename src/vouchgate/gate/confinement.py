"""Which targets may this request call? The plan holds every later call to that."""

import time

from vouchgate.backends.http import Purpose
from vouchgate.config import GatedRoute
from vouchgate.config.spending import free_targets
from vouchgate.errors import RequestError
from vouchgate.gate.journey import Corner, Journey
from vouchgate.gate.spending import limits_of
from vouchgate.observe.caps import CapFigures
from vouchgate.offload import offload
from vouchgate.policy.reasons import Reason, Tier


async def confine(journey: Journey) -> None:
    """The first stage. Raises `RequestError` past a cap, if no free target could serve."""
    trace = journey.trace
    await keep_private(journey)
    for limit in limits_of(trace):
        if (figures := await journey.spending.figures(limit)).is_reached:
            _stop_paying(journey, figures)
            break
    if trace.asked_tier or not journey.plan.may_call(trace.route.capable, Purpose.AUDIT):
        journey.account = None


async def keep_private(journey: Journey) -> None:
    """For the local tier that a client chose, and for what the route keeps local."""
    trace, config = journey.trace, journey.trace.config
    if trace.asked_tier is Tier.LOCAL:
        why = "the client asked for the local tier"
        _confine(journey, {journey.route.local_target}, Corner(Reason.REQUESTED, why))
        return
    if not (scanner := journey.runtime.scanners.get(trace.route.id)):
        return
    incoming = trace.incoming
    if cause := await offload(scanner.cause, incoming.envelope.fields, incoming.identity.caller):
        private = {n for n, one in config.targets.items() if config.clients[one.llm_client].private}
        corner = Corner(Reason.KEPT_LOCAL, f"it must stay local, as {cause}")
        _confine(journey, {journey.route.local_target, *private}, corner)


def _stop_paying(journey: Journey, cap: CapFigures) -> None:
    trace, route = journey.trace, journey.trace.route
    headers = {"retry-after": str(max(1, round(cap.resets.timestamp() - time.time())))}
    refusal = RequestError(cap.words, status=402, code="max_spend_reached", headers=headers)
    if cap.spent_usd is None:
        refusal = RequestError(cap.words, status=503, code="state_store_unavailable")
    free = free_targets(trace.config, route)
    own = trace.config.keys[trace.key].over_budget if trace.key else None
    serves = isinstance(route, GatedRoute) and (own or route.over_budget) == "local"
    why = f"{cap.owner} has reached its `max_spend`"
    _confine(journey, free, Corner(Reason.OVER_BUDGET, why, None if serves else refusal))
    can_attempt = isinstance(route, GatedRoute) and journey.plan.may_call(
        route.local_target, Purpose.ATTEMPT
    )
    if journey.corner and not can_attempt:
        raise refusal


def _confine(journey: Journey, targets: set[str], corner: Corner) -> None:
    journey.plan.confine(targets)
    journey.trace.add("confine", corner.why)
    if (
        not journey.plan.may_call(journey.trace.route.capable, Purpose.SERVE)
        or corner.reason is Reason.REQUESTED
    ):
        journey.corner = journey.corner or corner
