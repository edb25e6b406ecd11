"""What `stats` reports. These names are the JSON's, and users' scripts depend on them."""

from datetime import date, datetime

from msgspec import Struct

from vouchgate.observe.caps import CapFigures
from vouchgate.observe.loss import LossFigures


class Latency(Struct, frozen=True):
    """Until the reply's end, over requests that were served."""

    p50_seconds: float | None = None
    p95_seconds: float | None = None


class Calls(Struct):
    calls: int = 0
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    estimated_calls: int = 0  # their servers gave no count
    seconds: float = 0.0
    cost_usd: float | None = 0.0


class Shadow(Struct, kw_only=True):
    """What active mode would have done. Agents' requests are counted, and left out of the rest."""

    decided: int
    agent_requests: int
    local_share: float | None
    reasons: dict[str, int]
    projected_saved_usd: float | None
    unpriced_requests: int  # of the decided
    projected_saved_on_priced_usd: float


class Figures(Struct, kw_only=True):
    """A sum of money is None if any part of it is unknown. One `on_priced` leaves those out."""

    requests: int
    local: int
    capable: int
    local_share: float | None
    reasons: dict[str, int]
    outside_account: dict[str, int]  # those reasons whose answers no bound covers
    outcomes: dict[str, int]
    spent_usd: float | None
    baseline_usd: float | None  # an estimate, as are the savings
    saved_usd: float | None
    unpriced_requests: int  # their saving is unknown
    saved_on_priced_usd: float
    spent_on_priced_usd: float
    baseline_on_priced_usd: float
    wasted_attempts_usd: float | None
    verifiers_usd: float | None
    audits_usd: float | None
    feedback: dict[str, int]  # "good" and "bad"
    waited_seconds: float  # by escalated requests, before the capable model was asked
    saved_seconds: float | None
    latency: dict[str, Latency]  # "all", and by tier
    calls: dict[str, Calls]  # by purpose
    shadow: Shadow | None


class RouteFigures(Figures, kw_only=True):
    route: str
    mode: str
    loses_money: bool | None
    loss: LossFigures | None = None


class KeyFigures(Struct):
    requests: int
    local: int
    capable: int
    spent_usd: float | None
    saved_usd: float | None
    unpriced_requests: int
    spent_on_priced_usd: float
    saved_on_priced_usd: float


class Day(KeyFigures):
    day: date


class Period(Struct):
    start: datetime
    local: int = 0
    capable: int = 0
    saved_usd: float | None = 0.0
    projected_saved_usd: float | None = 0.0
    saved_on_priced_usd: float = 0.0


class Scores(Struct):
    """How many scores fell in each twentieth of 0 to 1, by what became of the attempt."""

    route: str
    mode: str
    branch: str
    threshold: float | None
    accepted: list[int]
    rejected: list[int]


class Note(Struct, frozen=True):
    text: str
    warning: bool = False


class Stats(Figures, kw_only=True):
    version: int = 1
    scope: str = "replica"
    callers: str  # "all", or "own"
    since: datetime | None
    dropped_rows: int | None  # None for one caller: the count is everyone's
    notes: list[Note]
    routes: list[RouteFigures]
    loss: dict[str, LossFigures]  # by route
    keys: dict[str, KeyFigures]  # by name
    caps: list[CapFigures]  # only a running gateway knows them
    days: list[Day]  # those with requests, oldest first
    period_seconds: int
    periods: list[Period]
    scores: list[Scores]
    meanings: dict[str, str]  # of the reasons above
