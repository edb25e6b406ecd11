"""The figures as a table for a spreadsheet: one line for each route and mode."""

import csv
import io
import re
from collections.abc import Iterable

from vouchgate.observe.stats.figures import RouteFigures, Stats
from vouchgate.policy.reasons import Reason

_FIGURES = (
    "route",
    "mode",
    "requests",
    "local",
    "capable",
    "local_share",
    "spent_usd",
    "baseline_usd",
    "saved_usd",
    "loses_money",
    "unpriced_requests",
    "wasted_attempts_usd",
    "verifiers_usd",
    "waited_seconds",
    "saved_seconds",
)
_LATENCY = ("p50_seconds", "p95_seconds")
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_SHADOW = ("decided", "agent_requests", "local_share", "projected_saved_usd")
_ON_PRICED = ("spent_on_priced_usd", "baseline_on_priced_usd", "saved_on_priced_usd")
_ESTIMATES = ("baseline_usd", "saved_usd", "saved_seconds", *_ON_PRICED[1:])
# A spreadsheet that splits on semicolons or tabs loses track of the quotes, so a cell can begin
# after any of those, or after a line break.
_INNER_FORMULA = re.compile(r'(?<=[;\t\r\n])(?=[ "\0]*[-+=@])')


def as_csv(stats: Stats) -> bytes:
    """An unknown figure is an empty cell."""
    header = [
        *(_heading(name) for name in _FIGURES),
        *_LATENCY,
        *_TOKENS,
        *(f"shadow_{name}" for name in _SHADOW),
        *(f"reason_{reason}" for reason in Reason),
        "scope",
        *(_heading(name) for name in _ON_PRICED),
    ]
    return spreadsheet(header, (_values(route, stats.scope) for route in stats.routes))


def spreadsheet(header: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    output = io.StringIO()
    table = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(header)
    table.writerows(map(_cell, row) for row in rows)
    text = output.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark


def _heading(name: str) -> str:
    return f"estimated_{name}" if name in _ESTIMATES else name


def _values(route: RouteFigures, scope: str) -> list[object]:
    return [
        *(getattr(route, name) for name in _FIGURES),
        *(getattr(route.latency["all"], name) for name in _LATENCY),
        *(sum(getattr(calls, name) for calls in route.calls.values()) for name in _TOKENS),
        *(getattr(route.shadow, name, None) for name in _SHADOW),
        *(route.reasons.get(reason, 0) for reason in Reason),
        scope,
        *(getattr(route, name) for name in _ON_PRICED),
    ]


def _cell(value: object) -> object:
    """Text that a spreadsheet could take for a formula, a number or a date gets an apostrophe."""
    if not isinstance(value, str) or not value:
        return value
    return _INNER_FORMULA.sub("'", value if value[0].isalpha() else f"'{value}")
