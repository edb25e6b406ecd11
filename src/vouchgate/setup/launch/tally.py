"""The line that ends a run: how many requests each tier served and why, and how many failed."""

from collections import Counter
from collections.abc import Sequence

from vouchgate.observe.run_status import Count
from vouchgate.observe.units import counted
from vouchgate.policy.reasons import Reason, Tier

_UNSERVED = {"failed": "failed", "refused": "refused", "cancelled": "cancelled by the client"}


def tally(counts: Sequence[Count]) -> str:
    if not counts:
        return "No request reached the gateway."
    line = f"Served {_served(counts, Tier.LOCAL)}, and {_served(counts, Tier.CAPABLE)}."
    for outcome, words in _UNSERVED.items():
        if total := sum(one.requests for one in counts if one.outcome == outcome):
            line += f" {counted(total, 'request')} {words}."
    return line


def _served(counts: Sequence[Count], tier: Tier) -> str:
    reasons: Counter[str | None] = Counter()
    for one in counts:
        if one.outcome == "served" and one.tier == tier:
            reasons[one.reason] += one.requests
    words = f"{counted(reasons.total(), 'request')} by the {tier} model"
    if not reasons:
        return words
    # `held` only says that an earlier request of the turn had a reason.
    reason = max(reasons, key=lambda reason: (reason != Reason.HELD, reasons[reason]))
    held = reasons[Reason.HELD] if reason != Reason.HELD else 0
    then = f", then {held} held" if held else ""
    return f"{words} (commonest reason: {reason}, {reasons[reason]}{then})"
