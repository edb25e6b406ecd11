"""A decision's trace, and what a new source of evidence has to do to be in it."""

import shutil
from pathlib import Path

import pytest

import vouchgate
from tests.support.agent import COMPACTED, Agent, long_run
from tests.support.gateway import config_text, eventually
from tests.support.ledger import PRICED, stored
from tests.support.metrics import scrape
from tests.support.process import finished, serving
from tests.support.script import error, score
from vouchgate.observe.ledger.rows import FILE_NAME

SHOUTING = '''"""Is the answer written in a calm voice?"""

from vouchgate.evidence.source import Case, Source


class Calm(Source):
    name = "calm"
    question = "Is it free of shouting?"

    async def gather(self, case: Case) -> bool:
        return not case.attempt.text.isupper()
'''


async def trace_of(gateway, decision_id="latest"):
    return (await gateway.send("GET", f"/v1/decisions/{decision_id}")).json["trace"]


def outline(trace):
    return [(one["stage"], one.get("skipped") or one["result"]) for one in trace]


async def test_a_served_answer(start, backend, tmp_path):
    backend.on(typing="chat", readout=score(0.9))
    gateway = await start(tmp_path, **PRICED)
    await gateway.chat()
    assert outline(await trace_of(gateway)) == [
        ("recall", "new"),
        ("typing", "chat"),
        ("attempt", "ok"),
        ("readout", "0.9 (needs 0.3)"),
        ("deliberation", "the outcome was settled"),
        ("evidence", "the route has no `cloud_judge_target`"),
        ("answer", "the route has no `cloud_judge_target`"),
        ("decide", "verified"),
        ("deliver", "the attempt"),
    ]


async def test_a_handoff_with_each_call_timed_and_priced(start, backend, tmp_path):
    backend.on(readout=error(500), serve=[error(503), "capable answer"])
    gateway = await start(tmp_path, far={"max_retries": 1}, **PRICED, **COMPACTED)
    await Agent(gateway, backend).escalate(long_run())
    found = (await gateway.send("GET", "/v1/decisions/latest")).json
    trace = found["trace"]
    assert [one for one in outline(trace) if one[0] != "forecast"] == [
        ("recall", "continued"),
        ("attempt", "ok"),
        ("typing", "no label"),
        ("readout", "server error"),
        ("deliberation", "no"),
        ("decide", "unverified"),
        ("handoff", "digest"),
        ("serve", "unavailable"),
        ("serve", "ok"),
    ]
    assert [one["stage"] for one in trace if "target" in one] == backend.purposes
    assert sum(one["cost_usd"] for one in trace) == found["spent_usd"] > 0
    assert all(0 <= one["start_seconds"] + one["seconds"] <= found["seconds"] for one in trace)
    lines = (await finished("explain", "--data-dir", tmp_path))[1].partition("timeline")[2]
    assert [line.split()[0] for line in lines.splitlines()[:10]] == [one["stage"] for one in trace]


async def test_passthrough_and_shadow(start, backend, tmp_path):
    backend.on(readout=score(0.9))
    gateway = await start(tmp_path, mode="shadow")
    direct, shadowed = await gateway.chat(model="direct"), await gateway.chat()
    assert outline(await trace_of(gateway, direct.id)) == [
        ("decide", "passthrough"),
        ("serve", "ok"),
    ]
    await eventually(lambda: len(gateway.finished) == 2)
    stages = dict(outline(await trace_of(gateway, shadowed.id)))
    assert (stages["decide"], stages["shadow"], stages["serve"]) == ("shadow", "verified", "ok")


@pytest.fixture
def with_a_new_source(tmp_path, monkeypatch):
    """Commands then run on a copy of the package that has one more file, and one more line."""
    evidence = tmp_path / "copy" / "vouchgate" / "evidence"
    shutil.copytree(Path(vouchgate.__file__).parent, evidence.parent)
    (evidence / "calm.py").write_text(SHOUTING)
    listing = evidence / "__init__.py"
    listing.write_text(listing.read_text().replace("_FILES = (\n", '_FILES = (\n    "calm",\n'))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "copy"))


@pytest.mark.slow
async def test_a_new_source_is_one_file_and_one_line(with_a_new_source, backend, tmp_path):
    backend.on(attempt=["Paris", "PARIS"], readout=score(0.9))
    (config := tmp_path / "gate.toml").write_text(config_text(backend.url))
    async with serving("serve", "--config", config, "--data-dir", tmp_path) as gateway:
        assert [(await gateway.chat()).reason for _ in "ab"] == ["verified", "check_failed"]
        assert ("calm", "no") in outline(await trace_of(gateway))
        metrics = await scrape(gateway)
    for result in ("supports", "opposes"):
        assert metrics.total("evidence_total", source="calm", result=result) == 1
    assert [row.evidence["signals"]["calm"] for row in stored(tmp_path / FILE_NAME)] == [
        True,
        False,
    ]
    explanation = (await finished("explain", "--data-dir", tmp_path))[1]
    assert "- calm " in explanation
    assert "`calm` had to pass." in explanation


@pytest.mark.browser
async def test_the_dashboard_draws_it_in_the_timeline(with_a_new_source, page, backend, tmp_path):
    backend.on(attempt="PARIS")
    (config := tmp_path / "gate.toml").write_text(config_text(backend.url))
    async with serving("serve", "--config", config, "--data-dir", tmp_path) as gateway:
        await page.open(f"{gateway.url}/#{(await gateway.chat()).id}")
        await page.shows("dialog", "Is it free of shouting?")
        assert "skipped: the outcome was settled" in await page.shows("#trace", "calm")
        ran = [one for one in await trace_of(gateway) if "skipped" not in one]
        assert (await page.count("#trace rect"), page.complaints()) == (len(ran), [])
