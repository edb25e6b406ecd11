"""What a source of evidence is, and what it is given."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import ClassVar

from vouchgate.backends.plan import Plan
from vouchgate.config import Config, GatedRoute
from vouchgate.conversation.messages import ToolCall
from vouchgate.conversation.reply import Reply, TokenLogprob
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Turn
from vouchgate.policy.branch import Branch
from vouchgate.policy.evidence import Checked
from vouchgate.policy.reasons import Reason
from vouchgate.policy.record import VerifierRecord
from vouchgate.policy.table import Rule
from vouchgate.state.memory import TurnMemory
from vouchgate.trace.trace import Value

_LEAST_CHANCE = 1e-9


class When(Enum):
    STEP = auto()  # for a tool step
    ACTION = auto()  # for an attempt with consequential calls, under `guard_steps`
    FORM = auto()  # for a final answer, before its task is labelled
    CHECK = auto()  # for a final answer that its rule could serve, before the verifiers
    RULE = auto()  # a verifier, when the rule asks for it by name
    REVIEW = auto()  # for a final answer, under `review_final`
    LISTED = auto()  # for a final answer that verifiers could approve, if `evidence` lists it


class Cost(IntEnum):
    """The cheaper source is asked first."""

    FREE = auto()
    RUNS_CODE = auto()
    JUDGE = auto()
    SAMPLE = auto()
    CLOUD_JUDGE = auto()


@dataclass(slots=True)
class Case:
    """An attempt to be judged. Calls go through `plan`, which also has the deadline."""

    request: Request
    turn: Turn
    attempt: Reply
    plan: Plan
    memory: TurnMemory
    asked: Request  # as the local model got it, with any advice
    tokens: tuple[TokenLogprob, ...] = ()  # the attempt's, where its server gave them
    branch: Branch | None = None
    consequential: list[ToolCall] = field(default_factory=list)  # of the attempt's calls
    critique: str | None = None  # what a review has to say against it
    records: dict[int, VerifierRecord] = field(default_factory=dict)  # by their budgets


def _strength_of_chance(chance: float) -> float:
    """Log-odds, drawn in at the ends, because models crowd close to certainty."""
    chance = min(max(chance, _LEAST_CHANCE), 1 - _LEAST_CHANCE)
    return math.asinh(math.log(chance / (1 - chance)))


class Source:
    """There is one for each route. It may raise `ConfigError` when it is made."""

    name: ClassVar[str]  # in the trace, the ledger, the log and the metrics
    question: ClassVar[str]  # what it finds out, for `explain`
    when: ClassVar[When] = When.CHECK
    cost: ClassVar[Cost] = Cost.FREE
    reason: ClassVar[Reason] = Reason.CHECK_FAILED  # for an escalation that it causes
    starting_weight: ClassVar[float] = 0  # in the learned score, of which 0 is no part

    def __init__(self, config: Config, route_name: str) -> None:
        self.route: GatedRoute = config.gated_routes[route_name]

    async def start(self) -> None:
        """Warn now, and not at the first request, of anything that it lacks."""

    def applies(self, case: Case) -> bool:
        return True

    async def obstacle(self, case: Case) -> str | None:
        """Why a verifier cannot be asked."""
        return None

    async def gather(self, case: Case) -> Value:
        """None is no evidence."""
        raise NotImplementedError

    def objects(self, case: Case, value: Value) -> bool:
        """Does this escalate the attempt, whatever else is found? No verifier is asked that."""
        return self.supports(value, None) is False

    async def could_approve_code(self, task: str) -> bool:
        return False

    async def recognises_code(self, case: Case) -> bool:
        """True puts the answer in the `coding` branch, whatever its label."""
        return False

    @classmethod
    def supports(cls, value: Value, rule: Rule | None) -> bool | None:
        """Does it speak for serving the attempt? By default, a score says neither."""
        if value is None or isinstance(value, float):
            return None
        return value is True or value == Checked.PASSED

    @classmethod
    def strength(cls, value: Value) -> float:
        """The value as the learned score takes it: higher is better, and 1 is much."""
        assert isinstance(value, float)
        return _strength_of_chance(value)

    @classmethod
    def vouches(cls, value: Value) -> bool:
        """Is it enough to put an answer to the loss account? The lack of a fault is not."""
        return isinstance(value, float)

    @classmethod
    def describe(cls, value: Value, rule: Rule | None) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:.3g}" if isinstance(value, float) else str(value).replace("_", " ")

    @classmethod
    def remedies(cls, value: Value) -> Iterator[str]:
        """What would have lifted its objection."""
        yield f"`{cls.name}` had to pass."
