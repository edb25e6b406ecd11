"""What giving a run to the capable model cost, against staying on the local one."""

from collections.abc import Iterator

from msgspec import Struct

from vouchgate.observe.ledger.rows import Row
from vouchgate.observe.units import dollars
from vouchgate.policy.reasons import Reason, Tier

_NO_HANDOFF = (Reason.HELD, Reason.CLIENT_COMPACTION, Reason.KILL_SWITCH, Reason.SHADOW)


class HandoffCost(Struct, frozen=True):
    """Of this request. None is a target with no price, or no attempt."""

    handoff_usd: float | None
    staying_usd: float | None


def handoff_cost(row: Row) -> HandoffCost | None:
    costs = {call.purpose: call.cost_usd for call in row.calls}  # the last of each
    if row.tier != Tier.CAPABLE or not row.has_steps or row.reason in _NO_HANDOFF:
        return None
    return HandoffCost(costs["serve"], costs.get("attempt")) if "serve" in costs else None


def handoff_words(row: Row) -> Iterator[str]:
    if (cost := handoff_cost(row)) and cost.handoff_usd is not None:
        price = "no priced call" if cost.staying_usd is None else dollars(cost.staying_usd)
        staying = f"{price} for staying on the local model"
        yield f"The handoff cost {dollars(cost.handoff_usd)}, against {staying}."
    for entry in row.trace or ():
        if entry.stage == "forecast":
            yield f"By estimate, {entry.value}."
