"""The chance that an agent's run has failed: a logistic regression on its record's signals."""

import math

from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Turn
from vouchgate.policy.risk_signals import signals_of
from vouchgate.policy.risk_weights import BIAS, WEIGHTS

RISKY = 0.5  # docs/figures.md has the shares of failed and good runs above it
_PLAIN_FAULTS = ("untested_edits", "last_check_failed", "gives_up", "repeats", "ungrounded")


def risk_of(request: Request, turn: Turn, answer: Reply) -> float:
    """From 0 to 1, and higher is worse. `answer` is the final one, and is not in `request`."""
    signals = signals_of(request, turn, answer)
    log_odds = BIAS + sum(WEIGHTS[name] * value for name, value in signals.items())
    return 1 / (1 + math.exp(-log_odds))


def has_plain_fault(request: Request, turn: Turn, answer: Reply) -> bool:
    """One that calls for a review even in a short run, whose risk is low."""
    signals = signals_of(request, turn, answer)
    return any(signals[name] for name in _PLAIN_FAULTS)
