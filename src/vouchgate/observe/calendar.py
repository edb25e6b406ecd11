"""Days, weeks and months in a time zone. A zone of None is this machine's."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from vouchgate.conversation.clipping import clip
from vouchgate.errors import RequestError

Zone = tzinfo | None

_ZONE_NAME = re.compile(r"[A-Za-z][\w+-]{0,30}(/[A-Za-z][\w+-]{0,30}){0,2}", re.ASCII)
_PERIOD = re.compile(r"today|yesterday|(?:this[\s_+-]*)?(week|month)")


def zone_named(name: str) -> Zone:
    """Raises `RequestError`."""
    name = name.strip()
    if not name:
        return None
    if name.upper() in ("UTC", "ETC/UTC"):  # which needs no database
        return UTC
    key = name.replace(" ", "+")  # in a URL, the + of Etc/GMT+5 arrives as a space
    if zone := _from_database(key):
        return zone
    fix = "Give an IANA name as it is spelt, such as Europe/Berlin or UTC"
    if not _from_database("Europe/Berlin"):
        fix = "This machine has no time zone database: install `tzdata`, or leave `tz` out"
    raise RequestError(f"Unknown time zone {clip(name, 60)!r} in `tz`. {fix}.")


def _from_database(key: str) -> Zone:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(key) if _ZONE_NAME.fullmatch(key) else None
    return None


def day_of(seconds: float, zone: Zone) -> date:
    return datetime.fromtimestamp(seconds, zone).date()


def start_of(day: date, zone: Zone) -> float:
    """Where a change of the clocks skips midnight, the day starts at the change."""
    return datetime.combine(day, time(), zone).timestamp()


def first_of_run(day: date, days: int) -> date:
    """The calendar is cut into runs of `days`. Those of seven start on a Monday."""
    return day - timedelta((day.toordinal() - 1) % days)


def start_of_period(name: str, now: float, zone: Zone) -> float | None:
    """Of `today`, `yesterday`, this `week` or this `month`. None for any other name."""
    if not (found := _PERIOD.fullmatch(name.lower())):
        return None
    today = day_of(now, zone)
    first_days = {
        "today": today,
        "yesterday": today - timedelta(1),
        "week": first_of_run(today, 7),
        "month": today.replace(day=1),
    }
    return start_of(first_days[found[1] or found[0]], zone)
