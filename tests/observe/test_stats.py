"""The figures, against sums worked out by hand."""

import csv
import io
import json
import time
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.support.gateway import GUARDED, bearer, eventually
from tests.support.histories import BASH, OK, run
from tests.support.ledger import CLOUD_PRICE, PRICED, rows_of
from tests.support.script import Say, score
from vouchgate.cli import app
from vouchgate.errors import DataError, RequestError
from vouchgate.observe.ledger.known_prices import known_prices
from vouchgate.observe.ledger.rows import Row
from vouchgate.observe.ledger.writer import Ledger
from vouchgate.observe.stats.export import spreadsheet
from vouchgate.observe.units import dollars, parse_since

# With 1,000 tokens in and 5 out
CAPABLE_CALL, LOCAL_CALL = 0.003075, 0.0001
PAID = {"local": {"price": {"input": 0.1, "output": 0}}, "cloud": {"price": CLOUD_PRICE}}


@pytest.fixture(autouse=True)
def thousand_token_calls(backend):
    said = dict.fromkeys(
        ("attempt", "serve", "typing", "deliberation"), Say("no", prompt_tokens=1000)
    )

    def readout(call):
        return Say(**vars(score(0.92 if "EASY" in call.text else 0.12)) | {"prompt_tokens": 1000})

    backend.on(readout=readout, **said)


async def stats_of(gateway, query="", **options):
    return (await gateway.send("GET", f"/v1/stats{query}", **options)).json


def notes(stats):
    return " ".join(note["text"] for note in stats["notes"])


def command(folder, *arguments):
    arguments = ["stats", *arguments, "--data-dir", str(folder)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


async def write(folder, *rows):
    ledger = Ledger(folder / "ledger.db", 30)
    for one in rows:
        ledger.add(one)
    await ledger.close()


def row(route="gw", age=0, seconds=1.0, tier="capable", **fields):
    fields = {"reason": "unverified", "baseline_usd": 0.0, "gate_seconds": 0.0} | fields
    return Row("id", time.time() - age, route, "active", "me", "served", seconds, tier, **fields)


async def test_the_saving_is_net_of_verifiers_and_wasted_attempts(start, tmp_path):
    gateway = await start(tmp_path, **PAID)
    for task in ("EASY 1", "EASY 2", "hard"):
        await gateway.chat(task)
    stats = await stats_of(gateway)
    expected = {
        "requests": 3,
        "local_share": 2 / 3,
        "spent_usd": CAPABLE_CALL + 10 * LOCAL_CALL,
        "baseline_usd": 3 * CAPABLE_CALL,
        "saved_usd": 2 * CAPABLE_CALL - 10 * LOCAL_CALL,
        "verifiers_usd": 7 * LOCAL_CALL,
        "wasted_attempts_usd": LOCAL_CALL,
    }
    assert {name: stats[name] for name in expected} == pytest.approx(expected)
    assert stats["reasons"] == {"verified": 2, "unverified": 1}
    assert (stats["calls"]["readout"]["calls"], stats["calls"]["attempt"]["input_tokens"]) == (
        3,
        3000,
    )
    for parts in (
        [one.saved_usd for one in await rows_of(gateway)],
        [p["saved_usd"] for p in stats["periods"]],
    ):
        assert sum(parts) == pytest.approx(stats["saved_usd"])
    (chart,) = stats["scores"]
    assert (chart["threshold"], chart["accepted"][18], chart["rejected"][2]) == (0.7, 2, 1)
    assert (stats["routes"][0]["loses_money"], stats["dropped_rows"]) == (False, 0)
    assert json.loads(command(tmp_path, "--json").stdout) == stats
    text = command(tmp_path).stdout
    assert "66.7% locally" in text
    assert "this replica alone" in text


async def test_a_route_that_loses_money_is_told_so(start, tmp_path):
    gateway = await start(tmp_path, **PAID)
    await gateway.chat("hard")
    await gateway.chat("hard", model="direct")
    routes = (await stats_of(gateway))["routes"]
    assert {one["route"]: one["loses_money"] for one in routes} == {"gw": True, "direct": False}
    assert "Warning: The route `gw` loses money: an estimated $0.000400" in command(tmp_path).stdout


@pytest.mark.parametrize("priced", ["local", "cloud"])
async def test_an_unknown_price_is_not_zero(start, tmp_path, priced):
    gateway = await start(tmp_path, near={"api_key_env": "CLOUD_KEY"}, **{priced: PAID[priced]})
    await gateway.chat("EASY")
    await gateway.chat("hard")
    await gateway.chat(model="direct")
    stats = await stats_of(gateway)
    assert (stats["saved_usd"], stats["spent_usd"], stats["unpriced_requests"]) == (None, None, 2)
    assert [one["saved_usd"] for one in stats["routes"]] == [0, None]
    assert None in [one["saved_usd"] for one in stats["periods"]]
    assert [one.saved_usd for one in await rows_of(gateway)] == [None, None, 0]
    assert f"`targets.{'cloud' if priced == 'local' else 'local'}`" in notes(stats)
    assert "net saving unknown" in command(tmp_path).stdout


async def test_shadow_is_a_projection_without_agents(start, backend, tmp_path):
    gateway = await start(tmp_path, mode="shadow", **PAID)
    for n, history in enumerate(("EASY", "hard", run(OK, task="EASY too"))):
        await gateway.chat(history, tools=[BASH])
        await eventually(lambda n=n: gateway.finished[n:])
    stats = await stats_of(gateway)
    assert stats["shadow"] == {
        "decided": 2,
        "agent_requests": 1,
        "local_share": 0.5,
        "reasons": {"verified": 1, "unverified": 1},
        "projected_saved_usd": pytest.approx(CAPABLE_CALL - 7 * LOCAL_CALL),
        "unpriced_requests": 0,
        "projected_saved_on_priced_usd": pytest.approx(CAPABLE_CALL - 7 * LOCAL_CALL),
    }
    assert (stats["local"], stats["waited_seconds"]) == (0, 0)
    assert stats["saved_usd"] == pytest.approx(-10 * LOCAL_CALL)
    assert "background calls on `gw` cost $0.0010" in notes(stats)
    assert "50.0% of 2 requests local" in command(tmp_path).stdout


async def test_waiting_counts_against_the_time_saved(tmp_path):
    escalated = [row(seconds=n + 2.0, gate_seconds=2.0) for n in range(1, 100)]
    await write(tmp_path, *escalated, row(seconds=3.0, tier="local"), row("other", tier="local"))
    stats = json.loads(command(tmp_path, "--json").stdout)
    gated, other = stats["routes"]
    assert (gated["waited_seconds"], gated["saved_seconds"]) == (198, 50 - 3 - 198)
    assert gated["latency"]["capable"] == {"p50_seconds": 52, "p95_seconds": 97}
    assert (other["saved_seconds"], stats["saved_seconds"]) == (None, None)


async def test_filters(start, tmp_path):
    await write(tmp_path, row(), row(age=7200), row("a'b", age=7200), row(age=10 * 86_400))
    gateway = await start(tmp_path)
    for query, count in {"": 4, "route=gw": 3, "since=1h": 1, "since=3h&route=a'b": 1}.items():
        listed = (await gateway.send("GET", f"/v1/decisions?{query}")).json["decisions"]
        assert ((await stats_of(gateway, f"?{query}"))["requests"], len(listed)) == (count, count)
    assert command(tmp_path, "--route", "gw", "--since", "2 days").stdout.startswith("2 requests")
    assert "are: a'b, gw." in command(tmp_path, "--route", "gateway").stderr


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("stats?routes=gw", "routes"),
        ("stats?since=lately", "24h"),
        ("stats?tz=Mars/Olympus", "Europe/Berlin"),
        ("decisions?tz=Europe", "time zone"),
        ("decisions?outcome=broken", "served, failed"),
        ("stats?format=xml", "json or csv"),
        ("stats?route=a&route=b", "once"),
        ("decisions?limit=-1", "1 to 1000"),
    ],
)
async def test_a_bad_filter_is_refused(gateway, path, cause):
    result = await gateway.send("GET", f"/v1/{path}")
    assert (result.status, cause in result.json["error"]["message"]) == (400, True)


def test_since_as_people_type_it():
    now = 2e9
    ages = {"90m": 5400, " 24H ": 86_400, "1.5 hours": 5400, "2w": 1_209_600, "99999999d": now}
    assert {text: now - parse_since(text, now) for text in ages} == ages
    assert parse_since("2026-03-31T14:00+02:00", now) == 1_774_958_400
    assert parse_since("2026-03-31", now) == datetime(2026, 3, 31).timestamp()
    assert parse_since("2026-03-31 02:00", now) == datetime(2026, 3, 31, 2).timestamp()
    for unclear in ("7", "1M", "01/02/2026", "1,5h", "-1d", "2026-13-01"):
        with pytest.raises(RequestError, match="Write an age"):
            parse_since(unclear, now)


@pytest.mark.parametrize(
    "typed",
    [
        "2026-12-01T00:00:00+02:00",
        "2026-12-01T00:00:00%2B02:00",
        "2026-12-01T00:00:00.000+0200",
        "2026-12-01 00:00+02",
        "2026-12-01 00:00:00 +0200",
        "2026-12-01+03:30+05:30",
        "20261201T000000+0200",
        "2026-11-30T17:00-05:00",
        "2026-11-30t22:00z",
    ],
)
async def test_a_zone_is_understood_as_it_is_typed_into_a_url(gateway, typed):
    assert (await stats_of(gateway, f"?since={typed}"))["since"] == "2026-11-30T22:00:00Z"


def test_small_sums_keep_their_digits():
    shown = [dollars(amount) for amount in (1234.5, -0.0312, 0.000015, -1e-12, None)]
    assert shown == ["$1,234.50", "-$0.0312", "$0.000015", "$0.00", "unknown"]


async def test_an_unpriced_request_hides_no_total(tmp_path):
    await write(tmp_path, row("gw", spent_usd=1, baseline_usd=3), row("gw", unpriced=1))
    shown = command(tmp_path).stdout
    assert "spent at least $1.00" in shown
    assert "net saving $2.00 on 1 of 2 requests" in shown
    assert "US dollars for a million tokens" in shown
    (line,) = csv.DictReader(io.StringIO(command(tmp_path, "--csv").stdout))
    assert line["estimated_saved_on_priced_usd"] == "2.0"


async def test_a_projection_leaves_out_unpriced_requests(tmp_path):
    shadow = {"shadow_tier": "local", "shadow_reason": "verified", "projected_usd": 1}
    rows = [row(baseline_usd=3, **shadow), row(unpriced=1, **shadow)]
    for one in rows:
        one.mode = "shadow"
    await write(tmp_path, *rows)
    assert "estimated net saving $2.00 on 1 of them" in command(tmp_path).stdout


async def test_failures_are_in_the_totals(tmp_path):
    failed = row()
    failed.outcome = "failed"
    await write(tmp_path, row(), failed)
    assert command(tmp_path).stdout.startswith("2 requests: 1 failed.")


async def test_advice_on_prices_follows_the_running_config(start, tmp_path):
    gateway = await start(tmp_path, tables=GUARDED)
    file = tmp_path / "gate.toml"
    file.touch()
    config = replace(gateway.gate.runtime.config, file=file)
    gateway.gate.ledger.known_prices = known_prices(config)
    await gateway.chat("EASY", bearer("first-key"))
    own, admin = [await stats_of(gateway, headers=bearer(k)) for k in ("first-key", "admin-key")]
    for text in (notes(own), notes(admin), command(tmp_path).stdout):
        assert "under `[targets.cloud]`, with your own rates in US dollars for a million" in text
    assert (str(file) in notes(own), str(file) in notes(admin)) == (False, True)
    assert str(file) in command(tmp_path).stdout

    gateway = await start(tmp_path, **PAID)
    assert "No saving is known for 1 older request" in notes(await stats_of(gateway))
    await gateway.chat("EASY")
    for text in (notes(await stats_of(gateway)), command(tmp_path).stdout):
        assert "The saving, an estimated $0.0028, leaves out 1 older request" in text
        assert "Add `price" not in text


async def test_csv_cells_stay_text(start, tmp_path):
    names = ["\t=1", "+1", "-1", "007", "=1+1", "@x", 'a,"b"\n;=1', "é"]
    await write(tmp_path, *(row(name, spent_usd=0.5) for name in names), row("ü", unpriced=1))
    exported = command(tmp_path, "--csv").stdout_bytes
    assert (await (await start(tmp_path)).send("GET", "/v1/stats?format=csv")).raw == exported
    assert exported.startswith(b"\xef\xbb\xbf")
    table = list(csv.DictReader(io.StringIO(exported.decode("utf-8-sig"), newline="")))
    guarded = ["'\t'=1", *(f"'{name}" for name in names[1:6]), 'a,"b"\n;\'=1', "é", "ü"]
    assert [one["route"] for one in table] == guarded
    assert [one["estimated_saved_usd"] for one in table] == ["-0.5"] * 8 + [""]
    assert {(one["reason_unverified"], one["scope"]) for one in table} == {("1", "replica")}


@given(st.lists(st.text('a1=+-@;,"\t\r\n ', max_size=8), min_size=1, max_size=3))
@example(["a", "a;=1+1", 'a;"=1+1', "a\n=1+1", "a\t @x"])
def test_no_formula_begins_wherever_a_spreadsheet_splits(texts):
    saved = spreadsheet("a", [texts, texts]).decode()
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(saved, newline=""), delimiter=delimiter)
        assert not {cell.lstrip(" ")[:1] for row in rows for cell in row} & {*"=+-@"}
    assert saved.replace("'", "").count('"' + texts[0].replace('"', '""') + '"') >= 2


def test_text_that_is_no_formula_is_not_changed():
    assert spreadsheet("a", [["x = 1; y\n  z, -1"]]) == b'"a"\r\n"x = 1; y\n  z, -1"\r\n'


def test_empty_text_is_an_empty_cell():
    assert spreadsheet("ab", [("", None)]).splitlines()[1] == b'"",""'


async def test_everyones_figures_need_an_admin_key(start, tmp_path):
    gateway = await start(tmp_path, tables=GUARDED, **PRICED)
    await gateway.chat("EASY", bearer("first-key"))
    gateway.gate.ledger._turned_away = 7
    other = await stats_of(gateway, headers=bearer("second-key"))
    assert not any(other[name] for name in ("requests", "calls", "scores", "periods", "routes"))
    assert (other["latency"]["all"]["p50_seconds"], other["dropped_rows"]) == (None, None)
    assert "dropped some rows" in notes(other)
    own, admin = [await stats_of(gateway, headers=bearer(k)) for k in ("first-key", "admin-key")]
    assert (own["requests"], own["callers"]) == (1, "own")
    assert (admin["requests"], admin["callers"], admin["dropped_rows"]) == (1, "all", 7)


async def test_a_missing_or_broken_ledger_is_named(start, tmp_path):
    result = command(tmp_path / "none", "--json")
    assert (json.loads(result.stdout)["requests"], "no ledger" in result.stderr) == (0, True)
    assert not (tmp_path / "none").exists()
    (tmp_path / "ledger.db").write_text("notes " * 100)
    with pytest.raises(DataError, match="Not a directory"):
        command(tmp_path / "ledger.db")
    result = await (await start(tmp_path)).send("GET", "/v1/stats")
    assert (result.status, b"not a database" in result.raw) == (503, True)
