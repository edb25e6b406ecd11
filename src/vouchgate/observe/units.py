"""Money and time, as people write them."""

import re
from datetime import UTC, datetime

from vouchgate.conversation.clipping import clip
from vouchgate.errors import RequestError
from vouchgate.observe.calendar import Zone, start_of_period

_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", re.ASCII | re.IGNORECASE)
# In a URL, a zone's + arrives as a space.
_ZONE_GAP = re.compile(r"(\d[T ]\d\d:?\d\d[\d:.,]*) +\+?(?=\d\d(?::?\d\d)?$)")
_UNITS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for spelling in spellings.split()
}


def parse_since(text: str, now: float, zone: Zone = None) -> float:
    """An age, a calendar period, or an ISO date or time. Raises `RequestError`."""
    text = text.strip()
    if (start := start_of_period(text, now, zone)) is not None:
        return start
    age = _AGE.fullmatch(text)
    if age and age[2] != "M" and (unit := _UNITS.get(age[2].lower())):  # M may mean months
        return max(0.0, now - float(age[1]) * unit)
    try:
        when = datetime.fromisoformat(_ZONE_GAP.sub(r"\1+", text.upper()))
        when = when.replace(tzinfo=when.tzinfo or zone)
        return max(0.0, min(when.timestamp(), 2.0**33))
    except (ValueError, OverflowError, OSError):
        fix = (
            "Write an age such as 90m, 24h or 7d, a date such as 2026-03-31 or 2026-03-31T14:00Z,"
            " or today, yesterday, week or month"
        )
        raise RequestError(f"Cannot read {clip(text, 60)!r} as `since`. {fix}.") from None


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def dollars(amount: float | None) -> str:
    """To the cent from a dollar up. One request can cost a thousandth of that."""
    if amount is None:
        return "unknown"
    size = round(abs(amount), 6)
    places = 2 if size >= 1 or not size else 4 if size >= 0.001 else 6
    return f"{'-' if amount < 0 and size else ''}${size:,.{places}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for least, unit, name in ((7200, 3600, "h"), (120, 60, "min"), (1, 1, "s")):
        if abs(seconds) >= least:
            return f"{seconds / unit:,.1f} {name}"
    return f"{round(seconds * 1000)} ms"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
