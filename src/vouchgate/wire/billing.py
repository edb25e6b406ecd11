"""What a reply says of its own bill, beside its token counts."""

from vouchgate.wire.usage import MODEL, Counts

_TICKS_IN_A_DOLLAR = 1e10
_MOST_DOLLARS = 1e4  # no one call costs more, so it is in some other unit


def served_model(counts: Counts) -> str | None:
    return name if isinstance(name := counts.get(MODEL), str) else None


def reported_cost(counts: Counts) -> float | None:
    """In US dollars: OpenRouter's `cost`, or xAI's `cost_in_usd_ticks`."""
    if (cost := _dollars(counts.get("cost"))) is None:
        return _dollars(counts.get("cost_in_usd_ticks"), _TICKS_IN_A_DOLLAR)
    if not counts.get("is_byok"):
        return cost
    # With the user's own key at the provider, `cost` is only OpenRouter's fee.
    details = counts.get("cost_details")
    rest = _dollars(details.get("upstream_inference_cost")) if isinstance(details, dict) else None
    return None if rest is None else cost + rest


def _dollars(amount: object, in_a_dollar: float = 1) -> float | None:
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        return None
    return amount / in_a_dollar if 0 <= amount <= _MOST_DOLLARS * in_a_dollar else None
