"""Explanations of decisions that a gateway really made."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.support.agent import SUMMARISE
from tests.support.clock import silence
from tests.support.gateway import GUARDED, bearer, eventually
from tests.support.histories import BASH, FAILED, IMAGE, OK, run, step, user
from tests.support.ledger import PRICED, WITH_TEXT
from tests.support.script import HANG, Say, error, score
from vouchgate import prompts
from vouchgate.cli import app
from vouchgate.config.calibration import FORMAT_VERSION
from vouchgate.errors import DataError
from vouchgate.evidence.judges import score_text
from vouchgate.observe.explain.reasons import wording_of
from vouchgate.policy.reasons import Reason

LS = Say(calls=[("bash", {"command": "ls"})])
JUDGED = {"cloud_judge_target": "cloud"}
LOOP = [user("Go"), *(message for n in "123" for message in step(n, OK, command="ls"))]


async def explained(gateway, result, **options):
    return (await gateway.send("GET", f"/v1/decisions/{result.id}", **options)).json


def results(found):
    return {piece["name"]: (piece["result"], piece["supports"]) for piece in found["evidence"]}


def explain(folder, *arguments):
    arguments = ["explain", *arguments, "--data-dir", str(folder)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_every_reason_has_words_of_its_own():
    assert len({wording_of(reason).meaning for reason in [*Reason, "other"]}) == len(Reason) + 1


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_shown_score_is_on_its_own_side_of_the_threshold(value, threshold):
    shown = float(score_text(value, threshold))
    assert value - 0.0011 < shown <= value
    assert (shown >= threshold) == (value >= threshold)


CASES = {
    # reason and variant: (route, backend, request, part of why, part of what would change it)
    "passthrough": ({}, {}, {"model": "direct"}, "no gate", "vgr"),
    "mode_off": ({"mode": "off"}, {}, {}, "is off", "active"),
    "client_compaction": ({}, {}, {"messages": [*run(OK), SUMMARISE]}, "history", "No setting"),
    "unsupported_content": ({}, {}, {"messages": [user([IMAGE])]}, "media", "text request"),
    "context_overflow size": (
        {"local": {"context_window": 10}}, {}, {"messages": "word " * 99}, "no attempt", "window"
    ),
    "context_overflow cut": (
        {}, {"attempt": Say("a", finish="length")}, {}, "cut the reply short", "window"
    ),
    "local_timed_out": (
        {"deadline_seconds": 20.5}, {"attempt": Say(after=silence(21))}, {}, "20.5 s", "deadline_s"
    ),
    "local_unavailable": ({}, {"attempt": error(401)}, {}, "key refused", "doctor"),
    "local_turn_budget": ({"local_turn_budget_seconds": 1e-9}, {}, {}, "1e-09 s", "higher"),
    "tool_call": ({}, {"attempt": LS}, {"tools": [BASH]}, "unverified", "final_calls"),
    "malformed_tool_call": (
        {}, {"attempt": Say(calls=[("nope", {})])}, {"tools": [BASH]}, "unknown", "well-formed"
    ),
    "stuck": ({}, {"attempt": LS}, {"messages": LOOP, "tools": [BASH]}, "same call", "different"),
    "tool_errors": ({}, {}, {"messages": run(FAILED), "tools": [BASH]}, "Failed", "clean last"),
    "tool_errors chat": (
        {}, {"typing": "chat"}, {"messages": run(FAILED, OK), "tools": [BASH]}, "Failed", "no fail"
    ),
    "invalid_output": ({}, {}, {"response_format": {"type": "json_object"}}, "JSON", "Valid JSON"),
    "coding": ({}, {"attempt": "```\nx\n```"}, {}, "no check", "`checker`"),
    "unverified refusal": ({}, {"attempt": Say(refusal="No.")}, {}, "refusal", "complete answer"),
    "unverified unlabelled": ({}, {"typing": error(500)}, {}, "server error", "could label"),
    "unverified no work": ({}, {"typing": "agentic"}, {}, "no tool work", "thresholds.default"),
    "check_failed": (
        {"veto_failed_checks": True},
        {},
        {
            "messages": [
                user("Fix"),
                *step("1", OK, command="pytest"),
                *step("2", OK, command="sed -i s/a/b/ x.py"),
            ],
            "tools": [BASH],
        },
        "did not pass",
        "run its check again",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
async def test_a_reason_is_explained(start, backend, tmp_path, case):
    route, script, request, why, change = CASES[case]
    backend.on(**script)
    gateway = await start(tmp_path, **route)
    found = await explained(gateway, await gateway.chat(**request))
    assert found["reason"] == case.split()[0]
    assert why in " ".join(found["why"])
    assert change in " ".join(found["would_change"])
    assert found["headline"] in explain(tmp_path)


async def test_what_is_offered_does_release_the_kill_switch(start, tmp_path):
    gateway = await start(tmp_path)
    await gateway.kill_switch(True)
    found = await explained(gateway, await gateway.chat())
    assert "The kill switch was engaged, so no local model was tried." in explain(tmp_path)
    assert [call["purpose"] for call in found["calls"]] == ["serve"]
    request, body = found["would_change"][0].split("`")[1::2]
    await gateway.send(*request.split(), json=json.loads(body))
    assert (found["reason"], (await gateway.chat()).reason) == ("kill_switch", "unverified")


async def test_an_open_breaker_names_its_settings(start, backend, tmp_path):
    backend.on(attempt=error(503))
    gateway = await start(tmp_path, breaker_threshold=1)
    _, found = [await explained(gateway, await gateway.chat(task)) for task in "AB"]
    assert (found["reason"], found["evidence"]) == ("breaker_open", [])
    assert "skipped: `breaker_threshold` attempts in a row" in explain(tmp_path)
    assert "`breaker_cooldown_seconds`, one request tries it again" in explain(tmp_path)


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("body", "limits", "shown", "change"),
    [
        ("return n * 2", {}, "+ checker  passed", "would have escalated it"),
        ("return n", {}, "- checker  failed", "pass all of its checks"),
        ("while True: pass", {"timeout_seconds": 0.5}, "- checker  timed out", "checker.timeout_s"),
        ("while True: print('x' * 9999)", {}, "- checker  too much output", "output limit"),
        (None, {}, "- checker  no code", "had to hold code"),
    ],
)
async def test_the_checker_is_evidence(start, backend, tmp_path, body, limits, shown, change):
    backend.on(typing="coding", attempt=f"def double(n):\n    {body}" if body else "Sorry, no.")
    gateway = await start(tmp_path, checker={"language": "python", **limits})
    found = await explained(gateway, await gateway.chat("Write it.\nassert double(3) == 6"))
    assert found["reason"] == ("checked" if "+" in shown else "check_failed")
    assert f"evidence   {shown}\n" in explain(tmp_path)
    assert change in found["would_change"][0]


@pytest.mark.sandbox
async def test_a_checker_with_nothing_to_run_says_what_it_needs(start, backend, tmp_path):
    backend.on(typing="coding")
    gateway = await start(tmp_path, checker={"language": "python"})
    found = await explained(gateway, await gateway.chat("Write a function."))
    assert (found["reason"], found["evidence"]) == ("coding", [])
    assert "needs asserts, doctests or tests in the task" in explain(tmp_path)


async def test_the_threshold_that_is_offered_does_change_the_decision(start, backend, tmp_path):
    backend.on(typing="answer", readout=score(0.6996))
    gateway = await start(tmp_path)
    found = await explained(gateway, await gateway.chat())
    assert found["rule"] == (
        "Serve locally if `readout` is 0.7 or more, or if `answer` is yes, or if `evidence` is yes."
    )
    assert results(found) == {
        "readout": ("0.699 (needs 0.7)", False),
        "answer": ("not asked: the route has no `cloud_judge_target`", None),
        "evidence": ("not asked: the route has no `cloud_judge_target`", None),
    }
    assert "So would `thresholds.answer` at 0.699 or less." in found["would_change"]
    lowered = await start(tmp_path, thresholds={"answer": 0.699})
    served = await explained(lowered, await lowered.chat())
    assert served["would_change"] == [
        "A readout under 0.699 would have escalated it.",
        "So would `thresholds.answer` at 0.7 or more.",
    ]
    assert (await lowered.send("GET", f"/v1/decisions/{found['id']}")).json == found


async def test_silent_and_unasked_verifiers_are_told_apart(start, backend, tmp_path):
    backend.on(typing="chat", readout=error(429), deliberation="yes")
    gateway = await start(tmp_path, **JUDGED)
    found = await explained(gateway, await gateway.chat())
    assert results(found) == {
        "readout": ("no evidence: rate limited", None),
        "deliberation": ("yes", True),
        "evidence": ("not asked: the outcome was settled", None),
        "answer": ("not asked: the outcome was settled", None),
    }
    assert found["would_change"] == [
        "Anything but a yes from `deliberation` would have left it to `evidence` and `answer`."
    ]


async def test_a_deadline_shows_in_the_evidence(start, backend, tmp_path):
    backend.on(readout=Say(after=silence(31)))
    gateway = await start(tmp_path)
    assert results(await explained(gateway, await gateway.chat())) == {
        "readout": ("no evidence: it ran past the deadline", None),
        "deliberation": ("not asked: the deadline had passed", None),
    }


@pytest.mark.parametrize(
    ("verdict", "reason", "shown"),
    [
        ("True", "checked", "passed"),
        ("False", "check_failed", "failed"),
        ("1 / 0", "check_failed", "broken"),
    ],
)
async def test_a_check_is_evidence(start, tmp_path, verdict, reason, shown):
    (tmp_path / "mine.py").write_text(f"def check(task, attempt):\n    return {verdict}\n")
    gateway = await start(tmp_path, custom_checks=[f"{tmp_path / 'mine.py'}:check"])
    found = await explained(gateway, await gateway.chat())
    assert (found["reason"], len(found["would_change"])) == (reason, 1)
    assert results(found)["custom_check"] == (shown, reason == "checked")
    assert results(found)["readout"] == ("not asked: the outcome was settled", None)


async def test_a_calibrated_branch_offers_no_threshold_to_set(start, backend, tmp_path):
    models = {"local_model": "small", "judge_model": "small", "capable_model": "big"}
    branches = {"default": 0.81234, "chat": None}
    calibration = {
        "format_version": FORMAT_VERSION,
        "max_harm": 0.05,
        "confidence": 0.9,
        "provenance": models | {"prompt_version": prompts.VERSION},
        "branches": {
            name: {"threshold": bar, "confidence": 0.95, "rows": 99}
            for name, bar in branches.items()
        },
    }
    (tmp_path / "fit.json").write_text(json.dumps(calibration))
    gateway = await start(tmp_path, calibration=str(tmp_path / "fit.json"))
    backend.on(typing=["agentic", "abstain", "chat"], readout=[score(0.8), score(0.8124)])
    low, high, closed = [await explained(gateway, await gateway.chat(task)) for task in "ABC"]
    assert (list(results(low)), high["reason"]) == (["readout"], "verified")
    assert results(high)["readout"][0].startswith("0.812")
    assert not results(high)["readout"][0].startswith("0.812 ")
    assert "no safe threshold" in closed["rule"]
    for found in (low, high, closed):
        assert found["calibrated"]
        assert "thresholds." not in " ".join(found["would_change"])
    assert all("--max-harm" in found["would_change"][-1] for found in (low, closed))


async def test_a_hold_names_its_escalation(start, backend, tmp_path):
    backend.on(attempt=LS, trajectory=score(0.8))
    gateway = await start(tmp_path, agentic_handoff=True)
    sent = [await gateway.chat(run(*"abcde"[:n]), tools=[BASH]) for n in (2, 3, 4, 5)]
    _, stuck, _, held = [await explained(gateway, result) for result in sent]
    assert (stuck["reason"], results(stuck)["trajectory"][1]) == ("stuck", False)
    assert "trajectory_judge" in stuck["would_change"][0]
    assert (held["reason"], held["held_since"], held["handoff"]) == ("held", stuck["id"], "note")


async def test_a_busy_model_and_a_client_that_left(start, backend, tmp_path):
    backend.on(attempt=HANG)
    gateway = await start(tmp_path, local={"max_concurrent": 1})
    first = asyncio.create_task(gateway.chat())
    await eventually(lambda: backend.asked("attempt"))
    busy = await explained(gateway, await gateway.chat("Another"))
    assert (busy["reason"], "max_queue_seconds" in busy["would_change"][0]) == ("local_busy", True)
    first.cancel()
    await eventually(lambda: len(gateway.finished) == 2)
    left = await explained(gateway, gateway.finished[1].incoming)
    assert (left["reason"], left["would_change"]) == (None, [])
    assert "The client left" in left["why"][0]


async def test_shadow_explains_what_active_mode_would_have_done(start, backend, tmp_path):
    backend.on(readout=score(0.9))
    gateway = await start(tmp_path, mode="shadow")
    found = await explained(gateway, await gateway.chat())
    assert found["headline"] == (
        "Served by the capable model, big: `shadow`."
        " Active mode would have served it locally: `verified`."
    )
    assert results(found)["readout"][1] is True


async def test_a_caller_sees_only_its_own_decisions(start, tmp_path):
    gateway = await start(tmp_path, tables=GUARDED | WITH_TEXT)
    first, second = [
        await gateway.chat(name, bearer(f"{name}-key")) for name in ("first", "second")
    ]

    async def get(path, key):
        return await gateway.send("GET", f"/v1/decisions{path}", headers=bearer(key))

    async def tasks(key):
        return [one["task"] for one in (await get("", key)).json["decisions"]]

    assert (await get(f"/{second.id}", "first-key")).status == 404
    assert (await get("/latest", "first-key")).json["id"] == first.id
    assert (await get(f"/{second.id}", "admin-key")).json["task"] == "second"
    assert (await tasks("first-key"), await tasks("admin-key")) == (["first"], ["second", "first"])


async def test_the_command_keeps_recorded_text_from_the_terminal(start, backend, tmp_path):
    with pytest.raises(DataError, match=r"no ledger at .* --data-dir"):
        explain(tmp_path)
    backend.on(attempt=Say("Paris", prompt_tokens=1000), readout=score(0.9))
    gateway = await start(tmp_path, tables=WITH_TEXT, **PRICED)
    task = "\x1b[2J\x9b[bold]é\n  why        forged"
    found = await explained(gateway, await gateway.chat(task))
    text = explain(tmp_path, f" {found['id'].upper()}\r")
    assert "\\x1b[2J\\x9b[bold]é" in text
    assert text.count("\n  why ") == 1
    assert "spent $0.00; estimated: always-capable $0.0031, net saving $0.0031" in text
    assert explain(tmp_path, "--json").isascii()
    assert json.loads(explain(tmp_path, "--json")) == found
    assert (found["task"], found["prompt_version"]) == (task, prompts.VERSION)
    with pytest.raises(DataError, match="no decision"):
        explain(tmp_path, "' OR 1 --")
