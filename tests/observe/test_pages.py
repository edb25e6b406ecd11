"""The list of decisions, a page at a time."""

import sqlite3
from contextlib import closing
from random import Random

import pytest

from tests.support.gateway import GUARDED, bearer
from tests.support.ledger import store
from vouchgate.observe.ledger.pages import page, place_of
from vouchgate.observe.ledger.reader import Filter, Reader, reading
from vouchgate.observe.ledger.rows import Row

REASONS = ("verified", "unverified", "shadow")


def row(number, time, outcome="served", **fields):
    return Row(str(number), time, "gw", "shadow", "me", outcome, 1.0, **fields)


@pytest.mark.parametrize("seed", range(3))
def test_pages_neither_lose_nor_repeat_a_row(tmp_path, seed):
    choose = Random(seed).choice
    rows = [
        row(
            number,
            2e9 + choose(range(4)) / 10,
            choose(("served", "failed")),
            reason=choose(REASONS),
            shadow_reason=choose((None, *REASONS)),
        )
        for number in range(60)
    ]
    path = store(tmp_path, rows)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("INSERT INTO steps_back VALUES (20, 0), (41, 0)")
    for reason, outcome in (
        (None, None),
        ("verified", None),
        ("shadow", "failed"),
        (None, "served"),
    ):
        with reading(path) as reader:
            expected = [
                one.id
                for one in reader.rows(newest_first=True)
                if outcome in (None, one.outcome)
                and reason in (None, one.reason, one.shadow_reason)
            ]
            reader, listed, has_more = reader.narrowed(reason=reason, outcome=outcome), [], True
            while has_more:
                found, has_more = page(reader, 4, place_of(reader, listed[-1]) if listed else None)
                assert found
                listed += [one.id for one in found]
        assert listed == expected


@pytest.mark.parametrize(
    "only",
    [{}, {"reason": "rare"}, {"reason": "verified"}, {"reason": "verified", "outcome": "failed"}],
)
def test_a_page_reads_few_rows(tmp_path, only):
    path = store(tmp_path, [row(n, n, reason="verified") for n in range(1500)])
    with closing(sqlite3.connect(path)) as db:
        reader, thousands_of_steps = Reader(db, Filter(caller="me", since=1, **only)), []
        db.set_progress_handler(lambda: thousands_of_steps.append(1), 1000)
        page(reader, 3, place_of(reader, "750"))
    assert len(thousands_of_steps) < 2


async def test_a_caller_pages_through_its_own(start, tmp_path):
    gateway = await start(tmp_path, tables=GUARDED)

    async def listed(query, key="first-key"):
        return await gateway.send("GET", f"/v1/decisions?{query}", headers=bearer(key))

    for task in "abc":
        await gateway.chat(task, bearer("first-key"), model="direct")
    first = (await listed("limit=2&outcome=served")).json
    cursor = first["decisions"][-1]["id"]
    rest = (await listed(f"limit=1&before={cursor}")).json
    assert (first["has_more"], len(rest["decisions"]), rest["has_more"]) == (True, 1, False)
    assert (await listed(f"before={cursor}&outcome=failed")).json["decisions"] == []
    for refused in (await listed("before=nothing"), await listed(f"before={cursor}", "second-key")):
        assert (refused.status, "`before`" in refused.json["error"]["message"]) == (404, True)
