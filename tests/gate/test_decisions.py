"""The policy as it runs behind the HTTP endpoint: which calls are made, and who serves."""

import asyncio
import random

import pytest

from tests.support.clock import silence
from tests.support.gateway import eventually
from tests.support.histories import BASH, FAILED, OK, assistant, run, step, user
from tests.support.script import HANG, Say, error, score

CHECKS = ("readout", "deliberation", "evidence", "answer")


def checks(backend):
    return [purpose for purpose in backend.purposes if purpose in CHECKS]


async def test_a_verified_attempt_is_served_with_its_evidence(gateway, backend, stream):
    backend.on(typing="answer", readout=score(0.9))
    result = await gateway.chat(stream=stream)
    assert (result.text, result.tier, result.reason) == ("local answer", "local", "verified")
    assert (result.branch, result.score) == ("answer", "0.9")
    assert result.headers["x-model-router-selected-model"] == "small"
    assert result.id == gateway.decisions[0].id
    assert sorted(backend.purposes) == ["attempt", "readout", "typing"]


async def test_a_rejected_attempt_gives_way_to_the_capable_model(gateway, backend, stream):
    result = await gateway.chat(stream=stream)
    assert (result.text, result.tier, result.reason) == ("capable answer", "capable", "unverified")
    assert result.headers["x-model-router-selected-model"] == "big"
    assert "local answer" not in backend.last("serve").text


@pytest.mark.parametrize(
    ("label", "history", "threshold"),
    [("answer", "Q?", 0.7), ("abstain", "Q?", 0.7), ("chat", "Hi", 0.3), ("agentic", run(OK), 0.2)],
)
async def test_thresholds_from_real_logprobs(gateway, backend, label, history, threshold):
    backend.on(typing=label, readout=[score(threshold), score(threshold - 1e-6)])
    assert (await gateway.chat(history)).reason == "verified"
    assert (await gateway.chat(history)).reason == "unverified"


@pytest.mark.parametrize(
    ("label", "history", "says", "reason", "asked"),
    [
        ("answer", "Q?", {}, "unverified", ["readout", "answer", "evidence"]),
        ("answer", "Q?", {"answer": "yes"}, "verified", ["readout", "answer"]),
        ("answer", "Q?", {"evidence": "yes"}, "verified", ["readout", "answer", "evidence"]),
        ("abstain", "Q?", {"deliberation": "So:\nYes."}, "verified", list(CHECKS[:2])),
        ("chat", "Hi", {"answer": "yes"}, "unverified", list(CHECKS[:3])),
        ("chat", "Hi", {"evidence": "yes"}, "unverified", list(CHECKS)),
        ("chat", "Hi", {"evidence": "yes", "answer": "yes"}, "verified", list(CHECKS)),
        ("chat", run(FAILED, OK), {"readout": score(1)}, "tool_errors", []),
        ("coding", run(FAILED, OK), {"readout": score(0.2)}, "verified", ["readout"]),
        ("agentic", run(OK, FAILED), {"readout": score(1)}, "tool_errors", []),
        ("agentic", [user("Go"), *step("a", FAILED, OK)], {}, "tool_errors", []),
        ("agentic", run(FAILED, *[OK] * 99), {}, "unverified", list(CHECKS[:2])),
        ("agentic", run(FAILED, *[OK] * 100), {}, "tool_errors", []),
        ("agentic", "Deploy it", {"readout": score(0.5)}, "unverified", list(CHECKS[:2])),
        ("agentic", [*run(FAILED), assistant("Hm"), user("Done?")], {}, "tool_errors", []),
        ("coding", "Write it", {"readout": score(1)}, "coding", []),
    ],
)
async def test_calls_stop_once_settled(start, backend, label, history, says, reason, asked):
    gateway = await start(cloud_judge_target="cloud")
    backend.on(typing=label, **says)
    assert (await gateway.chat(history)).reason == reason
    assert checks(backend) == asked
    for call in backend.calls:
        in_cloud = call.purpose in ("evidence", "answer", "serve")
        assert call.body["model"] == ("big" if in_cloud else "small")


@pytest.mark.parametrize(
    ("cloud_judge", "says", "reason", "asked"),
    [
        ("cloud", {"readout": score(0.2), "evidence": "yes"}, "verified", ["readout", "evidence"]),
        ("cloud", {"readout": score(0.2)}, "unverified", ["readout", "evidence"]),
        ("cloud", {"deliberation": "yes", "evidence": "yes"}, "verified", list(CHECKS[:3])),
        ("cloud", {"evidence": "yes"}, "unverified", list(CHECKS[:2])),
        (None, {"readout": score(1)}, "unverified", []),
    ],
)
async def test_long_recovery(start, backend, cloud_judge, says, reason, asked):
    gateway = await start(cloud_judge_target=cloud_judge, confirmed_recovery_min_clean_tail=5)
    backend.on(**says)
    assert (await gateway.chat(run(FAILED, *[OK] * 100))).reason == reason
    assert checks(backend) == asked


async def test_a_route_sets_its_own_thresholds_and_mass(start, backend):
    gateway = await start(thresholds={"default": 0.4}, min_readout_mass=0.5)
    backend.on(readout=[score(0.4), Say("The", top={"The": 0.9, "yes": 0.01})])
    assert (await gateway.chat()).reason == "verified"
    stray = await gateway.chat()
    assert (stray.reason, stray.score) == ("unverified", None)


@pytest.mark.parametrize("typing", [error(500), None, Say(body=b"garbage")])
async def test_a_failed_label_is_the_unknown_branch(gateway, backend, typing):
    late = Say(after=silence(31, once=lambda: backend.asked("attempt")))
    backend.on(typing=typing or late, readout=score(1))
    result = await gateway.chat()
    assert (result.reason, result.branch, checks(backend)) == ("unverified", "unknown", [])


async def test_typing_can_be_switched_off(start, backend):
    gateway = await start(task_typing=False)
    assert (await gateway.chat()).branch == "default"
    assert "typing" not in backend.purposes


async def test_a_coding_label_cancels_the_attempt_and_spares_the_breaker(start, backend):
    gateway = await start(breaker_threshold=1)
    for _ in range(2):
        backend.reset()
        attempting = asyncio.Event()
        backend.on(typing=Say("coding", after=attempting))
        backend.on(attempt=lambda call, event=attempting: event.set() or HANG)
        assert (await gateway.chat("Write a parser.")).reason == "coding"
        await eventually(lambda: backend.last("attempt").cancelled)


async def test_a_tool_call_is_served_with_no_other_call(gateway, backend, stream):
    backend.on(attempt=Say(calls=[("bash", {"command": "ls"})]), typing="coding")
    result = await gateway.chat("Fix it.", tools=[BASH], stream=stream)
    assert (result.tier, result.reason, backend.purposes) == ("local", "tool_call", ["attempt"])


async def test_a_forced_call_is_judged_as_an_answer(gateway, backend):
    backend.on(attempt=Say(calls=[("bash", {"command": "echo forced"})]))
    choice = {"type": "function", "function": {"name": "bash"}}
    assert (await gateway.chat(tools=[BASH], tool_choice=choice)).reason == "unverified"
    assert "echo forced" in backend.last("readout").text


@pytest.mark.parametrize(
    ("attempt", "choice"),
    [
        (Say(refusal="I cannot."), "auto"),
        (Say("Part", finish="content_filter"), "auto"),
        (Say("Text", finish="abort"), "auto"),
        (Say("Text", finish=None), "auto"),
        (Say(" \n"), "auto"),
        (Say(reasoning="Only thoughts"), "auto"),
        (Say("Text"), "required"),
        (Say(calls=[("bash", {"command": "ls"})]), "none"),
        (Say(calls=[("bash", {"command": "ls"})]), {"type": "function", "function": {"name": "x"}}),
    ],
)
async def test_an_unusable_attempt_is_never_judged(gateway, backend, stream, attempt, choice):
    backend.on(attempt=attempt, readout=score(1))
    tools = [BASH, {"type": "function", "function": {"name": "x"}}]
    result = await gateway.chat(tools=tools, tool_choice=choice, stream=stream)
    assert (result.reason, backend.purposes) == ("unverified", ["attempt", "serve"])


async def test_an_attempt_cut_by_the_clients_limit_is_judged_as_cut(gateway, backend):
    backend.on(attempt=Say("The capital is", finish="length"), readout=score(0.9))
    assert (await gateway.chat(max_tokens=3)).reason == "verified"
    assert "cut off" in backend.last("readout").text


async def test_no_client_field_chooses_a_branch_or_a_score(gateway):
    claims = {
        "x-vouchgate-branch": "chat",
        "x-vouchgate-score": "1",
        "x-vouchgate-reason": "verified",
    }
    result = await gateway.chat(headers=claims, metadata=claims, branch="chat", score=1)
    assert (result.reason, result.branch, result.score) == ("unverified", "default", "0.01")


async def test_no_byte_of_a_rejected_attempt_reaches_the_client(start, backend):
    gateway = await start(
        cloud_judge_target="cloud",
        breaker_threshold=1000,
        tables={"server": {"keepalive_seconds": 0.002}},
    )
    dice = random.Random(2)
    outcomes = set()
    for number in range(250):
        mark = f"Z{number}Z"
        backend.reset()
        verdicts = ["yes", "no", f"{mark}?", error(500, mark), Say("yes", finish="length")]
        attempts = [
            Say(mark, reasoning=mark, headers={"x-echo": mark}),
            Say(mark, frames=2, then="drop"),
            Say(f"```{mark}"),
            Say(refusal=mark),
            Say(mark, calls=[("bash", {"command": mark})], finish="abort"),
            error(500, mark),
        ]
        backend.on(
            attempt=dice.choices(attempts, [6, 1, 1, 1, 1, 1])[0],
            typing=dice.choice(["answer", "chat", "coding", "agentic", mark, error(500, mark)]),
            readout=dice.choice([score(dice.random()), mark, error(503, mark)]),
            serve=dice.choice(["fine", error(500), Say("fine", frames=1, then="drop")]),
            **{purpose: dice.choice(verdicts) for purpose in CHECKS[1:]},
        )
        history = run(*dice.choices([OK, OK, FAILED], k=dice.randrange(3)), task=f"Task {number}")
        result = await gateway.chat(history, stream=dice.random() < 0.5)
        decision = gateway.decisions[-1]
        outcomes.add(decision.reason)
        leaked = mark.encode() in result.raw or mark in str(result.headers)
        assert leaked == (decision.tier == "local"), decision
    assert outcomes >= {"verified", "unverified", "coding", "tool_errors", "local_unavailable"}
