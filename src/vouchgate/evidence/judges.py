"""Put a question to a judge. A failed, late or flawed reply gives no evidence."""

import logging
import math
from collections.abc import Awaitable, Callable
from decimal import ROUND_FLOOR, Decimal

from vouchgate.backends.http import Purpose
from vouchgate.backends.model import Model
from vouchgate.backends.plan import Plan
from vouchgate.config import GatedRoute
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.conversation.size import PromptSize
from vouchgate.conversation.thinking import only_thinks
from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.evidence.source import Case, Cost, Source, When
from vouchgate.offload import offload
from vouchgate.policy.images import with_images
from vouchgate.policy.questions import verdict_request, with_room_to_think
from vouchgate.policy.readings import score_of, verdict_of
from vouchgate.policy.record import VerifierRecord, record_budget, verifier_record
from vouchgate.policy.table import Check
from vouchgate.wire import CHAT

log = logging.getLogger(__name__)

Question = Callable[[int | None], Awaitable[Request]]  # for a judge with this window


async def ask(
    plan: Plan, target: str, purpose: Purpose, question: Question, *, thinking: bool = False
) -> Reply | None:
    async def call(judge: Model) -> Reply:
        request = await question(window := await judge.window())
        if request.top_logprobs and judge.wire is not CHAT:
            raise RequestError("This format has no logprobs.")
        reply = await _ask_past_thinking(judge, request, purpose, thinking=thinking)
        usage = reply.usage if judge.target.detect_truncation else None
        if usage and (
            usage.input >= (window or math.inf) or PromptSize(request).was_cut(usage.input)
        ):
            raise BackendError(Fault.OVERFLOW, "The server cut the prompt.")
        if request.top_logprobs and not (reply.logprobs and reply.logprobs[0].top_logprobs):
            _warn_of_logprobs(judge)
        return reply

    return await evidence_from(plan, target, purpose, call)


async def evidence_from(
    plan: Plan, target: str, purpose: Purpose, call: Callable[[Model], Awaitable[Reply]]
) -> Reply | None:
    if not plan.may_call(target, purpose):
        plan.note_skipped(purpose, f"targets.{target}: {Fault.BARRED}")
        return None
    try:
        reply = await plan.call(target, purpose, call)
        if not reply.flaw:
            return reply
        log.warning("targets.%s: the %s reply is no evidence: %s", target, purpose, reply.flaw)
    except BackendError as error:
        if error.fault is not Fault.BREAKER_OPEN:
            cause = "it ran past `deadline_seconds`" if plan.is_late() else error.cause
            log.warning("targets.%s: the %s call gave no evidence: %s", target, purpose, cause)
    except RequestError:
        pass  # start-up has warned of a judge whose format has no scores
    return None


async def _ask_past_thinking(
    judge: Model, request: Request, purpose: Purpose, *, thinking: bool
) -> Reply:
    """A judge that thinks when told not to is given room to finish, from then on."""
    server = judge.server
    if has_room := server.always_thinks and not request.top_logprobs:
        request = with_room_to_think(request, await judge.window())
    reply = await judge.ask(request, purpose, thinking=thinking)
    if thinking or has_room or not only_thinks(reply):
        return reply
    server.always_thinks = True
    if request.top_logprobs:
        return reply  # a score is read from the first token, so more would not help
    return await _ask_past_thinking(judge, request, purpose, thinking=thinking)


async def ask_for_score(
    plan: Plan, route: GatedRoute, purpose: Purpose, question: Question
) -> float | None:
    reply = await ask(plan, route.judge, purpose, question)
    return score_of(reply, route.min_readout_mass) if reply else None


def gives_scores(plan: Plan, route: GatedRoute) -> bool:
    return plan.model(route.judge).wire is CHAT


async def record_of(case: Case, window: int | None) -> str:
    return (await _record(case, window)).text


async def _record(case: Case, window: int | None) -> VerifierRecord:
    if (budget := record_budget(window)) not in case.records:
        facts = case.request, case.turn, case.attempt
        case.records[budget] = await offload(verifier_record, *facts, budget, case.branch)
    return case.records[budget]


async def unseen_sources(case: Case, judge: str) -> str | None:
    """Why the judge could not check the answer against what it rests on."""
    window = await case.plan.model(judge).window(case.plan.deadline)
    return (await _record(case, window)).missing_source


def score_text(score: float, threshold: float | None = None) -> str:
    """Rounded down, so that it can be typed as a threshold, and never across the threshold."""
    short = float(Decimal(repr(score)).quantize(Decimal("0.001"), ROUND_FLOOR))
    return repr(score) if threshold is not None and short < threshold <= score else f"{short:g}"


class Verdict(Source):
    """A verifier that thinks, and then says yes or no."""

    when = When.RULE

    @property
    def _judge(self) -> str | None:
        return self.route.cloud_judge_target if self.cost is Cost.CLOUD_JUDGE else self.route.judge

    async def obstacle(self, case: Case) -> str | None:
        if not self._judge:
            return "the route has no `cloud_judge_target`"
        return await unseen_sources(case, self._judge)

    async def gather(self, case: Case) -> bool | None:
        async def question(window: int | None) -> Request:
            asked = verdict_request(Check(self.name), await record_of(case, window), window)
            return with_images(asked, case.request, case.turn)

        assert self._judge
        reply = await ask(case.plan, self._judge, Purpose(self.name), question, thinking=True)
        return verdict_of(reply) if reply else None


def _warn_of_logprobs(judge: Model) -> None:
    if not judge.server.lacks_logprobs:
        judge.server.lacks_logprobs = True
        log.warning(
            "%s (llm_clients.%s) gave no logprobs, so there is no score. "
            "`vouchgate doctor` names the fix.",
            judge.server,
            judge.endpoint.name,
        )
