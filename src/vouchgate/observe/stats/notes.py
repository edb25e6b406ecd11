"""What a reader of the figures has to be told."""

from collections.abc import Iterator

from vouchgate.config.spending import price_advice
from vouchgate.config.tables import key_path
from vouchgate.observe.ledger.known_prices import KnownPrices
from vouchgate.observe.loss import WHAT_A_LOSS_IS
from vouchgate.observe.stats.figures import Note, RouteFigures, Stats
from vouchgate.observe.units import counted, dollars


def notes_on(
    stats: Stats, unpriced: set[str], prices: KnownPrices | None, *, has_drops: bool
) -> Iterator[Note]:
    """`unpriced` are the targets of calls that had no price."""
    for route in stats.routes:
        yield from _on_route(route)
    if stats.unpriced_requests or unpriced:
        yield _on_prices(stats, unpriced, prices)
    if has_drops:
        rows = counted(stats.dropped_rows, "row") if stats.dropped_rows else "some rows"
        yield Note(f"The ledger dropped {rows}, on any route. The log has the cause.", warning=True)
    if stats.shadow and stats.shadow.agent_requests:
        requests = counted(stats.shadow.agent_requests, "request")
        yield Note(f"The projection leaves out {requests} of agents: the steps were not local.")
    if estimated := sum(calls.estimated_calls for calls in stats.calls.values()):
        yield Note(
            f"The tokens of {counted(estimated, 'call')} are estimates, for lack of a count."
        )
    if stats.loss:
        yield Note(WHAT_A_LOSS_IS)
    if stats.requests:
        yield Note(
            "Savings are estimates, against the capable model serving everything with a warm"
            " prompt cache. They are net of verifier calls, audits and wasted attempts."
        )
    whose = "only your key's requests to " if stats.callers == "own" else ""
    yield Note(f"These figures cover {whose}this replica alone. Each replica has its own ledger.")


def _on_route(route: RouteFigures) -> Iterator[Note]:
    for warning in route.loss.warnings if route.loss else ():
        yield Note(f"`{route.route}`: {warning}", warning=True)
    if route.loses_money and route.mode == "shadow":
        cost = dollars(-route.saved_on_priced_usd)
        yield Note(f"Shadow mode's background calls on `{route.route}` cost {cost}.")
    elif route.loses_money:
        yield Note(
            f"The route `{route.route}` loses money: an estimated"
            f" {dollars(-route.saved_on_priced_usd)} more than the capable model alone."
            f" Verifiers cost {dollars(route.verifiers_usd)},"
            + f" audits {dollars(route.audits_usd)}," * bool(route.loss)
            + f" and wasted attempts {dollars(route.wasted_attempts_usd)}.",
            warning=True,
        )
    if route.shadow and (projected := route.shadow.projected_saved_on_priced_usd) < 0:
        text = f"The route `{route.route}` would lose an estimated {dollars(-projected)} if active."
        yield Note(text, warning=True)


def _on_prices(stats: Stats, unpriced: set[str], prices: KnownPrices | None) -> Note:
    if prices:
        routes = (one.route for one in stats.routes if one.baseline_usd is None)
        baselines = (prices.capable.get(route, "") for route in routes)
        unpriced = set(filter(prices.lacks, {*unpriced, *baselines}))
        if not unpriced:
            return Note(_on_older_requests(stats))
    names = sorted(unpriced)
    keys = ", ".join(f"`{key_path('targets', one)}`" for one in names)
    text = f"No price was known for {keys or 'the `cloud_target` of a route'}."
    if stats.unpriced_requests:
        text += f" The saving leaves out {counted(stats.unpriced_requests, 'request')}."
    advice = price_advice(names[0] if len(names) == 1 else "NAME")
    file = prices.file if prices and stats.callers == "all" else None
    where = f"`{file}`" if file else "the gateway's config file"
    return Note(f"{text} {advice} That goes in {where}.", warning=True)


def _on_older_requests(stats: Stats) -> str:
    if not stats.unpriced_requests:
        return "The spend leaves out older calls, which had no price at the time."
    older = f"{counted(stats.unpriced_requests, 'older request')}, which had no price at the time"
    if stats.unpriced_requests == stats.requests:
        return f"No saving is known for {older}. New requests will show one."
    return f"The saving, an estimated {dollars(stats.saved_on_priced_usd)}, leaves out {older}."
