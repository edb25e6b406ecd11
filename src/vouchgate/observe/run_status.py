"""One run of a client: who answered last, who answered how often, and what it cost."""

import time

from msgspec import Struct

from vouchgate.observe.ledger.reader import Reader
from vouchgate.observe.ledger.schema import SAVED, run_name

_TIER = "iif(is_local, 'local', tier)"
_DAY_SECONDS = 86_400


class Ending(Struct, frozen=True):
    """What became of a request. Here a passthrough to a local model is of the local tier."""

    outcome: str
    tier: str | None
    reason: str | None


class Latest(Ending, frozen=True):
    model: str | None


class Count(Ending, frozen=True):
    requests: int


class RunStatus(Struct, kw_only=True):
    version: int = 1
    is_run: bool = True  # or the client named none, and the figures are the last day's
    latest: Latest | None = None  # the user's own request, where there is one
    counts: list[Count] = []
    spent_usd: float = 0  # on the calls that have a price
    saved_usd: float = 0  # on the requests whose saving is known
    unpriced: int = 0  # requests that lack a part of either


def run_status(reader: Reader, run: str | None) -> RunStatus:
    """`run` is a run's or a session's id. None is that of the user's latest request."""
    name = run_name(run) if run else (reader.users_latest("run") or (None,))[0]
    reader = reader.narrowed(run=name, since=None if name else time.time() - _DAY_SECONDS)
    latest = reader.users_latest(f"outcome, {_TIER}, reason, model")
    counts = reader.select(f"outcome, {_TIER}, reason, count(*)", "GROUP BY 1, 2, 3")
    sums = f"total(spent_usd), total({SAVED}), total(unpriced OR ({SAVED}) IS NULL)"
    spent, saved, unpriced = next(reader.select(sums))
    return RunStatus(
        is_run=name is not None,
        latest=Latest(*latest) if latest else None,
        counts=[Count(*values) for values in counts],
        spent_usd=spent,
        saved_usd=saved,
        unpriced=int(unpriced),
    )
