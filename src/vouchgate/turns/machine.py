"""The turn machine: `after(state, event)` gives the next state, by the table `_MOVES`."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from msgspec import Struct, structs

from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.handoff.advice import Advice
from vouchgate.turns.state import Escalation, Taken, TurnState, Vote

_MOST_BRANCHES = 16  # runs without ids that share their task and their first step
_MOST_ADVICE = 64


class Phase(Enum):
    UNKNOWN = auto()  # nothing is stored
    BEGUN = auto()  # no step has been seen
    STEPPING = auto()


class Event(Struct, frozen=True):
    """`fresh` is the state that the request behind the event would begin a turn with."""

    fresh: TurnState


class Asked(Event, frozen=True):
    """A request has no steps after its task."""

    has_ids: bool


class Stepped(Event, frozen=True):
    """A request has steps. Without ids, `start` is the state that all runs of its task share."""

    start: TurnState | None
    is_first_step: bool


class Labelled(Event, frozen=True):
    label: str


class Voted(Event, frozen=True):
    vote: Vote


class StepTaken(Event, frozen=True):
    taken: Taken


class Advised(Event, frozen=True):
    """`after` is how much advice its request found on that history."""

    advice: Advice
    after: int


class Escalated(Event, frozen=True):
    escalation: Escalation
    history: Fingerprints


def after(state: TurnState | None, event: Event) -> TurnState:
    phase = Phase.UNKNOWN if state is None else Phase.STEPPING if state.has_stepped else Phase.BEGUN
    return _MOVES[type(event)][phase](state or event.fresh, event)


def _begin(state: TurnState, event: Asked) -> TurnState:
    return event.fresh


def _resend_or_begin(state: TurnState, event: Asked) -> TurnState:
    if not event.has_ids or state.offers_tools != event.fresh.offers_tools:
        return event.fresh
    return structs.replace(state, escalations=tuple(e for e in state.escalations if e.is_lasting))


def _join_run(state: TurnState, event: Stepped) -> TurnState:
    """A run without ids takes its clock, its label and any early hold from its start."""
    if start := event.start:
        holds = tuple(held for held in state.escalations if held.history) + start.escalations
        taken = tuple(one for one in state.taken if one.steps) + start.taken
        state = structs.replace(
            state, started=start.started, label=start.label, escalations=holds, taken=taken
        )
    return structs.replace(state, has_stepped=True)


def _step_or_rerun(state: TurnState, event: Stepped) -> TurnState:
    is_rerun = event.start and event.start.started > state.started and event.is_first_step
    return _join_run(state, event) if is_rerun else structs.replace(state, has_stepped=True)


def _label(state: TurnState, event: Labelled) -> TurnState:
    return structs.replace(state, label=event.label)


def _vote(state: TurnState, event: Voted) -> TurnState:
    """The first vote on a history stands."""
    if any(earlier.history == event.vote.history for earlier in state.votes):
        return state
    return structs.replace(state, votes=(*state.votes, event.vote)[-_MOST_BRANCHES:])


def _take_step(state: TurnState, event: StepTaken) -> TurnState:
    others = (one for one in state.taken if one != event.taken)
    return structs.replace(state, taken=(*others, event.taken)[-_MOST_BRANCHES:])


def _advise(state: TurnState, event: Advised) -> TurnState:
    """Of two requests that race on one history, the first one's advice stands."""
    if sum(one.results == event.advice.results for one in state.advice) > event.after:
        return state
    return structs.replace(state, advice=(*state.advice, event.advice)[-_MOST_ADVICE:])


def _hold(state: TurnState, event: Escalated) -> TurnState:
    """The first escalation of a history stands."""
    if state.escalation_of(event.history):
        return state
    escalations = (*state.escalations, event.escalation)[-_MOST_BRANCHES:]
    return structs.replace(state, escalations=escalations)


_MOVES: dict[type[Event], dict[Phase, Callable[[TurnState, Any], TurnState]]] = {
    Asked: {Phase.UNKNOWN: _begin, Phase.BEGUN: _resend_or_begin, Phase.STEPPING: _begin},
    Stepped: {
        Phase.UNKNOWN: _join_run,
        Phase.BEGUN: _step_or_rerun,
        Phase.STEPPING: _step_or_rerun,
    },
    Labelled: dict.fromkeys(Phase, _label),
    Voted: dict.fromkeys(Phase, _vote),
    StepTaken: dict.fromkeys(Phase, _take_step),
    Advised: dict.fromkeys(Phase, _advise),
    Escalated: dict.fromkeys(Phase, _hold),
}
