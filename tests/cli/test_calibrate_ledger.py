import asyncio
import json
import re
import signal
from pathlib import Path

import pytest
from msgspec import structs
from typer.testing import CliRunner

from tests.support.gateway import KEY, config_text, eventually, running_gateway
from tests.support.histories import BASH, step, system, user
from tests.support.ledger import PRICED, WITH_TEXT, stored
from tests.support.process import spawn
from tests.support.script import HANG, OUTPUT_TOKENS, Say, error, score
from vouchgate.cli import app
from vouchgate.config import load_config
from vouchgate.errors import VouchgateError
from vouchgate.observe.ledger.writer import Ledger

pytestmark = pytest.mark.slow

LEDGER = Path("data/ledger.db")
COMMAND = ("calibrate", "--from-ledger", "--data-dir", "data", "--concurrency", "1")
OUT = Path("calibration.json")
LOOSE = ("--max-harm", "0.25")  # 20 rows then allow two disagreements


@pytest.fixture(autouse=True)
def configure(backend, tmp_path, monkeypatch):
    def configure(**changes):
        options = PRICED | {"mode": "shadow", "tables": WITH_TEXT} | changes
        Path("vouchgate.toml").write_text(config_text(backend.url, **options))
        return load_config("vouchgate.toml")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLOUD_KEY", KEY)
    backend.on(typing="answer", grade=lambda call: "no" if "WRONG" in call.text else "yes")
    configure()
    return configure


async def serve(backend, config, *requests, data_dir=LEDGER.parent, **fields):
    """Each request is its messages and what the backend is to say."""
    async with running_gateway(config, data_dir) as gateway:
        for number, (messages, scripts) in enumerate(requests, 1):
            backend.on(**scripts)
            await gateway.chat(messages, **fields)
            await eventually(lambda: len(gateway.finished) == number)  # noqa: B023


@pytest.fixture
async def fill(backend, configure):
    """Twenty conversations that score 0.99 down to 0.80, copied from one real shadow row."""

    async def fill(wrong=(), **changes):
        await serve(backend, configure(), ("Question", {}), data_dir=Path("seed"))
        (real,) = stored(Path("seed/ledger.db"))
        ledger = Ledger(LEDGER, 30)
        for n in range(99, 79, -1):
            own = {"id": f"d{n}", "conversation": f"c{n}", "time": real.time + n, "score": n / 100}
            own["attempt"] = f"WRONG {n}" if n in wrong else f"Right {n}"
            ledger.add(structs.replace(real, **own | changes))
        await ledger.close()
        backend.calls.clear()

    return fill


async def calibrate(*options, typed=""):
    arguments = [*COMMAND, *LOOSE, *options]
    return await asyncio.to_thread(
        CliRunner().invoke, app, arguments, input=typed, catch_exceptions=False
    )


def written():
    return json.loads(OUT.read_text()) if OUT.exists() else None


async def fitted(*options):
    return json.loads((await calibrate("--json", *options)).stdout)["groups"]["all"]


async def test_shadow_traffic_becomes_an_active_calibrated_route(backend, configure, stream):
    traffic = [
        (f"Task {n}", {"readout": score(n / 100), "attempt": "WRONG" if n < 86 else "Right"})
        for n in range(80, 100)
    ]
    await serve(backend, configure(), *traffic, stream=stream)
    result = await calibrate("--yes", "--out", "calibration.json")
    assert "The bound is on disagreement with the capable model" in result.stdout
    assert written()["measure"] == "disagreement"
    first, *others = backend.asked("grade")
    assert (first.body["model"], len(others)) == ("big", 16)
    assert re.search("Task 99.*capable answer.*Right", first.text)

    config = configure(mode="active", calibration="calibration.json")
    (warning,) = config.warnings
    assert warning.endswith("usual rules: default, chat, agentic.")
    async with running_gateway(config) as gateway:
        for readout, tier in [(0.84, "local"), (0.83, "capable")]:
            backend.on(readout=score(readout))
            assert (await gateway.chat(f"New {readout}")).tier == tier


async def test_what_must_stay_local_is_never_graded(backend, configure):
    """A private copy of the capable model answered one, and the other is older than the pattern."""
    own = {"format": "openai_chat", "base_url": f"{backend.url}/v1", "private": True}
    tables = WITH_TEXT | {
        "llm_clients.own": own,
        "targets.copy": {"id": "big", "llm_client": "own"},
    }
    kept = {"keep_local": ["ACME"], "tables": tables, "cloud": {"fallbacks": ["copy"]}}
    good = {"readout": score(0.9)}
    await serve(backend, configure(), ("Old ACME", good), ("Open", good))
    await serve(backend, configure(**kept), ([system("ACME"), user("Hidden")], good))
    result = await calibrate("--yes", "--max-harm", "0.99")
    assert "2 must stay local" in result.output
    assert not [call for call in backend.asked("grade") if re.search("ACME|Hidden", call.text)]
    configure(**kept, far={"private": True})
    assert "Using 3 of 3" in (await calibrate("--yes")).output


async def test_what_is_left_out_is_counted_and_never_graded(backend, configure):
    good = {"readout": score(0.9), "attempt": "Right", "serve": "Fine", "typing": "answer"}
    await serve(backend, configure(tables={}), ("No text", good))
    await serve(backend, configure(mode="active"), ("Active", good))
    await serve(backend, configure(local={"id": "old"}), ("Old model", good))
    await serve(backend, configure(task_typing=False), ("Untyped", good))
    await serve(backend, configure(min_readout_mass=0.5), ("Fewer scores", good))
    chat = [user("Used"), {"role": "assistant", "content": "Fine"}, user("Used too")]
    await serve(
        backend,
        configure(),
        ("Used", good),
        (chat, good),
        ("Used alone", good | {"typing": "agentic"}),
        ([user("Agent"), *step("1", "ok")], good),
        ("First step", good | {"attempt": Say(calls=[("bash", {"command": "ls"})])}),
        ("Code", good | {"typing": "coding"}),
        ("Outage", good | {"serve": error(500)}),
        tools=[BASH],
    )
    result = await calibrate("--yes", "--json", "--by", "branch", "--max-harm", "0.95")
    for count in ("2 of 11", "3 ran with", "2 got no final", "1 had tool", "1 have no text"):
        assert count in result.stderr
    assert re.search("1 got no whole answer", result.stderr)
    groups = json.loads(result.stdout)["groups"]
    assert {name: fit["served"] for name, fit in groups.items()} == {"answer": 1, "default": 1}
    assert ["Used" in call.text for call in backend.asked("grade")] == [True, True]


@pytest.mark.parametrize("label", ["abstain", "agentic"])
async def test_a_closed_branch_s_unscored_turns_do_not_pass_for_harmless(backend, configure, label):
    await serve(backend, configure(), ("Before", {"typing": label}))
    await calibrate("--out", "closed.json")
    await serve(backend, configure(calibration="closed.json"), ("After", {}))
    assert (await fitted())["rows"] == 1


async def test_the_cost_is_shown_before_anything_is_spent(backend, fill):
    await fill()
    for typed in ("", "n\n"):
        with pytest.raises(VouchgateError, match=r"Nothing was graded.*--max-spend"):
            await calibrate(typed=typed)
    assert not backend.calls
    told = (await calibrate(typed="y\n")).stderr
    found = re.search(r"(?s)Up to 20 .*most: \$(\d\.\d+).*Go ahead.*Graded 20, for \$(\S+)\.", told)
    paid = sum(len(call.raw) // 4 * 3 + OUTPUT_TOKENS * 15 for call in backend.calls) / 1e6
    assert float(found[2]) == pytest.approx(paid, abs=1e-4)
    assert paid < float(found[1])


@pytest.mark.parametrize("concurrency", ["1", "8"])
async def test_a_cap_is_kept_and_the_next_run_pays_only_for_the_rest(backend, fill, concurrency):
    await fill(wrong=(82, 81, 80))
    told = (await calibrate("--max-spend", "0", "--limit", "9")).stderr
    most = float(re.search(r"could cost up to \$(\d\.\d+)", told)[1])
    assert not backend.calls
    each = 3 * 1000 / 1e6 + OUTPUT_TOKENS * 15 / 1e6
    backend.on(grade=lambda call: Say("no" if "WRONG" in call.text else "yes", prompt_tokens=1000))
    capped = await fitted("--max-spend", str(most + 4.5 * each), "--concurrency", concurrency)
    assert (len(backend.calls), capped["threshold"], capped["rows"]) == (5, 0.93, 20)
    assert (await fitted("--yes"))["threshold"] == 0.81
    assert (await fitted())["threshold"] == 0.81
    assert len(backend.calls) == 20


@pytest.mark.parametrize(
    ("changes", "options", "threshold", "calls"),
    [
        ({"attempt": "capable answer\n"}, (), 0.8, 0),
        ({"score": None}, (), None, 0),
        ({}, ("--limit", "8"), None, 0),
        ({}, ("--limit", "9"), 0.91, 9),
        ({"score": None, "shadow_reason": "checked"}, (), 1, 20),
    ],
)
async def test_only_grades_that_can_matter_are_bought(
    backend, fill, changes, options, threshold, calls
):
    await fill(**changes)
    found = await fitted("--yes", *options)
    assert (found["threshold"], len(backend.calls)) == (threshold, calls)


async def test_a_grade_that_is_unclear_or_fails_never_counts_as_agreement(backend, fill):
    await fill()
    backend.on(grade=["yes", "It depends.", error(400), Say("yes", finish="length"), "yes"])
    result = await calibrate("--yes", "--json")
    assert json.loads(result.stdout)["groups"]["all"]["threshold"] == 0.97
    assert re.search("(?s)failed to grade.*ungraded: 1.*no clear verdict.*: 2", result.stderr)
    backend.calls.clear()
    assert ((await fitted("--yes"))["threshold"], len(backend.calls)) == (0.8, 1)


async def test_an_outage_or_an_interrupt_writes_no_file_and_loses_no_grade(backend, fill):
    await fill()
    backend.on(grade=["yes", "yes", error(401)])
    with pytest.raises(VouchgateError, match=r"targets\.cloud .*401.*5 failures"):
        await calibrate("--yes", "--out", "calibration.json")
    backend.calls.clear()
    backend.on(grade=["yes", HANG])
    process = await spawn(*COMMAND, *LOOSE, "--yes", "--out", "calibration.json")
    await eventually(lambda: len(backend.calls) == 2)
    process.send_signal(signal.SIGINT)
    output, _ = await process.communicate()
    assert (process.returncode, b"Traceback" in output) == (130, False)
    assert written() is None
    backend.on(grade="yes")
    told = (await calibrate("--yes")).stderr
    assert "Graded 17," in told
    assert not re.search(r"^\d+/\d+ ", told, re.MULTILINE)  # no progress goes into a pipe


async def test_under_a_wildcard_each_answer_s_own_model_grades(backend, configure):
    config = configure(cloud={"id": "*"}, aliases=["big-*"])
    await serve(backend, config, ("Question", {}), model="big-7")
    told = (await calibrate("--yes", "--max-harm", "0.95")).stderr
    assert "The cost is unknown" in told
    assert backend.last("grade").body["model"] == "big-7"


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, ("--data-dir", "elsewhere"), "no ledger at elsewhere"),
        ({"id": "other"}, (), "no shadow traffic for the route other"),
        ({"cloud": {"id": "new"}}, (), "(?s)no shadow request can be used.*20 ran with other"),
        ({"cloud": {}}, ("--max-spend", "1"), "targets.cloud has no price"),
        ({"far": {"forward_auth": True, "api_key_env": None}}, (), "in place of `forward_auth`"),
        ({}, ("--out", str(LEDGER)), "would overwrite"),
    ],
)
async def test_what_stands_in_the_way_is_named(backend, configure, fill, changes, options, message):
    await fill()
    configure(**changes)
    with pytest.raises(VouchgateError, match=message):
        await calibrate("--yes", *options)
    assert not backend.calls


async def test_requests_that_shadow_mode_skipped_are_named_as_such(fill):
    await fill(shadow_reason=None, branch=None)
    with pytest.raises(VouchgateError, match="20 have no shadow decision"):
        await calibrate()


@pytest.mark.parametrize("options", [("scores.csv",), ("--by", "topic"), ("--max-spend", "nan")])
async def test_options_that_make_no_sense_are_refused(options):
    assert (await calibrate(*options)).exit_code == 2
