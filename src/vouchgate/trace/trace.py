"""One request's record. Entries are only appended, and each fact is set by one stage."""

from time import monotonic
from typing import Literal, Self

from msgspec import Struct, structs

from vouchgate.backends.calls import Call
from vouchgate.config import Config, GatedRoute, PassthroughRoute
from vouchgate.config.locality import is_local
from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Turn
from vouchgate.handoff.rewrite import Rewrite
from vouchgate.policy.branch import Branch
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.policy.table import Check, Rule, Signals
from vouchgate.trace.decision import Decision
from vouchgate.trace.incoming import Incoming

Value = float | bool | str | None  # what a stage or a source of evidence found
Outcome = Literal["served", "failed", "refused", "cancelled"]

_CHECKS = {check.value: check for check in Check}


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    """A stage, or a piece of evidence. `started` is in seconds after the request arrived."""

    stage: str
    value: Value = None
    started: float | None = None
    seconds: float = 0
    skipped: str | None = None  # the reason


class Weighing(Struct, frozen=True):
    """The learned score, and what it was made of."""

    score: float  # the chance that the answer is good
    features: dict[str, float]
    contributions: dict[str, float]  # to its log-odds, against a usual answer's


class Trace(Struct):
    """The calls are metered in `incoming.caller`, and go among the entries by their times."""

    incoming: Incoming
    config: Config
    route: PassthroughRoute | GatedRoute
    key: str | None = None  # its name
    asked_tier: Tier | None = None
    entries: list[Entry] = []
    # Recalling the turn
    turn: Turn | None = None
    prints: Fingerprints | None = None
    # The attempt and its evidence
    attempt: Reply | None = None
    is_relayed: bool = False  # the attempt goes to the client as it comes
    branch: Branch | None = None
    rule: Rule | None = None
    evidence: dict[str, Value] = {}  # by source, for each that was asked
    signals: Signals = Signals()  # those of them that the policy reads
    # The loss account
    weighing: Weighing | None = None
    audit: str | None = None  # its result
    agrees: bool | None = None  # an escalated attempt, with the capable model's answer
    # The decision
    reason: Reason | None = None  # None: the request ended before there was one
    decided_after: float = 0
    rewrite: Rewrite | None = None
    rewritten: Request | None = None  # the client's request with that rewrite
    model: str | None = None  # None for as long as a fallback may yet serve
    shadow: "Trace | None" = None  # what active mode would have done
    is_shadow: bool = False
    # The end
    outcome: Outcome = "cancelled"
    reply_id: str | None = None  # a provider's own, where the client got that
    seconds: float = 0  # until the client's reply ended
    calls: tuple[Call, ...] = ()
    has_work_left: bool = False  # in the background
    has_early_row: bool = False
    charged_usd: float = 0  # to its caps, so far

    def now(self) -> float:
        return monotonic() - self.incoming.arrived

    def add(self, stage: str, value: Value, since: float | None = None) -> None:
        now = self.now()
        started = now if since is None else since
        self.entries.append(Entry(stage, value, started, now - started))

    def add_evidence(self, source: str, value: Value, since: float) -> None:
        self.add(source, value, since)
        self.evidence[source] = value
        if source in Signals.__struct_fields__:
            self.signals = structs.replace(self.signals, **{source: value})

    def skip(self, stage: str, reason: str) -> None:
        self.entries.append(Entry(stage, started=self.now(), skipped=reason))

    def new_shadow(self) -> Self:
        self.shadow = shadow = type(self)(
            self.incoming, self.config, self.route, self.key, is_shadow=True
        )
        return shadow

    @property
    def is_local_passthrough(self) -> bool:
        call = None if isinstance(self.route, GatedRoute) else self.last_call("serve")
        return bool(call and is_local(self.config, call.target))

    def last_call(self, purpose: str) -> Call | None:
        """Known once the request has ended."""
        for call in reversed(self.calls):
            if call.purpose == purpose:
                return call
        return None

    @property
    def relayed_call(self) -> Call | None:
        """The one whose reply went to the client as it came. A hedge that lost is not."""
        if self.is_relayed:
            return self.last_call("attempt")
        return None if self.tier is Tier.LOCAL else self.last_call("serve")

    @property
    def tier(self) -> Tier | None:
        return self.tier_for(self.reason) if self.reason else None

    def tier_for(self, reason: Reason) -> Tier:
        return self.asked_tier if reason is Reason.REQUESTED and self.asked_tier else reason.tier

    @property
    def findings(self) -> "Trace":
        """The trace that has the attempt and its evidence."""
        return self.shadow if self.shadow and self.shadow.reason else self

    @property
    def threshold(self) -> float | None:
        if isinstance(self.route, GatedRoute) and self.route.max_loss:
            return None  # the account's cut-off is on the learned score
        return self.rule.threshold if self.rule else None

    @property
    def asked(self) -> tuple[Check, ...]:
        return tuple([_CHECKS[name] for name in self.evidence if name in _CHECKS])

    @property
    def handoff(self) -> Literal["note", "digest"] | None:
        return ("digest" if self.rewrite.digest else "note") if self.rewrite else None

    @property
    def decision(self) -> Decision:
        assert self.reason and self.model is not None
        stuck_score = self.evidence.get("trajectory")
        return Decision(
            id=self.incoming.id,
            route=self.route.id,
            tier=self.tier_for(self.reason),
            reason=self.reason,
            model=self.model,
            seconds=self.decided_after,
            branch=self.branch,
            asked=self.asked,
            signals=self.signals,
            threshold=self.threshold,
            stuck_score=stuck_score if isinstance(stuck_score, float) else None,
            handoff=self.handoff,
            hypothetical=self.is_shadow,
        )
