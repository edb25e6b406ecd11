"""Stored sums give the figures that the rows themselves do."""

import sqlite3
from contextlib import closing
from itertools import product
from random import Random

import msgspec
import pytest

from tests.support.gateway import eventually
from tests.support.ledger import store
from vouchgate.backends.calls import Call
from vouchgate.observe.calendar import zone_named
from vouchgate.observe.ledger.feedback import give_feedback
from vouchgate.observe.ledger.reader import Filter, Reader, reading
from vouchgate.observe.ledger.retention import prune
from vouchgate.observe.ledger.rows import Row
from vouchgate.observe.ledger.schema import BLOCK_ROWS
from vouchgate.observe.stats import blocks, report
from vouchgate.observe.stats.blocks import sum_blocks, unsummed_blocks
from vouchgate.observe.stats.sums import part_of, whole
from vouchgate.server import reports

START, HOUR = 4e9, 3600
ROWS, PER_BLOCK = 48, 8


def random_row(random, number):
    """Its amounts are eighths, so that the order of adding changes no digit."""
    choose, is_priced = random.choice, random.random() > 0.05

    def amount():
        return random.randrange(40) / 8

    mode = choose(("active", "active", "shadow", "passthrough"))
    call = Call(choose(("serve", "attempt")), "cloud", "big", "ok", amount(), None, number, 5)
    return Row(
        str(number),
        START + (number + random.uniform(-2, 2)) * 9 * HOUR,
        choose("ab"),
        mode,
        choose(("me", "me", "you")),
        choose(("served", "served", "failed")),
        amount(),
        tier=choose(("local", "capable", None)),
        reason=choose(("verified", "unverified", None)),
        gate_seconds=amount(),
        spent_usd=amount(),
        unpriced=int(not is_priced),
        baseline_usd=amount() if is_priced else None,
        projected_usd=amount(),
        has_steps=choose((True, False, None)),
        shadow_tier=choose(("local", "capable")) if mode == "shadow" else None,
        score=choose((None, random.random())),
        key_name=choose(("ann", "bo", None)),
        calls=(msgspec.structs.replace(call, cost_usd=amount() if is_priced else None),),
    )


def execute(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return [db.execute(one).fetchall() for one in statements][-1]


def ledger(folder, random):
    """Rowids are spread out, so that a few rows fill several blocks."""
    path = store(folder, [random_row(random, number) for number in range(ROWS)])
    execute(path, f"UPDATE decisions SET rowid = rowid * {BLOCK_ROWS // PER_BLOCK}")
    return path


def assert_same_figures(path, only=Filter()):  # noqa: B008
    zone = zone_named("Asia/Kathmandu")
    with reading(path, only) as reader, pytest.MonkeyPatch.context() as patch:
        found = report.stats(reader, zone=zone)
        patch.setattr(report, "sums_of", lambda reader: whole([part_of(reader)]))
        assert found == report.stats(reader, zone=zone)
        assert found.requests == len(list(reader.rows())) == sum(d.requests for d in found.days)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.operations) for n in range(1, 8))]
)
def test_figures_equal_plain_sums_whatever_happens_to_the_rows(tmp_path, seed):
    random = Random(seed)
    path = ledger(tmp_path, random)

    def prune_some():
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            (now,) = db.execute("SELECT max(time) FROM decisions").fetchone()
            assert prune(db, now, (now - START) / (24 * HOUR) - 4, 100)

    def reuse_rowids():
        execute(path, f"DELETE FROM decisions WHERE rowid >= {4 * BLOCK_ROWS}")
        store(tmp_path, [random_row(random, 30)])

    def amend():
        changes = "spent_usd = 9, outcome = 'served', tier = 'local', calls = '[]'"
        execute(path, f"UPDATE decisions SET {changes} WHERE id = '{random.randrange(8, 24)}'")

    changes = [
        amend,
        lambda: give_feedback(path, str(random.randrange(8, 24)), good=False),
        prune_some,
        reuse_rowids,
    ]
    times = [time for (time,) in execute(path, "SELECT time FROM decisions")]
    filters = list(product((None, "me", "nobody"), (None, "a"), (False, True)))
    random.shuffle(filters)
    for change in random.sample(changes, len(changes)):
        sum_blocks(path)
        assert not unsummed_blocks(path)
        change()
        assert_same_figures(path)
        for caller, route, has_since in (filters.pop() for _ in range(3)):
            since = random.choice(times) if has_since else None
            assert_same_figures(path, Filter(caller=caller, route=route, since=since))
    assert_same_figures(path, Filter(mode="shadow"))


def test_summed_rows_are_not_read_again(tmp_path):
    path = ledger(tmp_path, Random(0))
    sum_blocks(path)
    execute(path, "DROP TRIGGER decision_changed", "UPDATE decisions SET outcome = 'refused'")
    with reading(path) as reader:
        assert report.stats(reader).outcomes["refused"] == 1  # in the block that is filling


def test_a_row_that_changes_while_its_block_is_summed(tmp_path, monkeypatch):
    path, add_up = ledger(tmp_path, Random(0)), blocks.parts_by_caller

    def overtaken(reader, rows):
        parts = add_up(reader, rows)
        give_feedback(path, "10", good=True)
        return parts

    monkeypatch.setattr(blocks, "parts_by_caller", overtaken)
    assert blocks.sum_block(path, 1)
    assert_same_figures(path)


def test_a_restored_dump_has_other_rowids(tmp_path):
    path = ledger(tmp_path, Random(0))
    sum_blocks(path)
    with closing(sqlite3.connect(path)) as db, closing(sqlite3.connect(":memory:")) as restored:
        restored.executescript("\n".join(db.iterdump()))
        assert report.stats(Reader(restored, Filter())).requests == ROWS


def test_pruned_rows_leave_no_sums(tmp_path):
    path = ledger(tmp_path, Random(0))
    sum_blocks(path)
    assert execute(path, "DELETE FROM decisions", "SELECT * FROM block_sums") == []


@pytest.mark.parametrize("obstacle", ["a lock", "no right to write"])
def test_a_ledger_that_cannot_be_written_is_summed_live(tmp_path, monkeypatch, obstacle):
    path = ledger(tmp_path, Random(0))
    monkeypatch.setattr(blocks, "_LOCK_SECONDS", 0)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        if obstacle == "a lock":
            db.execute("BEGIN IMMEDIATE")
        else:
            monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
        sum_blocks(path)
        assert_same_figures(path)
        assert not db.execute("SELECT * FROM blocks").fetchall()


@pytest.mark.parametrize("is_asked", [True, False])
async def test_a_gateway_stores_sums(start, tmp_path, monkeypatch, is_asked):
    path = ledger(tmp_path, Random(0))
    monkeypatch.setattr(reports, "_FIRST_SUMS_SECONDS", 600 * is_asked)
    monkeypatch.setattr(reports, "_REST", 0)
    gateway = await start(tmp_path)
    if is_asked:
        assert (await gateway.send("GET", "/v1/stats")).json["requests"] == ROWS
    await eventually(lambda: not unsummed_blocks(path))
    assert execute(path, "SELECT count(*) FROM summed_blocks") == [(ROWS // PER_BLOCK,)]
