"""Consequential calls, under `guard_steps`."""

from dataclasses import replace

import pytest

from tests.support.agent import NOTE, NOTED, Agent, with_and_without_ids
from tests.support.clock import settled
from tests.support.histories import BASH, OK, run, step, system, user
from tests.support.samples import PATHS, agent_run
from tests.support.script import HANG, Say, error, score

GUARDED = {"guard_steps": True, **NOTED}
CANCEL = {
    "type": "function",
    "function": {"name": "cancel_order", "parameters": {"type": "object"}},
}


def shell(*commands):
    return Say(calls=[("bash", {"command": command}) for command in commands])


PUSH, FORCE = shell("git push origin main"), shell("git push --force origin main")


async def test_reads_and_edits_need_no_second_sample(start, backend):
    agent = Agent(await start(**GUARDED), backend)
    assert await agent.ask(run(OK), shell("cat a.py", "sed -i s/a/b/ a.py")) == "tool_call"
    assert backend.purposes == ["attempt"]


async def test_a_route_without_the_guard_serves_any_call(gateway, backend):
    assert await Agent(gateway, backend).ask(run(OK), PUSH) == "tool_call"


@pytest.mark.parametrize("upstream", PATHS)
@pytest.mark.parametrize("format", PATHS)
async def test_a_confirmed_call_is_served(start, backend, format, upstream, stream):
    backend.on(attempt=PUSH, sample=shell("git  push origin 'main'"))
    gateway = await start(**GUARDED, near={"format": upstream})
    result = await gateway.post(format, agent_run(format, "call_1", stream=stream, temperature=0))
    assert (result.reason, b"origin main" in result.raw or stream) == ("tool_call", True)
    attempt, sample = (backend.last(purpose).body for purpose in ("attempt", "sample"))
    history = "input" if upstream == "openai_responses" else "messages"
    assert (sample[history], sample["temperature"]) == (attempt[history], 0.8)


@pytest.mark.parametrize(
    "sample",
    [FORCE, shell("git status"), "I would rather not.", error(500), HANG],
    ids=["differs", "reads", "talks", "fails", "hangs"],
)
@pytest.mark.slow
async def test_an_unconfirmed_call_never_reaches_the_client(start, backend, stream, sample):
    backend.on(attempt=PUSH, sample=sample)
    gateway = await start(**GUARDED, deadline_seconds=0.3 if sample is HANG else 30)
    result = await gateway.chat(run(OK), tools=[BASH], stream=stream)
    assert (result.tier, b"push" in result.raw) == ("capable", False)
    assert result.reason == "unverified_action" or (sample is HANG and not backend.asked("sample"))


async def test_each_of_two_like_calls_needs_its_own_confirmation(start, backend):
    backend.on(sample=PUSH)
    agent = Agent(await start(**GUARDED), backend)
    assert await agent.ask(run(OK), shell(*["git push origin main"] * 2)) == "unverified_action"


@pytest.mark.parametrize(
    ("order", "reason"), [("W123456", "tool_call"), ("W654321", "unverified_action")]
)
async def test_an_invented_identifier_costs_no_sample(start, backend, order, reason):
    call = Say(calls=[("cancel_order", {"order_id": order})])
    backend.on(sample=call)
    agent = Agent(await start(**GUARDED), backend)
    assert await agent.ask([user("Cancel W123456.")], call, tools=[CANCEL]) == reason
    assert bool(backend.asked("sample")) is (reason == "tool_call")


async def test_a_forced_call_is_guarded_before_it_is_judged(start, backend):
    backend.on(sample=FORCE, readout=score(1))
    agent, forced = (
        Agent(await start(**GUARDED), backend),
        {"type": "function", "function": {"name": "bash"}},
    )
    assert await agent.ask(run(OK), PUSH, tool_choice=forced) == "unverified_action"


async def test_patterns_add_and_exempt(start, backend):
    backend.on(sample="No.")
    patterns = {"guarded_tools": ["make deploy*"], "unguarded_tools": ["git push*"]}
    agent = Agent(await start(**GUARDED, **patterns), backend)
    assert await agent.ask(run(OK), PUSH) == "tool_call"
    assert await agent.ask(run(OK), shell("make deploy-prod")) == "unverified_action"


@with_and_without_ids
async def test_one_step_is_taken_alone_and_two_in_a_row_hand_the_turn_over(start, backend, ids):
    backend.on(sample=FORCE)
    agent, history, reasons = Agent(await start(**GUARDED), backend, ids), [user("Ship it.")], []
    for number, attempt in enumerate(
        [PUSH, shell("ls"), PUSH, shell("ls -a"), PUSH, PUSH, shell("ls")]
    ):
        reasons.append(await agent.ask(history, attempt))
        if number == 2:  # a resend is the same step
            assert await agent.ask(history, attempt) == "unverified_action"
        history += step(number, f"fine {number}")
    taken = "unverified_action"
    assert reasons == [taken, "tool_call", taken, "tool_call", taken, taken, "held"]
    assert [NOTE in call.text for call in backend.asked("serve")] == [False] * 4 + [True] * 2


@with_and_without_ids
async def test_the_first_two_steps_count_as_in_a_row(start, backend, ids):
    backend.on(sample=FORCE)
    agent = Agent(await start(**GUARDED), backend, ids)
    reasons = [await agent.ask(run(*[OK] * steps), PUSH) for steps in range(3)]
    assert reasons == ["unverified_action", "unverified_action", "held"]


@pytest.mark.parametrize(
    ("again", "reason"), [("git push", "tool_call"), ("git pull", "unverified_action")]
)
async def test_a_call_written_as_text_is_guarded_too(start, backend, again, reason):
    call = "<execute_command>\n<command>{}</command>\n</execute_command>".format
    backend.on(attempt=call("git push"), sample=call(again))
    taught = system(f"Act through tools, one to a message, written as XML:\n{call('ls')}")
    assert (await (await start(**GUARDED)).chat([taught, user("Ship it.")])).reason == reason


async def test_a_model_that_thinks_keeps_its_temperature(start, backend):
    backend.on(attempt=PUSH, sample=PUSH)
    format = "anthropic_messages"
    gateway = await start(**GUARDED, near={"format": format})
    result = await gateway.post(format, agent_run(format, "call_1", thinking={"type": "adaptive"}))
    assert (result.reason, len(backend.asked("sample"))) == ("tool_call", 1)


@pytest.mark.parametrize(
    ("tool", "first", "second", "reason"),
    [
        ("get_order", "W1111", "W2222", "tool_call"),
        ("cancel_order", "W1111", "W1111", "tool_call"),
        ("cancel_order", "W1111", "W2222", "unverified_action"),
        ("cancel_order", "W9999", "W9999", "unverified_action"),
    ],
)
async def test_an_mcp_call_counts_as_the_tool_it_names(start, backend, tool, first, second, reason):
    call = (
        "<use_mcp_tool>\n<server_name>shop</server_name>\n<tool_name>{}</tool_name>\n"
        '<arguments>{{"order_id":{}"{}"}}</arguments>\n</use_mcp_tool>'
    ).format
    backend.on(attempt=call(tool, "", first), sample=call(tool, " ", second))
    taught = system(f"Act through tools, one to a message, written as XML:\n{call('x', '', 'y')}")
    result = await (await start(**GUARDED)).chat([taught, user("Cancel W1111 or W2222.")])
    assert result.reason == reason


async def test_a_hedge_with_a_note_does_not_stand_in_for_one_step(start, backend):
    hedged = settled(lambda: backend.asked("serve"))
    backend.on(attempt=replace(PUSH, after=hedged), sample=FORCE, serve=[HANG, "capable answer"])
    gateway = await start(**GUARDED, hedge_after_seconds=0.001)
    assert (await gateway.chat(run(OK), tools=[BASH])).reason == "unverified_action"
    assert [NOTE in call.text for call in backend.asked("serve")] == [True, False]
