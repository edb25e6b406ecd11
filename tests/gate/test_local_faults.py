"""Whatever goes wrong locally, the capable tier answers."""

import asyncio
import socket

import pytest

from tests.support.clock import lapse, silence, skip
from tests.support.gateway import eventually
from tests.support.histories import IMAGE, assistant, system, user
from tests.support.script import HANG, Say, error, score

LONG = "A long prompt of many words. " * 1000


@pytest.mark.parametrize(
    "attempt",
    [
        error(400),
        error(401),
        error(429),
        error(500),
        Say(body=b""),
        Say(body=b"<html>"),
        Say(body={"choices": []}),
        Say(body={"error": {"message": "inside a 200"}}),
        Say(status=307, body=b"", headers={"location": "/elsewhere"}),
    ],
)
async def test_a_failed_attempt_escalates_and_is_logged(gateway, backend, stream, attempt, caplog):
    backend.on(attempt=attempt, readout=score(1))
    result = await gateway.chat(stream=stream)
    assert (result.reason, result.text) == ("local_unavailable", "capable answer")
    assert "targets.local: the attempt failed" in caplog.text


async def test_fault_4_an_empty_reply_escalates(gateway, backend, stream):
    backend.on(attempt=Say(""), readout=score(1))
    result = await gateway.chat(stream=stream)
    assert (result.reason, result.branch, result.tier) == ("unverified", "unknown", "capable")


@pytest.mark.parametrize("then", ["end", "drop"])
@pytest.mark.parametrize("frames", [0, 2, -1])
async def test_fault_12_a_cut_attempt_escalates(gateway, backend, frames, then):
    backend.on(attempt=Say("local answer", frames=frames, then=then), readout=score(1))
    result = await gateway.chat(stream=True)
    assert (result.reason, result.text) == ("local_unavailable", "capable answer")


async def test_a_server_that_is_down_escalates(start):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        gateway = await start(near={"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"})
        assert (await gateway.chat()).reason == "local_unavailable"


@pytest.mark.parametrize(("status", "tries"), [(502, 3), (503, 3), (504, 3), (500, 1), (429, 1)])
@pytest.mark.slow
async def test_local_calls_retry_only_outages(start, backend, status, tries):
    gateway = await start(near={"max_retries": 2})
    backend.on(attempt=error(status))
    await gateway.chat()
    assert len(backend.asked("attempt")) == tries


@pytest.mark.parametrize("limit", [{"deadline_seconds": 20}, {"near": {"timeout_ms": 20_000}}])
async def test_a_slow_attempt_times_out_and_the_capable_call_does_not(start, backend, limit):
    gateway = await start(**limit)
    backend.on(attempt=Say(after=silence(21)), serve=Say("capable answer", after=lapse(40)))
    result = await gateway.chat()
    assert (result.reason, result.text) == ("local_timed_out", "capable answer")
    await eventually(lambda: backend.last("attempt").cancelled)


async def test_a_late_verifier_gives_no_evidence_and_is_the_last(gateway, backend):
    backend.on(readout=Say(after=silence(31)), deliberation="yes")
    assert (await gateway.chat()).reason == "unverified"
    assert "deliberation" not in backend.purposes


async def test_the_deadline_can_be_lifted(start, backend):
    gateway = await start(deadline_seconds=20, bounded_efficient=False)
    backend.on(attempt=Say("slow", after=lapse(60)), readout=score(1))
    assert (await gateway.chat()).reason == "verified"


@pytest.mark.parametrize(
    ("history", "fields"),
    [
        ([user([IMAGE]), assistant("A cat."), user("Sure?")], {}),
        ([user([{"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}])], {}),
        ([user([{"type": "file", "file": {"file_id": "file-1"}}])], {}),
        ([user([{"type": "video_url", "video_url": {"url": "data:,"}}])], {}),
        ("Hi", {"n": 2}),
    ],
)
async def test_unsupported_content_makes_no_local_call(gateway, backend, history, fields):
    assert (await gateway.chat(history, **fields)).reason == "unsupported_content"
    assert backend.purposes == ["serve"]


async def test_a_prompt_that_cannot_fit_makes_no_local_call(start, backend):
    gateway = await start(local={"context_window": 4096})
    assert (await gateway.chat(LONG)).reason == "context_overflow"
    assert backend.purposes == ["serve"]


async def test_the_window_is_discovered_once(start, backend):
    backend.pages["/props"] = {"default_generation_settings": {"n_ctx": 2048}}
    gateway = await start(near={"context_discovery": "llama_cpp"})
    for _ in range(2):
        assert (await gateway.chat(LONG)).reason == "context_overflow"
    assert backend.purposes == ["probe", "serve", "serve"]


async def test_a_window_that_cannot_be_discovered_is_unknown(start, backend):
    gateway = await start(near={"context_discovery": "llama_cpp"})
    backend.on(readout=score(1))
    assert (await gateway.chat(LONG)).reason == "verified"


async def test_fault_2_a_servers_overflow_is_named(gateway, backend, stream):
    backend.on(attempt=error(400, "too much", type="exceed_context_size_error"))
    assert (await gateway.chat(stream=stream)).reason == "context_overflow"


async def test_fault_3_an_answer_to_a_cut_prompt_is_not_served(gateway, backend, stream):
    backend.on(attempt=Say("local answer", prompt_tokens=1024), readout=score(1))
    assert (await gateway.chat(LONG, stream=stream)).reason == "context_overflow"


async def test_fault_3_can_be_switched_off(start, backend):
    gateway = await start(local={"detect_truncation": False})
    backend.on(attempt=Say("local answer", prompt_tokens=1024), readout=score(1))
    assert (await gateway.chat(LONG)).reason == "verified"


async def test_fault_3_voids_a_verifier_call(gateway, backend):
    cut = Say("yes", top={"yes": 1}, prompt_tokens=500)
    backend.on(attempt=LONG, readout=cut, deliberation=cut)
    result = await gateway.chat([system(LONG), user(LONG)])
    assert (result.reason, result.score) == ("unverified", None)


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
async def test_fault_5_the_limit_is_clamped_for_the_attempt_only(start, backend, field):
    gateway = await start(local={"context_window": 20_000})
    backend.on(attempt=Say("cut", finish="length"), readout=score(1))
    result = await gateway.chat(LONG, **{field: 64_000})
    attempt = backend.last("attempt").body
    assert 8_000 < attempt[field] == attempt["max_tokens"] < 20_000 - len(LONG) // 4
    assert (result.reason, backend.last("serve").body[field]) == ("context_overflow", 64_000)


async def test_a_reply_that_ran_out_of_window_escalates(gateway, backend):
    backend.on(attempt=Say("cut", finish="length"), readout=score(1))
    assert (await gateway.chat()).reason == "context_overflow"


async def test_the_breaker_opens_and_one_trial_closes_it(start, backend):
    gateway = await start(breaker_threshold=2, breaker_cooldown_seconds=100, task_typing=False)
    backend.on(attempt=[error(503), error(500), error(503), error(502)])
    reasons = [(await gateway.chat()).reason for _ in range(5)]
    assert reasons == ["local_unavailable"] * 4 + ["breaker_open"]
    await skip(100)

    backend.reset()
    backend.on(attempt=HANG)
    trial = asyncio.create_task(gateway.chat("Trial"))
    await eventually(lambda: backend.asked("attempt"))
    assert (await gateway.chat()).reason == "breaker_open"
    trial.cancel()
    await eventually(lambda: backend.last("attempt").cancelled)

    backend.on(attempt="back", readout=score(1))
    assert [(await gateway.chat()).reason for _ in range(2)] == ["verified"] * 2


@pytest.mark.parametrize("stage", ["attempt", "typing", "readout", "deliberation", "serve"])
async def test_fault_19_a_client_that_leaves_cancels_its_calls(gateway, backend, stream, stage):
    backend.on(**{stage: HANG})
    request = asyncio.create_task(gateway.chat(stream=stream))
    await eventually(lambda: backend.asked(stage))
    request.cancel()
    await eventually(lambda: backend.last(stage).cancelled)
    await gateway.send("GET", "/health")
    assert len(backend.asked("serve")) == (stage == "serve")


async def test_fault_19_in_the_middle_of_a_relayed_stream(gateway, backend):
    backend.on(serve=Say("capable answer", frames=2, then="hang"))
    body = {"model": "direct", "stream": True, "messages": [user("Hi")]}
    async with gateway.session.post(f"{gateway.url}/v1/chat/completions", json=body) as response:
        assert await response.content.readany()
    await eventually(lambda: backend.last("serve").cancelled)


@pytest.mark.parametrize(
    ("finish", "limit", "reason"),
    [
        ("length", 5, "verified"),
        ("length", 32_000, "context_overflow"),
        ("model_length", 5, "context_overflow"),
        ("model_context_window_exceeded", 5, "context_overflow"),
    ],
)
async def test_a_cut_is_the_clients_only_where_its_limit_can_have_made_it(
    gateway, backend, stream, finish, limit, reason
):
    backend.on(attempt=Say("The three causes are", finish=finish), readout=score(1))
    assert (await gateway.chat(max_tokens=limit, stream=stream)).reason == reason
