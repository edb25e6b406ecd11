"""Days, weeks and months, in the viewer's time zone."""

import json
import time
from datetime import datetime
from zoneinfo import ZoneInfoNotFoundError

import pytest

from tests.observe.test_stats import command, row, stats_of, write
from tests.support.ledger import store
from vouchgate.errors import RequestError
from vouchgate.observe import calendar
from vouchgate.observe.calendar import zone_named
from vouchgate.observe.ledger.reader import reading
from vouchgate.observe.stats.report import stats
from vouchgate.observe.units import parse_since


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def machine_zone():
    with pytest.MonkeyPatch.context() as patch:

        def move_to(name):
            patch.setenv("TZ", name)
            time.tzset()

        yield move_to
    time.tzset()


@pytest.mark.parametrize(
    ("zone", "now", "typed", "start"),
    [
        ("Asia/Kathmandu", "2026-12-29T18:15Z", "Today", "2026-12-30T00:00+05:45"),
        ("Asia/Kathmandu", "2026-12-29T18:14Z", " TODAY ", "2026-12-29T00:00+05:45"),
        ("Europe/Berlin", "2026-03-29T12:00Z", "today", "2026-03-29T00:00+01:00"),
        ("Europe/Berlin", "2026-03-29T22:30Z", "yesterday", "2026-03-29T00:00+01:00"),
        ("Europe/Berlin", "2026-10-25T22:30Z", "this week", "2026-10-19T00:00+02:00"),
        ("Europe/Berlin", "2026-10-25T23:00Z", "week", "2026-10-26T00:00+01:00"),
        ("America/St_Johns", "2027-01-01T03:00Z", "This-Month", "2026-12-01T00:00-03:30"),
        ("America/Havana", "2026-03-08T12:00Z", "today", "2026-03-08T01:00-04:00"),  # no midnight
        ("America/Havana", "2026-11-01T12:00Z", "month", "2026-11-01T00:00-04:00"),  # two of them
        ("Asia/Kolkata", "2026-12-29T12:00Z", "2026-12-01", "2026-12-01T00:00+05:30"),
        ("Asia/Kolkata", "2026-12-29T12:00Z", "2026-12-01T00:00Z", "2026-12-01T00:00Z"),
    ],
)
def test_where_a_period_starts(machine_zone, zone, now, typed, start):
    assert parse_since(typed, at(now), zone_named(zone)) == at(start)
    machine_zone(zone)
    assert parse_since(typed, at(now)) == at(start)


@pytest.mark.parametrize("name", ["Europe", "+02:00", "Europe/", "tzdata.zi", "a\0", "a/" * 500])
def test_what_is_no_zone_is_refused(name):
    with pytest.raises(RequestError, match="IANA name"):
        zone_named(name)


def test_a_machine_without_a_zone_database(monkeypatch):
    def missing(key):
        raise ZoneInfoNotFoundError(key)

    monkeypatch.setattr(calendar, "ZoneInfo", missing)
    assert parse_since("today", 90_000, zone_named("utc")) == 86_400
    with pytest.raises(RequestError, match="install `tzdata`"):
        zone_named("Asia/Tokyo")


def test_days_and_long_periods_start_at_the_zones_midnight(tmp_path):
    moments = ["09-01T12:00", "10-03T13:29:59", "10-03T13:30", "10-04T12:59:59", "10-04T13:00"]
    rows = [row(spent_usd=1, baseline_usd=3, unpriced=int(n == 3)) for n in range(5)]
    for one, text in zip(rows, moments, strict=True):
        one.time = at(f"2026-{text}Z")
    with reading(store(tmp_path, rows)) as reader:
        found = stats(reader, zone=zone_named("Australia/Lord_Howe"))  # +10:30, and then +11
    assert [(str(d.day), d.requests, d.saved_usd, d.saved_on_priced_usd) for d in found.days] == [
        ("2026-09-01", 1, 2, 2),
        ("2026-10-03", 1, 2, 2),
        ("2026-10-04", 2, None, 2),
        ("2026-10-05", 1, 2, 2),
    ]
    starts = [f"{one.start:%d %H:%M}" for one in found.periods]
    assert (found.period_seconds, starts) == (
        86_400,
        ["31 13:30", "02 13:30", "03 13:30", "04 13:00"],
    )


async def test_the_endpoints_take_a_zone(start, tmp_path, machine_zone):
    midnight = parse_since("yesterday", time.time(), zone := zone_named("Etc/GMT+11"))
    rows = [row(tier="local", spent_usd=1, baseline_usd=3), row()]
    rows[0].time, rows[1].time = midnight, midnight - 1
    await write(tmp_path, *rows)
    gateway, day = await start(tmp_path), str(calendar.day_of(midnight, zone))
    query = f"?since={day}&tz=Etc/GMT+11"
    days = (await stats_of(gateway, query))["days"]
    counts = {"requests": 1, "local": 1, "capable": 0, "unpriced_requests": 0}
    money = {"spent_usd": 1, "saved_usd": 2, "spent_on_priced_usd": 1, "saved_on_priced_usd": 2}
    assert days == [{"day": day, **counts, **money}]
    assert len((await gateway.send("GET", f"/v1/decisions{query}")).json["decisions"]) == 1
    machine_zone("Etc/GMT+11")
    assert json.loads(command(tmp_path, "--since", day, "--json").stdout)["days"] == days
