"""Have the capable model audit an answer that was served, off the client's path."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from msgspec import structs

from vouchgate.backends.buffering import buffer
from vouchgate.backends.calls import OK
from vouchgate.backends.http import Purpose
from vouchgate.backends.model import Model
from vouchgate.backends.plan import Plan
from vouchgate.config import ANY_MODEL
from vouchgate.conversation.edits import is_sealed, without_parts
from vouchgate.conversation.fingerprints import name_of
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request
from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.gate.journey import Journey
from vouchgate.learning.account import Result
from vouchgate.offload import offload
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.comparison import agree, results_differ
from vouchgate.policy.images import with_images
from vouchgate.policy.questions import grade_request, verdict_request
from vouchgate.policy.readings import verdict_of
from vouchgate.policy.record import answer_record, record_budget, verifier_record
from vouchgate.policy.table import Check
from vouchgate.policy.tool_calls import is_final
from vouchgate.wire.headers import presented_key

log = logging.getLogger(__name__)

_REFUSALS = ("auth", "no_credit", "not_found", "rate_limited")  # as outcomes of a call
_MOST_AUDITORS = 10_000
_LONGEST_RECORD = 400_000  # characters, where the capable model's window is unknown
_RECORD_PER_ANSWER = 4  # beside an answer stand the reference, the task and its context
_RESULTS = {True: Result.GOOD, False: Result.BAD, None: Result.LOST}


def obstacle(journey: Journey) -> str | None:
    """Why no audit could be made of this answer."""
    trace, capable = journey.trace, journey.plan.model(journey.route.cloud_target)
    assert journey.account
    forwards = capable.endpoint.client.forward_auth
    if forwards and not presented_key(trace.incoming.headers):
        return "the request has no credential to forward"
    # A key or a model name that the caller chose has to have worked once.
    is_operators = not forwards and capable.target.id != ANY_MODEL
    if not journey.account.has_access.get(_auditor_of(journey), is_operators):
        return "the capable model has not accepted this key and model name lately"
    if not journey.plan.has_closed_breaker(journey.route.cloud_target, Purpose.AUDIT):
        return "the capable model's breaker is open"
    if trace.attempt and _room_for(trace.attempt) > _longest_record(capable.target.context_window):
        return "the answer is too long for the capable model to read beside its own"
    return None


def note_access(journey: Journey, outcome: str) -> None:
    """Remember whom the capable model accepts, so that one caller cannot close the gate for all."""
    assert journey.account
    if outcome == OK or outcome in _REFUSALS:
        if len(known := journey.account.has_access) >= _MOST_AUDITORS:
            known.clear()
        known[_auditor_of(journey)] = outcome == OK


def _auditor_of(journey: Journey) -> str:
    """A hash of the model and the credential that this request's audit would use."""
    capable = journey.plan.model(journey.route.cloud_target)
    forwards = capable.endpoint.client.forward_auth
    return name_of(capable.id, forwards and presented_key(journey.trace.incoming.headers))


async def audit(journey: Journey, reference: Reply | None) -> Result:
    """`reference` is the capable model's answer, where shadow mode has it already."""
    plan = replace(journey.plan.beside(), homes=None, is_audit=True)
    try:
        return _RESULTS[await _is_good(journey, plan, reference)]
    except (BackendError, RequestError) as error:
        cause = error.cause if isinstance(error, BackendError) else "it cannot be translated"
        log.warning(
            "%s: the audit failed, and counts as a loss: %s", journey.trace.incoming.id, cause
        )
        if isinstance(error, BackendError):
            note_access(journey, error.fault.name.lower())
        return Result.LOST


async def _is_good(journey: Journey, plan: Plan, reference: Reply | None) -> bool | None:
    trace, request = journey.trace, journey.trace.incoming.request
    assert trace.turn and trace.attempt
    if trace.turn.has_steps:
        return await _verdict(journey, plan, partial(verdict_request, Check.EVIDENCE))
    # Asking again would let a tool that the provider runs act, with no client to see it.
    if reference is None and not request.hosted_tools:
        reference = await _ask_again(journey, plan)
    if reference is None or reference.stop is Stop.LENGTH:
        return await _verdict(journey, plan, partial(verdict_request, Check.ANSWER))
    if not is_usable(reference):
        return None
    if not is_final(reference, request, journey.route.final_calls):  # it would have looked first
        return await _verdict(journey, plan, partial(verdict_request, Check.EVIDENCE))
    if (same := await offload(agree, trace.attempt, reference)) is not None:
        return same
    if results_differ(trace.turn.task, trace.attempt.text, reference.text):
        return False
    return await _verdict(journey, plan, grade_request, answer_text(reference))


def is_usable(reference: Reply) -> bool:
    is_blank = not answer_text(reference).strip()
    return not (is_blank or reference.refused or reference.flaw or reference.stop is Stop.LENGTH)


async def _ask_again(journey: Journey, plan: Plan) -> Reply | None:
    """None if the capable model cannot take the client's request as it is."""
    # Earlier turns' signed reasoning is never needed, and may be another model's.
    request = without_parts(journey.trace.incoming.request, is_sealed)
    request = structs.replace(request, stream_usage=True)

    async def ask(model: Model) -> Reply:
        return (await buffer(await model.serve(request, Purpose.AUDIT), model.wire, request)).reply

    try:
        return await plan.call(journey.route.cloud_target, Purpose.AUDIT, ask)
    except RequestError:
        return None
    except BackendError as error:
        if error.fault not in (Fault.REFUSED, Fault.OVERFLOW):
            raise
        return None


async def _verdict(
    journey: Journey,
    plan: Plan,
    question: Callable[[str, int | None], Request],
    reference: str = "",
) -> bool | None:
    """On the record, with the answer whole. With a reference it is a grade, and else a review."""
    trace, purpose = journey.trace, Purpose.GRADE if reference else Purpose.AUDIT

    async def ask(model: Model) -> bool | None:
        assert trace.turn and trace.attempt
        window, room = await model.window(), _room_for(trace.attempt)
        if room > _longest_record(window):
            raise BackendError(Fault.OVERFLOW, "The answer is too long to be read whole.")
        facts = trace.incoming.request, trace.turn, trace.attempt
        budget = max(room, record_budget(window))
        if reference:
            record = await offload(answer_record, *facts, budget, reference)
        else:
            record = (await offload(verifier_record, *facts, budget, trace.branch)).text
        asked = with_images(question(record, window), trace.incoming.request, trace.turn)
        return verdict_of(await model.ask(asked, purpose, thinking=True))

    return await plan.call(journey.route.cloud_target, purpose, ask)


def _room_for(attempt: Reply) -> int:
    return _RECORD_PER_ANSWER * len(answer_text(attempt))


def _longest_record(window: int | None) -> int:
    return 2 * window if window else _LONGEST_RECORD
