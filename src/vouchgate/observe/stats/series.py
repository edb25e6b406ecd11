"""The figures by calendar day, and by the periods of a chart."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from vouchgate.observe.calendar import Zone, day_of, first_of_run, start_of
from vouchgate.observe.ledger.reader import Reader
from vouchgate.observe.stats.figures import Day, Period
from vouchgate.observe.stats.sums import QUARTER_HOUR, Tally, Values, added, rounded, tallies, total
from vouchgate.observe.units import moment

T = TypeVar("T")

_DAY = 86_400
_PERIODS = (10, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, _DAY, 7 * _DAY, 30 * _DAY)
_MOST_PERIODS = 90


def days(quarters: Sequence[Values], zone: Zone) -> list[Day]:
    found = _by(quarters, lambda start: day_of(start, zone))
    return [Day(day=day, **figures_of(tally)) for day, tally in found]


def periods(reader: Reader, quarters: Sequence[Values], zone: Zone) -> tuple[int, list[Period]]:
    """Their length in seconds, and those that have requests."""
    stretches, (first, last) = quarters, _ends(quarters)
    if _length(last - first) < QUARTER_HOUR:
        within = reader.narrowed(
            since=max(first, reader.only.since or 0), before=last + QUARTER_HOUR
        )
        stretches = tallies(within, _PERIODS[0])
        first, last = _ends(stretches)
    seconds = _length(last - first)

    def start_of_period(start: int) -> float:
        if seconds < _DAY:
            return start - start % seconds
        return start_of(first_of_run(day_of(start, zone), seconds // _DAY), zone)

    return seconds, [_period(*one) for one in _by(stretches, start_of_period)]


def figures_of(tally: Tally) -> dict[str, Any]:
    """The fields of a key, or of a day."""
    return {
        "requests": tally.requests,
        "local": tally.local,
        "capable": tally.capable,
        "spent_usd": total([tally.spent]),
        "saved_usd": None if tally.unpriced else rounded(tally.saved_on_priced),
        "unpriced_requests": tally.unpriced,
        "spent_on_priced_usd": rounded(tally.spent_on_priced),
        "saved_on_priced_usd": rounded(tally.saved_on_priced),
    }


def _period(start: float, tally: Tally) -> Period:
    saved = rounded(tally.saved_on_priced)
    return Period(
        start=moment(start),
        local=tally.local,
        capable=tally.capable,
        saved_usd=None if tally.unpriced else saved,
        projected_saved_usd=total([tally.projected_saving]),
        saved_on_priced_usd=saved,
    )


def _by(stretches: Sequence[Values], label_of: Callable[[int], T]) -> list[tuple[T, Tally]]:
    label_of = cache(label_of)
    found = added(((label_of(row[0]), *row[1:]) for row in stretches), 1)
    return [(label, Tally(*values)) for label, *values in sorted(found)]


def _ends(stretches: Sequence[Values]) -> tuple[int, int]:
    starts = [row[0] for row in stretches] or [0]
    return min(starts), max(starts)


def _length(span: int) -> int:
    return next((one for one in _PERIODS if span <= one * _MOST_PERIODS), _PERIODS[-1])
