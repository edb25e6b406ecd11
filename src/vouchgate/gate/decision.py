"""The record of one decision. Headers and log lines derive from it."""

import secrets
import time
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from vouchgate.backends.buffering import Buffered
from vouchgate.conversation.request import Request
from vouchgate.handoff.rewrite import Rewrite
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.branch import Branch
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.policy.table import Check, Rule, Signals


class Decision(Struct, frozen=True, kw_only=True):
    """Where a request went, and why. It holds no text of the conversation."""

    id: str
    route: str
    tier: Tier
    reason: Reason
    model: str
    seconds: float
    branch: Branch | None = None
    asked: tuple[Check, ...] = ()
    signals: Signals = Signals()
    threshold: float | None = None
    stuck_score: float | None = None
    handoff: Literal["note", "digest"] | None = None  # what the capable tier was sent
    hypothetical: bool = False  # what shadow mode found that active mode would have done

    @property
    def score(self) -> float | None:
        return self.signals.readout


class Finding(Struct, frozen=True):
    """What the gate found out about one request."""

    reason: Reason
    attempt: Buffered | None = None
    branch: Branch | None = None
    asked: tuple[Check, ...] = ()
    signals: Signals = Signals()
    threshold: float | None = None
    stuck_score: float | None = None
    rewrite: Rewrite | None = None
    request: Request | None = None  # for the capable tier, with any rewrite
    rule: Rule | None = None

    @property
    def claim(self) -> str:
        """The attempt, if it was judged as a final answer."""
        judged = self.branch or self.reason is Reason.INVALID_OUTPUT
        return answer_text(self.attempt.reply) if self.attempt and judged else ""

    @property
    def handoff(self) -> Literal["note", "digest"] | None:
        return ("digest" if self.rewrite.digest else "note") if self.rewrite else None


Observer = Callable[[Decision, Finding], None]


def new_decision_id() -> str:
    """It begins with the time, so that the ledger's index grows at one end."""
    return f"{int(time.time()):08x}{secrets.token_hex(6)}"
