"""What the clients, the backend, the ledger and the state store counted must agree."""

from collections import Counter

import pytest

from tests.soak.traffic import CALL_USD, LOCAL_MODEL

_MAY_NOT_ARRIVE = ("cancelled", "timeout", "connection")


def assert_calls_agree(rows, tickets, received):
    """`tickets` has numbers by decision, and `received` the backend's calls by number."""
    sent = Counter((call.purpose, call.model) for row in rows for call in row.calls)
    arrived = Counter(call for calls in received.values() for call in calls)
    unsure = Counter(
        (call.purpose, call.model)
        for row in rows
        for call in row.calls
        if call.outcome in _MAY_NOT_ARRIVE
    )
    assert sent - unsure <= arrived <= sent, (sent, unsure, arrived)
    sure = [
        row
        for row in rows
        if row.id in tickets and all(call.outcome not in _MAY_NOT_ARRIVE for call in row.calls)
    ]
    assert len(sure) > len(rows) / 2
    for row in sure:
        calls = sorted((call.purpose, call.model) for call in row.calls)
        assert calls == sorted(received[tickets[row.id]]), row


def assert_spend_agrees(rows, caps):
    for call in (call for row in rows for call in row.calls):
        if call.outcome == "ok" and not call.estimated:
            assert call.cost_usd == pytest.approx(0 if call.model == LOCAL_MODEL else CALL_USD)
    spent = Counter()
    for row in rows:
        spent[f"routes.{row.route}"] += row.spent_usd
    assert min(spent.values()) > 0
    counted = {cap["owner"]: cap["spent_usd"] for cap in caps}
    assert counted == pytest.approx(dict(spent)), (counted, spent)


def assert_audits_agree(rows, loss):
    rows = [row for row in rows if row.route == "audited"]
    results = Counter(row.audit for row in rows if row.audit)
    assert results["good"] > 0
    assert (loss["audited"], loss["open"]) == (results.total(), 0)
    assert loss["bad"] == results["bad"] + results["lost"], (loss, results)
