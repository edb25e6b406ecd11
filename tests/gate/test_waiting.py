"""Skipping an attempt, stopping one, streaming one at once, and hedging."""

import asyncio

import pytest

from tests.support.agent import NOTE, NOTED
from tests.support.gateway import eventually
from tests.support.histories import BASH, OK, run
from tests.support.learning import Traffic
from tests.support.loss import idle, loss_of
from tests.support.samples import PATHS, question
from tests.support.script import HANG, Say, error, score

LOOP = "Let me check that again. " * 100
LEAK = (
    '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>' + " And so on." * 60
)
HEDGED = {"hedge_after_seconds": 0.01, "local": {"price": {"input": 1, "output": 1}}}
HEDGED["cloud"] = HEDGED["local"]


@pytest.fixture
def draws(monkeypatch):
    """Set what every later draw gives. Under 0.1 takes no shortcut."""
    return lambda value: monkeypatch.setattr("vouchgate.learning.keeper._draw", lambda: value)


@pytest.mark.parametrize(
    ("say", "reason"),
    [
        (Say(LOOP), "unverified"),
        (Say(reasoning=LOOP), "unverified"),
        (Say(LEAK), "malformed_tool_call"),
    ],
    ids=["text", "reasoning", "leak"],
)
async def test_a_stream_that_goes_wrong_is_stopped(start, backend, say, reason):
    gateway = await start(evidence=["readout", "signs"])
    backend.on(attempt=Say(say.text, reasoning=say.reasoning, frames=-3, then="hang"))
    result = await gateway.chat(tools=[BASH], stream=True)
    assert (result.reason, result.text) == (reason, "capable answer")
    await eventually(lambda: backend.last("attempt").cancelled)


async def test_after_a_loop_whole_replies_are_watched_too(start, backend):
    backend.on(attempt=[LOOP, Say(LOOP, frames=-3, then="hang"), "Paris"], readout=score(1))
    gateway = await start(evidence=["readout", "signs"])
    results = [await gateway.chat() for _ in range(3)]
    assert [one.reason for one in results] == ["unverified", "unverified", "verified"]
    assert (results[2].json["object"], results[2].text) == ("chat.completion", "Paris")


async def test_a_route_that_does_not_list_signs_leaves_a_loop_to_its_judge(gateway, backend):
    backend.on(attempt=LOOP, readout=score(1))
    assert (await gateway.chat(stream=True)).reason == "verified"


@pytest.mark.slow
async def test_a_hard_kind_is_skipped_but_for_trials_and_then_resumes(start, backend, draws):
    draws(0)
    traffic, gateway = Traffic(backend, "readout"), await start(max_loss=0.5)

    async def ask(is_good):
        await traffic.ask(gateway, is_good=True)
        return await traffic.ask(gateway, is_good=is_good, kind="Translate into Old Norse")

    for _ in range(45):
        await ask(is_good=False)
    draws(0.2)
    backend.calls.clear()
    assert await ask(is_good=False) == "predicted_hard"
    assert len(backend.asked("attempt")) == 1
    draws(0)
    for _ in range(6):
        await ask(is_good=True)
    draws(0.2)
    assert await ask(is_good=True) == "verified"


@pytest.fixture
async def earned(start, backend, draws, tmp_path):
    """A gateway that has seen only good answers, and now audits each."""
    draws(0)
    backend.on(attempt="42", serve="42", audit="42", readout=score(0.9))
    one_slot = {"max_concurrent": 1, "max_queue_seconds": 0}
    gateway = await start(
        tmp_path, max_loss=0.5, stream_early=True, hedge_after_seconds=600, local=one_slot
    )
    for format in [*PATHS] * 8:
        assert (await gateway.post(format, question(format) | {"stream": True})).reason != "trusted"
        await idle(gateway)
    draws(0.2)
    backend.calls.clear()
    return gateway


async def first_line(gateway, **fields):
    body = question("openai_chat") | {"stream": True} | fields
    response = await gateway.session.post(f"{gateway.url}/v1/chat/completions", json=body)
    return response, await response.content.readline()


async def test_an_easy_stream_is_trusted_charged_and_audited(earned, backend):
    before = await loss_of(earned)
    for format in PATHS:
        result = await earned.post(format, question(format) | {"stream": True})
        await idle(earned)
        assert (result.tier, result.reason, b"42" in result.raw) == ("local", "trusted", True)
    assert backend.purposes == ["attempt", "audit"] * 3
    backend.on(attempt="41")
    result = await earned.post("openai_chat", question("openai_chat") | {"stream": True})
    await idle(earned)
    assert all(event["choices"] for event in result.events)  # it asked for no usage
    after = await loss_of(earned)
    changes = [after[name] - before[name] for name in ("answers", "served", "audited", "bad")]
    assert changes == [4, 4, 4, 1]
    shown = (await earned.send("GET", "/v1/decisions/latest")).json
    assert (shown["reason"], shown["audit"], shown["outcome"]) == ("trusted", "bad", "served")


async def test_a_trusted_stream_does_not_wait_and_stops_with_its_client(earned, backend):
    backend.on(attempt=Say("It is forty-two, I reckon.", frames=2, then="hang"), audit="yes")
    backend.on(grade="yes")
    response, line = await first_line(earned)
    assert (response.headers["x-vouchgate-reason"], b"It is" in line) == ("trusted", True)
    response.close()
    await eventually(lambda: backend.last("attempt").cancelled and len(earned.finished) == 25)
    assert (earned.finished[-1].audit, (await loss_of(earned))["open"]) == ("good", 0)


async def test_only_what_needs_no_check_is_trusted_and_only_once_it_has_begun(earned, backend):
    async def reason(**fields):
        result = await earned.post(
            "openai_chat", question("openai_chat") | {"stream": True} | fields
        )
        await idle(earned)
        return result.reason

    assert await reason(stream=False) == "verified"
    assert await reason(tools=[BASH]) == "verified"
    assert await reason(response_format={"type": "json_object"}) == "invalid_output"
    backend.on(attempt=error(500))
    assert await reason() == "local_unavailable"
    backend.on(attempt="")
    assert await reason() == "unverified"
    assert (await loss_of(earned))["bad"] == 0
    backend.on(attempt=Say("It is forty-two, I reckon.", frames=2, then="drop"))
    assert await reason() == "trusted"
    assert (earned.finished[-1].outcome, (await loss_of(earned))["lost"]) == ("failed", 1)


async def test_a_hedge_that_wins_cancels_the_attempt_and_holds_the_turn(start, backend, stream):
    backend.on(attempt=HANG)
    gateway = await start(**HEDGED, **NOTED)
    result = await gateway.chat(run(OK), tools=[BASH], stream=stream)
    assert (result.reason, result.text) == ("hedged", "capable answer")
    await eventually(lambda: backend.last("attempt").cancelled and gateway.finished)
    assert all(call.cost_usd > 0 for call in gateway.finished[0].calls)
    assert (await gateway.chat(run(OK, OK), tools=[BASH])).reason == "held"
    first, second = (call.body["messages"] for call in backend.asked("serve"))
    assert (NOTE in str(first), second[: len(first)]) == (True, first)


@pytest.mark.parametrize("hedge", [HANG, error(500)], ids=["slow", "failed"])
async def test_a_hedge_that_loses_is_cancelled_and_priced(start, backend, stream, hedge, tmp_path):
    hedging = asyncio.Event()
    backend.on(attempt=Say("local answer", after=hedging), readout=score(0.9))
    backend.on(serve=lambda call: hedging.set() or hedge)
    gateway = await start(tmp_path, **HEDGED, **NOTED)
    result = await gateway.chat(run(OK), tools=[BASH], stream=stream)
    assert (result.reason, result.text) == ("verified", "local answer")
    await eventually(lambda: gateway.finished)
    shown = (await gateway.send("GET", "/v1/decisions/latest")).json
    (lost,) = (call for call in shown["calls"] if call["purpose"] == "serve")
    assert (shown["outcome"], shown["handoff"], lost["cost_usd"] > 0) == (
        "served",
        None,
        hedge is HANG,
    )
    assert (await gateway.chat(run(OK, OK), tools=[BASH])).reason == "verified"


async def test_a_rejected_attempt_uses_the_hedge_that_is_under_way(start, backend, stream):
    hedging, judged = asyncio.Event(), asyncio.Event()
    backend.on(attempt=Say("", after=hedging))
    backend.on(serve=lambda call: hedging.set() or Say("capable answer", after=judged))
    gateway = await start(**HEDGED)
    gateway.gate.aftermath.on_decided.append(lambda trace: judged.set())
    result = await gateway.chat(stream=stream)
    assert (result.reason, result.text, len(backend.asked("serve"))) == (
        "unverified",
        "capable answer",
        1,
    )


async def test_a_client_that_leaves_cancels_both_calls(start, backend):
    backend.on(attempt=HANG, serve=HANG)
    gateway = await start(**HEDGED)
    asking = asyncio.create_task(gateway.chat())
    await eventually(lambda: backend.asked("serve") and backend.asked("attempt"))
    asking.cancel()
    await eventually(lambda: backend.last("serve").cancelled and backend.last("attempt").cancelled)


async def test_a_hedge_that_failed_is_called_afresh_for_a_rejected_attempt(start, backend):
    failed = asyncio.Event()
    backend.on(attempt=Say("", after=failed), serve=[error(500), "capable answer"])
    gateway = await start(**HEDGED)
    asking = asyncio.create_task(gateway.chat())
    await eventually(lambda: backend.asked("serve"))
    await gateway.send("GET", "/v1/stats")  # the error has arrived by the time this returns
    failed.set()
    assert (await asking).text == "capable answer"


async def test_a_request_with_a_hosted_tool_is_not_hedged(start, backend):
    backend.on(attempt=Say("local answer", delay=0.1), readout=score(0.9))
    gateway = await start(**HEDGED, far={"format": "openai_responses"})
    tools = [{"type": "web_search"}, {"type": "function", "name": "bash", "parameters": {}}]
    result = await gateway.post("openai_responses", question("openai_responses") | {"tools": tools})
    assert (result.reason, backend.asked("serve")) == ("verified", [])


async def test_a_trusted_stream_keeps_its_slot(earned, backend):
    backend.on(attempt=Say("It is forty-two, I reckon.", frames=2, then="hang"))
    responses = [(await first_line(earned))[0] for _ in range(2)]
    assert [one.headers["x-vouchgate-reason"] for one in responses] == ["trusted", "local_busy"]
    for response in responses:
        response.close()


async def test_thinking_in_the_text_is_not_translated_as_the_answer(earned, backend):
    backend.on(attempt="<think>Let me see.</think>42")
    for format in PATHS:
        result = await earned.post(format, question(format) | {"stream": True})
        await idle(earned)
        is_native = format == "openai_chat"
        assert (result.tier, result.reason == "trusted") == ("local", is_native)
        assert (b"Let m" in result.raw) == is_native


@pytest.mark.parametrize(
    ("format", "say"), [("anthropic_messages", Say(reasoning="Hm.")), ("openai_chat", Say("\n\n"))]
)
async def test_a_stream_with_nothing_to_show_is_not_trusted(earned, backend, format, say):
    backend.on(attempt=say)
    assert (await earned.post(format, question(format) | {"stream": True})).tier == "capable"


async def test_a_stream_that_may_be_opening_a_tag_is_not_translated_at_once(earned, backend):
    thought = "<|begin_of_thought|>Let me<|end_of_thought|>"
    backend.on(attempt=[Say(f"{thought}42", frames=2, then="hang"), f"{thought}42"])
    format = "anthropic_messages"
    result = await earned.post(format, question(format) | {"stream": True})
    assert (result.reason, b"Let m" in result.raw) == ("verified", False)


async def test_a_server_that_writes_only_the_closing_tag_is_remembered(earned, backend):
    format, thinks = "anthropic_messages", "Let me see.\n</think>\n42"
    backend.on(attempt=[thinks, Say(thinks, frames=2, then="hang"), thinks])
    for stream in (False, True):
        result = await earned.post(format, question(format) | {"stream": stream})
        await idle(earned)
        assert (result.reason, b"Let m" in result.raw) == ("verified", False)


async def test_an_attempt_of_blank_lines_escalates(start, backend, stream):
    backend.on(attempt="\n" * 900)
    gateway = await start(evidence=["readout", "signs"])
    assert (await gateway.chat(stream=stream)).reason == "unverified"
