"""The record of one decision. Headers and log lines derive from it."""

import secrets
from collections.abc import Callable

from msgspec import Struct

from vouchgate.backends.model import Buffered
from vouchgate.conversation.reply import Reply
from vouchgate.policy.branch import Branch
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.policy.table import Check, Signals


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


# Called with each decision, and the attempt behind it if there was one.
Observer = Callable[[Decision, Reply | None], None]


def new_decision_id() -> str:
    return secrets.token_hex(8)
