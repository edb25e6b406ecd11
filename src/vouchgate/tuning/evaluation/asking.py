"""Put one question to the real gate, and to each tier alone."""

import json
from collections.abc import Iterable
from dataclasses import replace

import msgspec
from msgspec import structs

from vouchgate import prompts
from vouchgate.backends.buffering import buffer
from vouchgate.backends.caller import Caller
from vouchgate.backends.calls import Call
from vouchgate.backends.http import Purpose
from vouchgate.backends.model import Model
from vouchgate.backends.plan import Plan
from vouchgate.config import ANY_MODEL, Config, GatedRoute, Target
from vouchgate.config.pricing import priced_target
from vouchgate.config.settings import LOSS_CONFIDENCE, State
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.errors import BackendError, ConfigError, Fault, RequestError
from vouchgate.evidence.source import Cost
from vouchgate.gate.confinement import keep_private
from vouchgate.gate.gate import Gate
from vouchgate.gate.gathering import case_of, gather
from vouchgate.gate.journey import Journey
from vouchgate.gate.stages import decide
from vouchgate.policy.questions import verdict_request
from vouchgate.policy.reasons import Reason
from vouchgate.policy.table import Check
from vouchgate.trace.incoming import Incoming
from vouchgate.trace.trace import Trace
from vouchgate.tuning.evaluation.questions import Question, fingerprint
from vouchgate.tuning.evaluation.results import Answer, Result, Setup
from vouchgate.tuning.isolation import NEVER_OPENS, isolated, plan_for
from vouchgate.tuning.spend import most_cost, most_tokens
from vouchgate.wire import CHAT
from vouchgate.wire.documents import open_envelope

# These say nothing about the question, so it is asked again by the next run.
_OUTAGES = {
    fault.name.lower(): fault
    for fault in (
        Fault.CONNECTION,
        Fault.DROPPED,
        Fault.CUT_OFF,
        Fault.UNAVAILABLE,
        Fault.AUTH,
        Fault.NOT_FOUND,
        Fault.RATE_LIMITED,
        Fault.NO_CREDIT,
    )
}
_ATTEMPT_FAILED = (Reason.CONTEXT_OVERFLOW, Reason.LOCAL_UNAVAILABLE)
_WITHOUT_EFFECT = (
    *("id", "aliases", "mode", "breaker_threshold", "breaker_cooldown_seconds"),
    *("price", "labels", "llm_client", "max_concurrent", "max_queue_seconds"),
)
_PROMPT_TOKENS = 1000  # more than any verifier's own wording


class Asker:
    """`name` is the model name that a client would send."""

    def __init__(self, config: Config, route: GatedRoute, name: str, max_tokens: int) -> None:
        # No question's fate may depend on another's, nor touch a running gateway's state.
        self.route = structs.replace(
            route,
            mode="active",
            breaker_threshold=int(NEVER_OPENS.threshold),
            max_loss=None,
            loss_confidence=LOSS_CONFIDENCE,
            stream_early=False,
            hedge_after_seconds=None,
            max_spend=None,
        )
        self.omits_max_loss = route.max_loss is not None
        lists_more = route.listed_evidence != ("readout",)
        self._paid = route.listed_evidence if lists_more else ()
        self.config = replace(isolated(config), routes={route.id: self.route}, state=State())
        self.name = name
        self.max_tokens = max_tokens
        self._refuse_borrowed_keys()
        self.gate = Gate(self.config)
        self.setup = self._setup()

    @property
    def targets(self) -> dict[str, Target]:
        """Each with the price that its calls will have."""
        route = self.route
        names = (route.local_target, route.judge, route.cloud_target, route.cloud_judge_target)
        return {n: priced_target(self.config, n, self.name) for n in (*names, route.witness) if n}

    def plan(self, caller: Caller) -> Plan:
        return plan_for(self.gate.runtime.pools, caller)

    def incoming(self, question: Question) -> Incoming:
        turns = (("system", question.system), *question.history, ("user", question.text))
        body = {
            "model": self.name,
            "messages": [{"role": role, "content": text} for role, text in turns if text],
            "max_completion_tokens": self.max_tokens,
        }
        headers = {"x-switchyard-session-id": question.key}
        return Incoming(CHAT, open_envelope(json.dumps(body).encode()), headers)

    async def ask(self, question: Question, incoming: Incoming) -> Result:
        """Raises `BackendError`. Every call is added to `incoming.caller`."""
        journey, caller = self.gate.begin(incoming), incoming.caller
        await keep_private(journey)
        if journey.plan.allowed is not None and self.targets.keys() - journey.plan.allowed:
            raise RequestError("it must stay local, so the models cannot be compared on it.")
        journey.keeps_logprobs = True
        await decide(journey)
        trace, gate_calls, score = journey.trace, caller.calls(), journey.trace.signals.readout
        assert trace.reason
        await self._gather_the_rest(journey)
        _refuse_outage(caller.calls())
        local = await self._local_answer(trace)
        asked = len(caller.meters)
        # Without its origin, the request takes whichever spelling of the limit the model wants.
        request = structs.replace(incoming.request, origin=None)

        async def serve(model: Model) -> Reply:
            return (await buffer(await model.serve(request), model.wire, request)).reply

        reply = await self.plan(caller).call(self.route.cloud_target, Purpose.SERVE, serve)
        return Result(
            **structs.asdict(self.setup),
            id=question.id,
            score=score,
            branch=trace.branch,
            tier=trace.reason.tier,
            reason=trace.reason,
            question=question.text,
            local=local,
            capable=_answer(reply, caller.calls()[asked:]),
            gate_seconds=trace.decided_after,
            gate_calls=gate_calls,
            other_calls=caller.calls()[len(gate_calls) : asked],
            key=question.key,
            evidence=trace.evidence,
            evidence_seconds={
                e.stage: e.seconds for e in trace.entries if e.stage in trace.evidence
            },
        )

    def most_cost(self, question: Question) -> float:
        """If every call that could be made ran to its token limit."""
        route, targets = self.route, self.targets
        asked = most_tokens(question.whole_text)
        # The attempt counts twice: the gate may cancel it, and it is then made alone.
        tiers = [targets[route.local_target]] * 2 + [targets[route.cloud_target]]
        samples = "agreement" in self._paid
        tiers += [targets[route.witness]] * samples
        cost = sum(
            most_cost(t.price, asked + most_tokens(t.system_prompt or ""), self.max_tokens)
            for t in tiers
        )
        judges = [(route.judge, Check.DELIBERATION)] * (3 + samples)  # its other calls cost less
        if route.cloud_judge_target:
            judges += [(route.cloud_judge_target, c) for c in (Check.EVIDENCE, Check.ANSWER)]
        record = asked + self.most_answer_tokens * (1 + samples) + _PROMPT_TOKENS
        return cost + sum(
            most_cost(targets[name].price, record, verdict_request(check, "", None).max_tokens or 0)
            for name, check in judges
        )

    @property
    def most_answer_tokens(self) -> int:
        """An answer as another model reads it, whose tokenizer may be less thrifty."""
        return 2 * self.max_tokens

    async def aclose(self) -> None:
        await self.gate.close()

    async def _gather_the_rest(self, journey: Journey) -> None:
        """Every free source, and every one that the route lists, so that a run can be replayed."""
        if not journey.attempt:
            return
        case = case_of(journey)
        journey.plan.start_clock(self.route.deadline)
        for name, source in journey.sources.items():
            is_wanted = source.starting_weight and (source.cost is Cost.FREE or name in self._paid)
            if is_wanted and name not in journey.trace.evidence and not await source.obstacle(case):
                await gather(journey, case, source)

    async def _local_answer(self, trace: Trace) -> Answer:
        caller, request = trace.incoming.caller, trace.incoming.request
        if trace.attempt or trace.reason in _ATTEMPT_FAILED:
            calls = tuple(call for call in caller.calls() if call.purpose == Purpose.ATTEMPT)
            return _answer(trace.attempt, calls)
        # The gate gave up waiting, which a client of the local model alone would not do.
        before, plan, target = len(caller.meters), self.plan(caller), self.route.local_target
        try:
            reply = (await plan.call(target, Purpose.ATTEMPT, lambda m: m.attempt(request))).reply
        except BackendError as error:
            if error.fault in _OUTAGES.values():
                raise
            reply = None
        return _answer(reply, caller.calls()[before:])

    def _setup(self) -> Setup:
        route, targets = self.route, self.targets
        local, judge, capable = (
            self.name if targets[name].id == ANY_MODEL else targets[name].id
            for name in (route.local_target, route.judge, route.cloud_target)
        )
        return Setup(
            local_model=local,
            judge_model=judge,
            capable_model=capable,
            prompt_version=prompts.VERSION,
            task_typing=route.task_typing,
            min_readout_mass=route.min_readout_mass,
            max_tokens=self.max_tokens,
            settings=fingerprint([_chosen(route), [(t.id, _chosen(t)) for t in targets.values()]]),
        )

    def _refuse_borrowed_keys(self) -> None:
        for target in self.targets.values():
            if self.config.clients[target.llm_client].forward_auth:
                raise ConfigError(
                    f"llm_clients.{target.llm_client} forwards its caller's key, and `eval` has "
                    "none. Use a copy of the config with `api_key_env` in its place."
                )


def _answer(reply: Reply | None, calls: tuple[Call, ...]) -> Answer:
    if reply is None:
        return Answer(None, False, calls)
    return Answer(reply.text, reply.stop is Stop.LENGTH, calls)


def _refuse_outage(calls: Iterable[Call]) -> None:
    for call in {call.purpose: call for call in calls}.values():  # the last try of each
        if fault := _OUTAGES.get(call.outcome):
            raise BackendError(fault, f"the {call.purpose} call to targets.{call.target}: {fault}.")


def _chosen(settings: GatedRoute | Target) -> object:
    """Without the defaults, so that a key added by a later version does not void a file."""
    chosen = {
        field.name: value
        for field in structs.fields(settings)
        if field.name not in _WITHOUT_EFFECT
        and (value := getattr(settings, field.name)) != field.default
        and value != {}
    }
    return msgspec.to_builtins(chosen)
