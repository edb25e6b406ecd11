"""A target's fallbacks, and the breakers that spare a failing one."""

import asyncio
import gc

import pytest

from tests.support.agent import COMPACTED, DIGEST, Agent, long_run
from tests.support.clock import lapse, silence
from tests.support.gateway import bearer, config_text, dead_url, eventually
from tests.support.histories import user
from tests.support.ledger import PRICED, rows_of
from tests.support.samples import CHAT, MESSAGES, RESPONSES, question
from tests.support.script import HANG, Say, error, score
from vouchgate.backends.breaker import Limits
from vouchgate.backends.caller import Caller
from vouchgate.backends.http import Purpose
from vouchgate.backends.plan import Plan
from vouchgate.backends.pool import Pools
from vouchgate.config import parse_config
from vouchgate.errors import BackendError, ConfigError, Fault
from vouchgate.policy.questions import score_request

FORMATS = [CHAT, MESSAGES, RESPONSES]
SPARE = {"fallbacks": ["spare"]}
MODEL = "x-model-router-selected-model"
LONG = "A long prompt of many words. " * 1000
TOO_LONG = error(400, "prompt is too long")


@pytest.fixture
def with_spare(start, other):
    """A gateway with the target `spare` on `other`. By default the capable tier falls back."""
    other.on(serve="spare answer", attempt="spare attempt", readout=score(0.9))

    def with_spare(*folder, spare=(), spare_client=(), **options):
        client = {"format": CHAT, "base_url": f"{other.url}/v1", "max_retries": 0}
        tables = {
            "llm_clients.spare": client | dict(spare_client),
            "targets.spare": {"id": "reserve", "llm_client": "spare"} | dict(spare),
        }
        return start(*folder, tables=tables, **{"cloud": SPARE} | options)

    return with_spare


@pytest.mark.parametrize(
    "failure",
    [
        *map(error, (402, 408, 429, 500, 502, 503, 504, 529)),
        error(400, "Your credit balance is too low to access the Anthropic API."),
        error(429, "You exceeded your current quota.", code="insufficient_quota"),
        TOO_LONG,
        Say(body=b"<html>"),
        Say(body={"error": {"message": "Provider returned error", "code": 502}}),
        Say("capable answer", frames=0, then="drop"),
    ],
)
@pytest.mark.parametrize("route", ["gw", "direct"])
@pytest.mark.slow
async def test_a_failure_moves_on(with_spare, backend, stream, route, failure):
    backend.on(serve=failure)
    gateway = await with_spare()
    result = await gateway.chat(model=route, stream=stream)
    assert (result.text, result.tier, result.headers[MODEL]) == (
        "spare answer",
        "capable",
        "reserve",
    )
    assert [decision.model for decision in gateway.decisions] == ["reserve"]
    assert gateway.finished[0].outcome == "served"


async def test_so_do_a_dead_server_and_a_timeout(with_spare, backend, stream):
    backend.on(serve=HANG)
    with dead_url() as dead:
        for far in ({"base_url": dead}, {"timeout_ms": 50}):
            gateway = await with_spare(far=far)
            assert (await gateway.chat(model="direct", stream=stream)).text == "spare answer"


@pytest.mark.parametrize("status", [400, 401, 403, 404, 413, 422])
async def test_a_bad_request_does_not(with_spare, backend, other, stream, status):
    backend.on(serve=error(status, "Not like that."))
    result = await (await with_spare()).chat(model="direct", stream=stream)
    assert (result.status, result.headers[MODEL], other.calls) == (status, "big", [])
    assert b"Not like that." in result.raw


@pytest.mark.parametrize("client", FORMATS)
@pytest.mark.parametrize("first", FORMATS)
@pytest.mark.parametrize("second", FORMATS)
async def test_a_stream_that_fails_before_its_content_moves_on_in_any_format(
    with_spare, backend, client, first, second
):
    backend.on(serve=Say("capable answer", frames=1, then="error"))
    gateway = await with_spare(far={"format": first}, spare_client={"format": second})
    result = await gateway.post(client, question(client, model="direct", stream=True))
    assert (result.headers[MODEL], b"spare" in result.raw) == ("reserve", True)
    assert b"Overloaded" not in result.raw
    assert b'"big"' not in result.raw


@pytest.mark.parametrize("then", ["error", "drop"])
async def test_once_the_client_has_content_an_error_ends_its_stream(
    with_spare, backend, other, then
):
    backend.on(serve=Say("capable answer", frames=2, then=then))
    result = await (await with_spare()).chat(model="direct", stream=True)
    assert result.text
    assert ("error" in result.events[-1], other.calls) == (True, [])


async def test_a_stream_that_opened_early_names_no_model_that_may_not_serve(
    start, backend, other, tmp_path
):
    failed = asyncio.Event()
    backend.on(serve=Say(status=503, body=b"{}", after=failed))
    tables = {
        "server": {"keepalive_seconds": 0.01},
        "llm_clients.spare": {"format": CHAT, "base_url": f"{other.url}/v1"},
        "targets.spare": {"id": "reserve", "llm_client": "spare"},
    }
    gateway = await start(tmp_path, tables=tables, cloud=SPARE)
    body = {"model": "direct", "stream": True, "messages": [user("Hi")]}
    async with gateway.session.post(f"{gateway.url}/v1/chat/completions", json=body) as response:
        assert MODEL not in response.headers
        failed.set()
        assert b"capable" in await response.read()
    assert (await rows_of(gateway))[0].model == "reserve"


async def test_the_last_error_reaches_the_client(with_spare, backend, other):
    gateway = await with_spare()
    backend.on(serve=error(503))
    other.on(serve=error(429, "Slow down.", {"retry-after": "17"}))
    result = await gateway.chat(model="direct")
    assert (result.status, result.headers["retry-after"]) == (429, "17")


@pytest.mark.parametrize(
    ("failure", "first", "second", "moves_on"),
    [
        (TOO_LONG, 8000, 100_000, True),
        (TOO_LONG, None, None, True),
        (TOO_LONG, 100_000, 100_000, False),
        (TOO_LONG, None, 1000, False),
        (error(503), None, 1000, False),
    ],
)
async def test_a_fallback_is_tried_only_if_its_window_could_hold_the_prompt(
    with_spare, backend, other, failure, first, second, moves_on
):
    backend.on(serve=failure)
    cloud = SPARE | {"context_window": first}
    gateway = await with_spare(cloud=cloud, spare={"context_window": second})
    result = await gateway.chat(LONG, model="direct")
    assert (result.status, len(other.calls)) == ((200, 1) if moves_on else (failure.status, 0))


async def test_fallbacks_may_have_their_own_and_each_is_tried_once(start, backend):
    def target(id, *fallbacks):
        return {"id": id, "llm_client": "far", "fallbacks": list(fallbacks)}

    tables = {"targets.b": target("b", "cloud", "d"), "targets.c": target("c", "b")}
    gateway = await start(tables=tables | {"targets.d": target("d")}, cloud=target("big", "b", "c"))
    backend.on(serve=error(500))
    assert (await gateway.chat(model="direct")).status == 500
    assert [call.body["model"] for call in backend.calls] == ["big", "b", "c", "d"]


async def test_the_model_that_served_is_priced_and_explained(with_spare, backend, other, tmp_path):
    price = {"price": {"input": 1, "output": 2}}
    options = PRICED | {"cloud": PRICED["cloud"] | SPARE}
    gateway = await with_spare(tmp_path, spare=price, **options)
    backend.on(serve=error(529))
    other.on(serve=Say("spare answer", prompt_tokens=1000))
    found = (await gateway.send("GET", f"/v1/decisions/{(await gateway.chat()).id}")).json
    assert (found["model"], found["spent_usd"]) == ("reserve", pytest.approx(1010 / 1e6))
    assert found["saved_usd"] == pytest.approx(0)
    tries = [(one["model"], one["result"]) for one in found["trace"] if one["stage"] == "serve"]
    assert tries == [("big", "server error"), ("reserve", "ok")]
    assert "The fallback `targets.spare` served it" in found["why"][-1]


async def test_a_fallback_gets_the_digest_and_only_its_own_key(with_spare, backend, other):
    gateway = await with_spare(spare_client={"format": MESSAGES}, **COMPACTED)
    backend.on(serve=error(503))
    await Agent(gateway, backend, bearer("callers-key")).escalate(long_run())
    call = other.last("serve")
    assert DIGEST in call.text
    assert not {"authorization", "x-api-key"} & call.headers.keys()


@pytest.mark.parametrize("slots", [None, 1])
async def test_a_local_fallback_attempts_and_judges(with_spare, other, stream, slots, tmp_path):
    with dead_url() as dead:
        options = {"near": {"base_url": dead}, "local": SPARE, "cloud": {}}
        gateway = await with_spare(tmp_path, spare={"max_concurrent": slots}, **options)
        result = await gateway.chat(stream=stream)
    assert (result.reason, result.text) == ("verified", "spare attempt")
    assert (result.headers[MODEL], other.purposes[-1]) == ("reserve", "readout")
    (row,) = await rows_of(gateway)
    assert (row.local_model, row.judge_model) == ("reserve", "reserve")


@pytest.mark.parametrize("window", [4096, None])
async def test_a_prompt_too_long_for_the_local_model_goes_to_a_larger_one(
    with_spare, backend, window
):
    backend.on(attempt=Say("local answer", prompt_tokens=100))  # silently cut
    gateway = await with_spare(local=SPARE | {"context_window": window}, cloud={})
    assert (await gateway.chat(LONG)).text == "spare attempt"
    assert len(backend.asked("attempt")) == (window is None)


async def test_a_judge_has_fallbacks_too(with_spare, backend, other):
    backend.on(readout=error(503), answer=error(429))
    other.on(answer="yes")
    backend.on(typing="answer")
    gateway = await with_spare(cloud_judge_target="cloud")
    assert ((await gateway.chat()).reason, other.purposes) == ("verified", ["answer"])


async def test_a_failing_target_is_passed_over_once_its_breaker_opens(with_spare, backend):
    gateway = await with_spare(breaker_threshold=2, mode="off")
    backend.on(serve=error(500))
    assert [(await gateway.chat()).text for _ in range(4)] == ["spare answer"] * 4
    assert len(backend.calls) == 2


async def test_a_capable_model_with_nothing_behind_it_is_always_tried(start, backend):
    gateway = await start(far={"failure_cooldown_ms": 1e9})
    backend.on(serve=[error(503, "Down."), "back"])
    assert b"Down." in (await gateway.chat(model="direct")).raw
    assert (await gateway.chat(model="direct")).text == "back"


@pytest.mark.parametrize(
    ("failure", "cooldown_ms", "calls"),
    [
        (error(503), 1e9, 1),
        (error(429), 1e9, 1),
        (error(402), 1e9, 1),
        (error(503), 1e-6, 7),
        (error(503), 0, 7),
        (error(503), None, 5),
        (error(429), None, 7),
        (TOO_LONG, 1e9, 7),
    ],
)
async def test_failure_cooldown_ms(with_spare, backend, failure, cooldown_ms, calls):
    gateway = await with_spare(far={"failure_cooldown_ms": cooldown_ms})
    backend.on(serve=failure)
    assert {(await gateway.chat(model="direct")).text for _ in range(7)} == {"spare answer"}
    assert len(backend.calls) == calls


async def test_a_rate_limit_may_be_left_to_the_client(with_spare, backend, other):
    gateway = await with_spare(far={"fallback_on_rate_limit": False, "failure_cooldown_ms": 1e9})
    backend.on(serve=[error(429), error(429), error(503)])
    assert [(await gateway.chat(model="direct")).status for _ in range(3)] == [429, 429, 200]


@pytest.mark.parametrize("status", [401, 402, 403, 429])
async def test_one_callers_key_or_quota_opens_no_breaker(with_spare, backend, status):
    far = {"forward_auth": True, "api_key_env": None, "failure_cooldown_ms": 1e9}
    gateway = await with_spare(far=far)
    backend.on(
        serve=lambda call: error(status) if "poor" in call.headers["authorization"] else "ok"
    )
    for _ in range(6):
        await gateway.chat(headers=bearer("poor"), model="direct")
    assert (await gateway.chat(headers=bearer("rich"), model="direct")).text == "ok"


@pytest.mark.parametrize("hung", ["typing", "readout", "answer", "trajectory"])
async def test_a_hung_judge_is_no_longer_waited_for(with_spare, backend, other, hung, tmp_path):
    other.on(typing="answer", readout=score(0.1))
    other.on(**{hung: HANG})
    judge = "cloud_judge_target" if hung == "answer" else "judge_target"
    backend.on(typing="answer")
    options = {"cloud": {}, "breaker_threshold": 1, "breaker_cooldown_seconds": 1e9, judge: "spare"}
    # The client's timeout stands in for the deadline, which healthy calls would have to beat.
    options["task_typing"] = hung in ("typing", "answer")
    gateway = await with_spare(tmp_path, spare_client={"timeout_ms": 50}, **options)
    for task in ("First", "Second"):
        if hung == "trajectory":
            await Agent(gateway, backend).ask(long_run(task=task))
        else:
            await gateway.chat(task)
    first, second = ([c.purpose for c in t.calls if c.target == "spare"] for t in gateway.finished)
    assert (first, second) == ([hung], [])
    found = (await gateway.send("GET", "/v1/decisions/latest")).json
    (entry,) = [one for one in found["trace"] if one["stage"] == hung]
    assert entry["skipped"] == "targets.spare: its breaker is open"


async def test_a_client_that_leaves_opens_no_breaker(with_spare, other):
    other.on(typing=HANG)
    gateway = await with_spare(judge_target="spare", breaker_threshold=1, cloud={})
    for count in (1, 2):
        leaver = asyncio.create_task(gateway.chat())
        await eventually(lambda n=count: len(other.calls) == n)
        leaver.cancel()
        await eventually(lambda: other.calls[-1].cancelled)


async def test_a_call_that_meets_the_deadline_opens_its_breaker(backend):
    backend.on(readout=Say(after=silence(101)))
    pools = Pools(parse_config(config_text(backend.url), "f", {"CLOUD_KEY": "k"}))

    def ask(model):
        return model.ask(score_request("A record."), Purpose.READOUT, thinking=False)

    for fault in (Fault.TIMEOUT, Fault.BREAKER_OPEN):
        plan = Plan(pools, Caller(), Limits(threshold=1, cooldown_seconds=1e9))
        plan.start_clock(100)
        with pytest.raises(BackendError) as raised:
            await plan.call("local", Purpose.READOUT, ask)
        assert raised.value.fault is fault
    await pools.close()


@pytest.mark.parametrize(
    ("fallbacks", "message"),
    [
        (["locl"], r"targets.cloud.fallbacks: there is no \[targets.locl\]. Did you mean `local`"),
        (["cloud"], "names the target itself"),
        (["local", "local"], "twice"),
        ("local", "must be a list of names"),
    ],
)
def test_a_bad_list_names_its_cause(fallbacks, message):
    with pytest.raises(ConfigError, match=message):
        parse_config(config_text("http://a", cloud={"fallbacks": fallbacks}), "f", {})


def test_falling_back_to_the_local_model_is_warned_of():
    text = config_text("http://a", cloud={"fallbacks": ["local"]})
    assert "served unverified" in parse_config(text, "f", {"CLOUD_KEY": "k"}).warnings[0]


@pytest.mark.parametrize("status", [503, 401])
async def test_a_recovered_model_is_tried_when_its_fallback_fails(
    with_spare, backend, other, status
):
    gateway = await with_spare(far={"failure_cooldown_ms": 1e9})
    backend.on(serve=[error(503), "back"])
    await gateway.chat(model="direct")
    other.on(serve=error(status))
    assert (await gateway.chat(model="direct")).text == "back"


async def test_a_fallbacks_bad_key_does_not_hide_the_real_error(with_spare, backend, other):
    gateway = await with_spare()
    backend.on(serve=error(529))
    other.on(serve=error(401))
    assert (await gateway.chat(model="direct")).status == 529


async def test_a_stream_that_breaks_late_counts_for_the_breaker(with_spare, backend):
    gateway = await with_spare(far={"failure_cooldown_ms": 1e9})
    backend.on(serve=Say("capable answer", frames=2, then="drop"))
    await gateway.chat(model="direct", stream=True)
    assert (await gateway.chat(model="direct", stream=True)).text == "spare answer"


async def test_the_local_model_stands_in_for_no_cloud_judge_nor_under_the_kill_switch(
    start, backend
):
    def only_small(call):
        return "yes" if call.body["model"] == "small" else error(503)

    backend.on(typing="answer", answer=only_small, evidence=only_small, serve=only_small)
    gateway = await start(cloud={"fallbacks": ["local"]}, cloud_judge_target="cloud")
    assert (await gateway.chat()).reason == "unverified"
    await gateway.kill_switch(True)
    assert (await gateway.chat()).status == 503


async def test_a_judge_is_not_blamed_for_an_attempt_that_left_it_little_time(start, backend):
    gateway = await start(deadline_seconds=100, breaker_threshold=1, task_typing=False)
    backend.on(attempt=[Say("Paris", after=lapse(80)), "Paris"])
    backend.on(readout=[Say(after=silence(21)), score(0.9)])
    assert [(await gateway.chat(task)).reason for task in "AB"] == ["unverified", "verified"]


async def test_a_quick_readout_does_not_hide_a_deliberation_that_hangs(start, backend):
    gateway = await start(deadline_seconds=100, breaker_threshold=2, breaker_cooldown_seconds=1e9)
    backend.on(deliberation=Say(after=silence(101)))
    for task in "ABCD":
        await gateway.chat(task)
    assert [len(backend.asked(each)) for each in ("readout", "deliberation")] == [4, 2]


async def test_one_routes_short_deadline_does_not_shut_out_another(start, backend):
    hasty = {"id": "hasty", "type": "vgr", "mode": "active", "deadline_seconds": 10}
    hasty |= {"local_target": "local", "cloud_target": "cloud"}
    gateway = await start(tables={"routes.hasty": hasty}, breaker_threshold=1, task_typing=False)
    backend.on(attempt=[Say(after=silence(11)), "Paris"], readout=score(0.9))
    assert (await gateway.chat(model="hasty")).reason == "local_timed_out"
    assert (await gateway.chat()).reason == "verified"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"local": {"fallbacks": ["cloud"]}}, "pays for attempts"),
        (
            {
                "cloud": {"fallbacks": ["local"]},
                "near": {"forward_auth": True, "base_url": "http://b/v1"},
                "far": {"forward_auth": True, "api_key_env": None},
            },
            "more than one host",
        ),
    ],
)
def test_other_doubtful_chains_are_warned_of(options, words):
    config = parse_config(config_text("http://a", **options), "f", {"CLOUD_KEY": "k"})
    assert words in config.warnings[-1]


@pytest.mark.parametrize("attempt", ["An answer.", error(500)])
@pytest.mark.parametrize("serve", ["An answer.", error(500), error(400)])
@pytest.mark.parametrize("spare", ["An answer.", error(500)])
@pytest.mark.slow
async def test_a_request_is_freed_without_the_cycle_collector(
    with_spare, backend, other, attempt, serve, spare
):
    """`serve` runs the collector seldom, and a plan holds every body that was sent."""

    def plans():
        return sum(type(each) is Plan for each in gc.get_objects(generation=0))

    backend.on(attempt=attempt, serve=serve)
    other.on(serve=spare)
    gateway = await with_spare()
    gc.disable()
    try:
        before = plans()
        for _ in range(4):
            await gateway.chat()
        assert plans() <= before + 1  # the connection may still hold its last request
    finally:
        gc.enable()
