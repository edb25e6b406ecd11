"""What one request's stages share."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from vouchgate.backends.buffering import Buffered
from vouchgate.backends.lease import Lease
from vouchgate.backends.model import Model
from vouchgate.backends.plan import Plan
from vouchgate.backends.relay import Relay
from vouchgate.config import GatedRoute
from vouchgate.conversation.request import Request
from vouchgate.errors import Fault, RequestError
from vouchgate.evidence.source import Source
from vouchgate.gate.runtime import Runtime
from vouchgate.gate.spending import Spending
from vouchgate.handoff.advice import with_advice
from vouchgate.learning.account import Outcome
from vouchgate.learning.keeper import Keeper
from vouchgate.learning.learner import Score
from vouchgate.learning.requests import Marks, marks_of
from vouchgate.policy.branch import Branch
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.policy.table import Signals
from vouchgate.state.kill_switch import KillSwitch
from vouchgate.state.memory import TurnMemory
from vouchgate.state.store import Store
from vouchgate.trace.trace import Trace


class Corner(NamedTuple):
    """The request cannot escalate. It ends as `reason`, or else is refused."""

    reason: Reason
    why: str
    refusal: RequestError | None = None
    serves: bool = False  # an attempt, where one can be made, in spite of `refusal`


class Failure(NamedTuple):
    fault: Fault
    words: str


@dataclass(slots=True)
class Journey:
    """What is worth recording is in `trace`. The rest is needed only on the way."""

    trace: Trace
    runtime: Runtime
    plan: Plan
    store: Store
    kill_switch: KillSwitch
    spending: Spending
    account: Keeper | None
    corner: Corner | None = None
    failure: Failure | None = None  # of the attempt
    memory: TurnMemory | None = None
    lease: Lease | None = None  # of the local server
    attempt: Buffered | None = None
    relay: Relay | None = None  # a trusted attempt, in place of a buffered one
    attempted_by: Model | None = None
    labelling: asyncio.Task[Branch | None] | None = None
    approval: Reason | None = None  # by the evidence, before the account has had its say
    critique: str | None = None  # a review's, of the attempt
    score: Score | None = None  # the learned one
    keeps_logprobs: bool = False  # whether or not the route's evidence needs them
    offer: asyncio.Task[Outcome | None] | None = None
    shadow: "Journey | None" = None
    deciding: asyncio.Task[None] | None = None  # a shadow's stages
    _marks: Marks = ()

    @property
    def route(self) -> GatedRoute:
        """For the stages after `admit`, which a passthrough never reaches."""
        assert isinstance(self.trace.route, GatedRoute)
        return self.trace.route

    @property
    def sources(self) -> dict[str, Source]:
        return self.runtime.sources[self.trace.route.id]

    @property
    def local_request(self) -> Request:
        """The client's, with the advice that its turn has had."""
        assert self.memory
        placed = [one for one in self.memory.advice if self.memory.prints.extends(one.results)]
        return with_advice(self.trace.incoming.request, placed)

    @property
    def marks(self) -> Marks:
        assert self.memory
        self._marks = self._marks or marks_of(self.trace.incoming.request, self.memory.turn)
        return self._marks

    def first_choice(self) -> Model:
        """The model that the decision calls for. A fallback may yet stand in for a capable one."""
        if self.attempted_by and self.trace.tier is Tier.LOCAL:
            return self.attempted_by
        return self.plan.model(self.trace.route.capable)

    def forget_attempt(self) -> None:
        """Its calls and entries stay in the trace."""
        trace = self.trace
        self.plan.release()
        self.lease = self.attempt = self.critique = trace.attempt = trace.branch = trace.rule = None
        trace.evidence, trace.signals = {}, Signals()

    def end_local_work(self) -> None:
        if self.labelling and self.labelling.cancel():
            self.labelling = None  # a cancelled task keeps its frames, which lead back here
        if not self.relay:
            self.lease = None
            self.plan.release()
