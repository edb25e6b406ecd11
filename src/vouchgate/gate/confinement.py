"""Which targets may this request call? The plan holds every later call to that."""

import asyncio
import time

from vouchgate.backends.http import Purpose
from vouchgate.config import ANY_MODEL, Config, GatedRoute, price_list
from vouchgate.config.pricing import price_of
from vouchgate.config.spending import free_targets, price_advice, targets_of
from vouchgate.errors import RequestError
from vouchgate.gate.journey import Corner, Journey
from vouchgate.gate.spending import limits_of
from vouchgate.observe.caps import CapFigures
from vouchgate.offload import offload
from vouchgate.policy.reasons import Reason, Tier

MUST_STAY_LOCAL = "it must stay local"  # `calibrate` finds these words in the ledger


async def confine(journey: Journey) -> None:
    """The first stage. Raises `RequestError` past a cap, if no free target could serve."""
    trace = journey.trace
    if not price_list.is_loaded() and trace.route.id in journey.runtime.need_price_list:
        await asyncio.to_thread(price_list.load)
    await keep_private(journey)
    for limit in (limits := limits_of(trace)):
        if (figures := await journey.spending.figures(limit)).is_reached:
            _stop_paying(journey, figures)
            break
    await _keep_to_picked_price(journey)
    if limits:
        _refuse_uncounted(journey)
    if trace.incoming.envelope.stream:
        trace.incoming.caller.needs_counts = bool(limits) or _has_a_saving(journey)
    if trace.asked_tier or not journey.plan.may_call(trace.route.capable, Purpose.AUDIT):
        journey.account = None


async def keep_private(journey: Journey) -> None:
    """For the local tier that a client chose, and for what the route keeps local."""
    trace = journey.trace
    if trace.asked_tier is Tier.LOCAL:
        why = "the client asked for the local tier"
        _confine(journey, {journey.route.local_target}, Corner(Reason.REQUESTED, why))
        return
    if not (scanner := journey.runtime.scanners.get(trace.route.id)):
        return
    incoming = trace.incoming
    if cause := await offload(scanner.cause, incoming.envelope.fields, incoming.identity.caller):
        keep_local(journey, cause)


def keep_local(journey: Journey, cause: str) -> None:
    corner = Corner(Reason.KEPT_LOCAL, f"{MUST_STAY_LOCAL}, as {cause}")
    _confine(journey, private_targets(journey.trace.config, journey.route), corner)


def private_targets(config: Config, route: GatedRoute) -> set[str]:
    marked = {
        name for name, one in config.targets.items() if config.clients[one.llm_client].private
    }
    return {route.local_target, *marked}


def _stop_paying(journey: Journey, cap: CapFigures) -> None:
    trace, route = journey.trace, journey.trace.route
    headers = {"retry-after": str(max(1, round(cap.resets.timestamp() - time.time())))}
    refusal = RequestError(cap.words, status=402, code="max_spend_reached", headers=headers)
    if cap.spent_usd is None:
        refusal = RequestError(cap.words, status=503, code="state_store_unavailable")
    free = free_targets(trace.config)
    own = trace.config.keys[trace.key].over_budget if trace.key else None
    serves = isinstance(route, GatedRoute) and (own or route.over_budget) == "local"
    why = f"{cap.owner} has reached its `max_spend`"
    _confine(journey, free, Corner(Reason.OVER_BUDGET, why, refusal, serves))
    can_attempt = isinstance(route, GatedRoute) and journey.plan.may_call(
        route.local_target, Purpose.ATTEMPT
    )
    if journey.corner and not can_attempt:
        raise refusal


def _has_a_saving(journey: Journey) -> bool:
    trace = journey.trace
    route, model = trace.route, trace.incoming.caller.model
    return isinstance(route, GatedRoute) and bool(price_of(trace.config, route.capable, model))


def _refuse_uncounted(journey: Journey) -> None:
    """Start-up has checked every target but those that send on the client's model."""
    trace, allowed = journey.trace, journey.plan.allowed
    config, model = trace.config, trace.incoming.caller.model
    for name in targets_of(config, trace.route):
        is_open = config.targets[name].id == ANY_MODEL and (allowed is None or name in allowed)
        if is_open and not price_of(config, name, model):
            problem = f'No price is known for "{model}", so `max_spend` could not count it.'
            fix = f"Choose another model, or change the gateway's config. {price_advice(name)}"
            raise RequestError(f"{problem} {fix}", code="model_not_priced")


async def _keep_to_picked_price(journey: Journey) -> None:
    """Bar the stronger models that cost more than the one that the client named."""
    trace, route = journey.trace, journey.trace.route
    config, model = trace.config, trace.incoming.caller.model
    if not isinstance(route, GatedRoute) or route.dearer_than_picked == "allow":
        return
    if route.mode != "active" or trace.asked_tier or model == route.id:
        return
    if not (picked := price_list.listed_price(model)) or await journey.kill_switch.is_engaged():
        return
    dearer = {
        name
        for name in set(targets_of(config, route)) - {route.local_target, route.judge}
        if config.targets[name].id not in (ANY_MODEL, model)
        and (price := price_of(config, name))
        and (price.input > picked.input or price.output > picked.output)
    }
    if dearer:
        models = " and ".join(sorted({config.targets[name].id for name in dearer}))
        why = f"{models} would cost more than {model}, which the client picked"
        words = f'This request needs a stronger model, but {why}. Pick "{route.id}" to allow it.'
        refusal = RequestError(words, status=402, code="dearer_than_picked")
        serves = route.dearer_than_picked == "local"
        corner = Corner(Reason.OVER_BUDGET, why, refusal, serves)
        _confine(journey, config.targets.keys() - dearer, corner)


def _confine(journey: Journey, targets: set[str], corner: Corner) -> None:
    journey.plan.confine(targets)
    journey.trace.add("confine", corner.why)
    if not _can_escalate(journey):
        journey.corner = journey.corner or corner


def _can_escalate(journey: Journey) -> bool:
    """The local model may be the capable one's fallback, but asking it again is no escalation."""
    route = journey.trace.route
    stronger = set(journey.trace.config.with_fallbacks(route.capable))
    if isinstance(route, GatedRoute):
        stronger.discard(route.local_target)
    return not stronger.isdisjoint(journey.plan.allowed or ())
