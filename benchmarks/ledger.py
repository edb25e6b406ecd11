"""What the ledger costs: CPU for each request, space for each row, and the time of a report.

    uv run python -m benchmarks.ledger

It needs Linux, for the clock of the writer's thread. Its backend is the tests' scripted one.
"""

import asyncio
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.backend import scripted_backend
from tests.support.gateway import config_text, running_gateway
from tests.support.ledger import PRICED
from tests.support.script import score
from vouchgate.database import open_database
from vouchgate.observe.calendar import zone_named
from vouchgate.observe.explain.explanation import LATEST, explain
from vouchgate.observe.ledger.pages import page
from vouchgate.observe.ledger.reader import Filter, reading
from vouchgate.observe.ledger.recording import record
from vouchgate.observe.ledger.rows import COLUMNS, FILE_NAME, MIGRATIONS
from vouchgate.observe.stats.blocks import sum_blocks
from vouchgate.observe.stats.report import stats

REQUESTS, CONNECTIONS, RUNS = 2000, 16, 3
REPORTED_ROWS, DAYS = 380_000, 30
ROUTES = {"passthrough": "direct", "verified answer": "gw"}


async def recording_seconds(folder, route):
    """CPU for each request: on the event loop, and in the writer's thread."""
    on_loop, left = 0.0, iter(range(REQUESTS))

    def timed(finished):
        nonlocal on_loop
        started = time.thread_time()
        record(ledger, finished)
        on_loop += time.thread_time() - started

    async def connection():
        for number in left:
            assert (await gateway.chat(f"Question {number}?", model=route)).status == 200

    async with (
        scripted_backend() as backend,
        running_gateway(config_text(backend.url, **PRICED), folder) as gateway,
    ):
        backend.on(readout=score(0.9))
        ledger, listeners = gateway.gate.ledger, gateway.gate.aftermath.on_finished
        listeners[:] = [timed]
        await ledger.flush()
        clock = time.pthread_getcpuclockid(ledger._thread.ident)
        before = time.clock_gettime(clock)
        await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
        await ledger.flush()
        assert not ledger.dropped
        return on_loop / REQUESTS, (time.clock_gettime(clock) - before) / REQUESTS


def grow(source, path):
    """Copy a verified answer, varied: groups that never differ would flatter the sums."""
    varied = {
        "id": "printf('%012x', n)",
        "reply_id": "NULL",
        "time": f"{time.time()} - {DAYS * 86_400} * (1 - n / {REPORTED_ROWS}.0)",
        "route": "'route' || (n % 3)",
        "caller": "'caller' || (n % 10)",
        "key_name": "'key' || (n % 10)",
        "tier": "iif(n % 7 < 4, 'local', 'capable')",
        "reason": "iif(n % 7 < 4, 'verified', iif(n % 7 < 6, 'unverified', 'held'))",
        "outcome": "iif(n % 101, 'served', 'failed')",
        "seconds": "0.1 + n * 7919 % 30011 / 1000.0",
        "score": "n * 31 % 997 / 997.0",
    }
    values = ",".join(varied.get(name, name) for name in COLUMNS)
    with closing(open_database(path, MIGRATIONS, 1)) as db:
        db.execute("PRAGMA journal_mode = OFF")
        db.execute("ATTACH ? AS source", (str(source),))
        db.execute(
            f"WITH RECURSIVE numbers(n) AS"
            f" (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {REPORTED_ROWS})"
            f" INSERT INTO main.decisions ({','.join(COLUMNS)}) SELECT {values} FROM numbers,"
            " (SELECT * FROM source.decisions WHERE reason = 'verified' LIMIT 1)"
        )
        assert db.total_changes == REPORTED_ROWS
        db.execute("PRAGMA main.journal_mode = WAL")


def time_reports(path):
    def show(name, report, *, store_sums=False, **only):
        started, started_cpu = time.perf_counter(), time.process_time()
        if store_sums:
            sum_blocks(path, only.get("since"))
        with reading(path, Filter(**only)) as reader:
            report(reader)
        cpu, wall = time.process_time() - started_cpu, time.perf_counter() - started
        print(f"| {name} | {cpu:.3f} s | {cpu / REPORTED_ROWS * 1e6:.1f} µs | {wall:.3f} s |")

    def in_kathmandu(reader):
        return stats(reader, zone=zone_named("Asia/Kathmandu"))

    size, now = path.stat().st_size, time.time()
    print(f"\n| Of {REPORTED_ROWS:,} rows | CPU | For each row | Wall |\n|---|--:|--:|--:|")
    show("`stats`, cold", stats, store_sums=True)
    filters = {
        "all": {},
        "a route": {"route": "route1"},
        "a caller": {"caller": "caller1"},
        "a caller with no rows": {"caller": "nobody"},
        "29 days": {"since": now - 29 * 86_400},
        "6 hours": {"since": now - 6 * 3600},
        "a caller's week on a route": {
            "caller": "caller1",
            "route": "route1",
            "since": now - 604_800,
        },
    }
    for name, only in filters.items():
        show(f"`stats`, warm: {name}", in_kathmandu, store_sums=True, **only)
    for reason in ("verified", "kill_switch"):
        show(f"A page of `{reason}`", lambda reader: page(reader, 50), reason=reason)
    show("`explain`", lambda reader: explain(reader, LATEST))
    sums = path.stat().st_size - size
    print(
        f"\nA row takes {size / REPORTED_ROWS:,.0f} bytes, and its sums {sums / REPORTED_ROWS:.0f}."
    )


def main():
    print("| Request | Event loop | Writer |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind, route in ROUTES.items():
            runs = [asyncio.run(recording_seconds(folder, route)) for _ in range(RUNS)]
            loop, writer = map(statistics.median, zip(*runs, strict=True))
            print(f"| {kind} | {loop * 1e6:.0f} µs | {writer * 1e6:.0f} µs |", flush=True)
        grow(folder / FILE_NAME, folder / "big.db")
        time_reports(folder / "big.db")


if __name__ == "__main__":
    main()
