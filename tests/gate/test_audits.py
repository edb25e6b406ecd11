"""The capable model's audits of served answers."""

import asyncio
import time

import pytest

import vouchgate
from tests.support.agent import NEXT_STEP
from tests.support.clock import settle, skip
from tests.support.gateway import ENVIRON, bearer, config_text, eventually, running_gateway
from tests.support.histories import BASH, OK, assistant, run, system, user
from tests.support.ledger import PRICED, rows_of
from tests.support.loss import LEARNT_AFTER, QUICK, agreeing, idle, learn, loss_of
from tests.support.samples import CHAT, MESSAGES, RESPONSES, question
from tests.support.script import HANG, Say, error
from vouchgate.config import parse_config
from vouchgate.learning.keeper import LEASE_SECONDS

pytestmark = pytest.mark.usefixtures("always_audits")

FORWARDING = {"forward_auth": True, "api_key_env": None}


@pytest.fixture
def learnt(start, backend):
    async def learnt(*folder, headers=None, **options):
        gateway = await start(*folder, **QUICK | options)
        await learn(gateway, headers=headers)
        backend.calls.clear()
        return gateway

    agreeing(backend)
    return learnt


async def tally(gateway):
    await idle(gateway)
    loss = await loss_of(gateway)
    return loss["audited"], loss["bad"], loss["lost"]


GOOD, BAD, LOST = (1, 0, 0), (1, 1, 0), (1, 1, 1)


@pytest.mark.parametrize(
    ("attempt", "script", "result", "grades"),
    [
        ("Paris", {}, GOOD, 0),
        ("42", {"audit": "42.0"}, GOOD, 0),
        ("42", {"audit": "41"}, BAD, 0),
        ("Paris", {"audit": "It is Paris.", "grade": "Yes."}, GOOD, 1),
        ("Paris", {"audit": "Lyon", "grade": "no"}, BAD, 1),
        ("Paris", {"audit": "Lyon", "grade": "Perhaps."}, LOST, 1),
        ("Paris", {"audit": "Lyon", "grade": error(500)}, LOST, 1),
        ("Paris", {"audit": error(500)}, LOST, 0),
        ("Paris", {"audit": Say(body=b"<html>")}, LOST, 0),
        ("Paris", {"audit": ""}, LOST, 0),
        ("Paris", {"audit": Say(refusal="No.")}, LOST, 0),
    ],
)
@pytest.mark.slow
async def test_an_audits_result(learnt, backend, stream, attempt, script, result, grades):
    gateway = await learnt()
    backend.on(attempt=attempt, **script)
    assert (await gateway.chat(stream=stream)).text == attempt
    assert (await tally(gateway), len(backend.asked("grade"))) == (result, grades)
    assert backend.last("audit").texts() == ["What is the capital of France?"]


@pytest.mark.parametrize("client", [CHAT, MESSAGES, RESPONSES])
@pytest.mark.parametrize("server", [CHAT, MESSAGES, RESPONSES])
@pytest.mark.slow
async def test_in_every_format(learnt, client, server, stream):
    gateway = await learnt(far={"format": server})
    result = await gateway.post(client, question(client, model="gw", stream=stream))
    assert (result.reason, await tally(gateway)) == ("verified", GOOD)


@pytest.mark.parametrize(("verdict", "result"), [("yes", GOOD), ("no", BAD), ("Hm.", LOST)])
async def test_a_turn_with_steps_is_reviewed(learnt, backend, verdict, result):
    gateway = await learnt()
    backend.on(audit=verdict)
    assert (await gateway.chat(run(OK), tools=[BASH])).reason == "verified"
    assert await tally(gateway) == result
    review = backend.last("audit")
    assert ("<steps>" in review.text, review.tool_names()) == (True, [])


async def test_so_is_an_answer_where_the_capable_model_would_have_taken_a_step(learnt, backend):
    gateway = await learnt()
    backend.on(audit=[NEXT_STEP, "no"])
    await gateway.chat(tools=[BASH])
    assert (await tally(gateway), len(backend.asked("audit"))) == (BAD, 2)


async def test_no_client_waits_for_an_audit_nor_for_its_slot(learnt, backend, tmp_path, stream):
    done, price = asyncio.Event(), PRICED["cloud"] | {"max_concurrent": 1}
    gateway = await learnt(tmp_path, local=PRICED["local"], cloud=price)
    backend.on(audit=Say("Paris", after=done, prompt_tokens=1000))
    served = await gateway.chat(stream=stream)
    await eventually(lambda: backend.asked("audit"))
    assert (await gateway.chat("Next?")).status == 200
    (early,) = await rows_of(gateway, id=served.id)
    done.set()
    await idle(gateway)
    (row,) = await rows_of(gateway, id=served.id)
    cost = (1000 * 3 + 5 * 15) / 1e6
    assert (early.audit, row.audit) == (None, "good")
    assert row.saved_usd == pytest.approx(early.saved_usd - cost)
    assert (await gateway.send("GET", "/v1/stats")).json["audits_usd"] == pytest.approx(cost)


async def test_a_forwarded_key_and_the_asked_model_are_used_and_nothing_is_stored(
    learnt, backend, tmp_path
):
    key = bearer("sk-the-callers-own")
    options = {"far": FORWARDING, "cloud": {"id": "*"}, "aliases": ["claude-*"]}
    gateway = await learnt(tmp_path, headers=key, **options)
    for _ in range(2):  # the first shows that the name works
        await gateway.chat("A private question?", key, model="claude-small")
    await idle(gateway)
    call = backend.last("audit")
    assert (call.body["model"], call.headers["authorization"]) == ("claude-small", *key.values())
    await gateway.gate.ledger.flush()
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert not [text for text in (b"sk-the", b"private question", b"Paris") if text in stored]


async def test_a_caller_who_cannot_pay_for_an_audit_gets_no_credit(learnt, backend):
    gateway = await learnt(headers=bearer("good"), far=FORWARDING)
    backend.on(serve=lambda call: error(401) if "expired" in str(call.headers) else "Paris")
    for headers in (None, None, bearer("expired"), bearer("expired"), bearer("new")):
        assert (await gateway.chat(headers=headers)).reason == "loss_budget"
    assert (await gateway.chat(headers=bearer("new"))).reason == "verified"


@pytest.mark.parametrize("status", [402, 429])
@pytest.mark.slow
async def test_after_a_refused_audit_the_next_request_tests_the_way(learnt, backend, status):
    gateway = await learnt()
    for number in range(30):
        await gateway.chat(f"{number}?")
        await idle(gateway)
    backend.on(audit=error(status), serve=error(status))
    for number in range(5):
        await gateway.chat(f"Later {number}?")
        await idle(gateway)
    assert (await tally(gateway))[2] == 1


@pytest.mark.parametrize(
    "first", [error(400), Say("", finish="length"), Say("Let", finish="length")]
)
async def test_without_a_whole_reference_the_answer_is_reviewed(learnt, backend, first):
    gateway = await learnt()
    backend.on(audit=[first, "yes"])
    await gateway.chat()
    assert (await tally(gateway), "<attempt>" in backend.last("audit").text) == (GOOD, True)


async def test_the_grader_sees_the_context_and_all_of_the_answer(learnt, backend):
    gateway = await learnt()
    backend.on(attempt=f"{'la ' * 4000}MIDDLE {'la ' * 4000}", audit="do " * 8000)
    await gateway.chat([system("Reply in French."), user("A song?"), assistant("Yes."), user("Go")])
    await idle(gateway)
    record = backend.last("grade").text
    assert [
        word for word in ("French", "A song?", "MIDDLE", "<reference>") if word not in record
    ] == []


async def test_an_answer_too_long_to_audit_is_not_served(learnt, backend):
    gateway = await learnt(cloud={"context_window": 1000})
    backend.on(attempt="la " * 400)
    assert (await gateway.chat()).reason == "loss_budget"


async def test_a_wrong_sum_is_faulted_whatever_a_grader_would_say(learnt, backend):
    gateway = await learnt()
    backend.on(attempt="12 + 5 = 17 pens.", audit="12 - 5 = 7 pens.", grade="yes")
    await gateway.chat("Ann has 12 pens and gives 5 away. How many are left?")
    assert await tally(gateway) == BAD


async def test_nor_does_anyone_while_the_capable_model_is_down(learnt, backend):
    gateway = await learnt(breaker_threshold=1)
    backend.on(serve=[error(503), "Paris"])
    await gateway.chat(model="direct")
    assert [(await gateway.chat()).reason for _ in range(2)] == ["loss_budget", "verified"]


async def test_a_fallback_may_audit_but_never_the_local_model(learnt, backend):
    tables = {"targets.spare": {"id": "reserve", "llm_client": "far"}}
    gateway = await learnt(tables=tables, cloud={"fallbacks": ["local", "spare"]})
    backend.on(audit=[error(503), "Paris"])
    await gateway.chat()
    assert await tally(gateway) == GOOD
    assert [call.body["model"] for call in backend.asked("audit")] == ["big", "reserve"]


async def test_a_slow_audit_stays_open_and_a_dead_workers_is_lost(
    learnt, start, backend, tmp_path, monkeypatch
):
    async def later():
        now[0] += LEASE_SECONDS / 2
        await skip(LEASE_SECONDS / 2)

    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    gateway, observer = await learnt(tmp_path), await start(tmp_path, **QUICK)
    backend.on(audit=HANG)
    await gateway.chat()
    for _ in range(5):
        await later()
    assert (await loss_of(observer))["open"] == 1
    gateway.gate.keepers.close()  # as if it had died
    for _ in range(3):
        await later()
    assert await tally(observer) == LOST


@pytest.mark.parametrize(("drain_seconds", "result"), [(1000, GOOD), (1e-9, LOST)])
async def test_draining_waits_for_open_audits(backend, start, tmp_path, drain_seconds, result):
    agreeing(backend)
    done, stop = asyncio.Event(), asyncio.Event()
    backend.on(audit=Say("Paris", after=done))

    async def serve():
        text = config_text(
            backend.url, tables={"server": {"drain_seconds": drain_seconds}}, **QUICK
        )
        async with running_gateway(text, tmp_path) as gateway:
            await learn(gateway)
            await gateway.chat()
            await eventually(lambda: backend.asked("audit"))
            stop.set()

    serving = asyncio.create_task(serve())
    await stop.wait()
    await settle()
    if result is GOOD:
        assert not serving.done()
        done.set()
    await serving
    assert await tally(await start(tmp_path, **QUICK)) == result


async def test_the_python_api_keeps_the_account_too(backend, start, tmp_path):
    agreeing(backend)
    config = parse_config(config_text(backend.url, **QUICK), "f", ENVIRON)
    async with vouchgate.Gateway(config, data_dir=tmp_path) as gateway:
        for number in range(LEARNT_AFTER + 1):
            answer = await gateway.chat("gw", [user(f"{number}?")])
    assert answer.decision.reason == "verified"
    assert await tally(await start(tmp_path, **QUICK)) == GOOD
