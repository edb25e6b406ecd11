"""What a reader of the figures has to be told."""

from collections.abc import Iterator, Sequence

from vouchgate.config.spending import price_advice
from vouchgate.config.tables import key_path
from vouchgate.observe.loss import WHAT_A_LOSS_IS
from vouchgate.observe.stats.figures import Note, RouteFigures, Stats
from vouchgate.observe.units import counted, dollars


def notes_on(stats: Stats, unpriced: Sequence[str], *, has_drops: bool) -> Iterator[Note]:
    for route in stats.routes:
        yield from _on_route(route)
    if stats.unpriced_requests or unpriced:
        yield Note(_on_prices(stats, unpriced), warning=True)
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
    if route.shadow and (projected := route.shadow.projected_saved_usd or 0) < 0:
        text = f"The route `{route.route}` would lose an estimated {dollars(-projected)} if active."
        yield Note(text, warning=True)


def _on_prices(stats: Stats, unpriced: Sequence[str]) -> str:
    keys = ", ".join(f"`{key_path('targets', one)}`" for one in unpriced)
    text = f"No price was known for {keys or 'the `cloud_target` of a route'}."
    if stats.unpriced_requests:
        text += f" The saving leaves out {counted(stats.unpriced_requests, 'request')}."
    return f"{text} {price_advice(unpriced[0] if len(unpriced) == 1 else 'NAME')}"
