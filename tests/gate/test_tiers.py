"""A client that chooses its tier, or asks again."""

import pytest

from tests.support.agent import NOTE, NOTED, Agent, Clock
from tests.support.histories import BASH, OK, run
from tests.support.loss import BOUNDED, idle, loss_of
from tests.support.samples import PATHS, question
from tests.support.script import Say, error, score

SPARE = {"targets.spare": {"id": "spare", "llm_client": "far"}}


@pytest.mark.parametrize("by_header", [False, True], ids=["name", "header"])
@pytest.mark.parametrize(("tier", "model"), [("local", "small"), ("capable", "big")])
@pytest.mark.parametrize("format", PATHS)
async def test_only_the_chosen_tier_is_called(
    gateway, backend, format, tier, model, by_header, stream
):
    backend.on(readout=score(1))
    body = question(format, stream=stream) | {"model": "gw" if by_header else f"gw:{tier}"}
    result = await gateway.post(
        format, body, {"x-vouchgate-tier": tier.title()} if by_header else None
    )
    assert (result.status, result.tier, result.reason) == (200, tier, "requested")
    assert (tier.encode() in result.raw, [call.body["model"] for call in backend.calls]) == (
        True,
        [model],
    )


@pytest.mark.parametrize("mode", ["off", "shadow", "active"])
async def test_local_has_no_fallback_whatever_the_mode_or_the_kill_switch(
    start, backend, mode, stream
):
    gateway = await start(
        mode=mode, local={"fallbacks": ["spare"]}, tables=SPARE, hedge_after_seconds=0.001
    )
    await gateway.kill_switch(True)
    backend.on(attempt=[Say("local answer", delay=0.01), error(503)])
    assert (await gateway.chat(model="gw:local", stream=stream)).text == "local answer"
    failed = await gateway.chat(model="gw:local", stream=stream)
    assert (failed.status, b"asked for the local tier" in failed.raw) == (502, True)
    assert {call.body["model"] for call in backend.calls} == {"small"}


async def test_a_choice_sets_no_hold_and_keeps_the_turns_note(start, backend):
    agent = Agent(await start(**NOTED), backend)
    assert [await agent.ask(run(OK), model=name) for name in ("gw:capable", "gw")] == [
        "requested",
        "tool_call",
    ]
    await agent.escalate(run(OK))
    assert await agent.ask(run(OK, OK), model="gw:capable") == "requested"
    assert NOTE in backend.last("serve").text


async def test_an_alias_takes_a_tier_and_goes_upstream_without_it(start, backend):
    gateway = await start(aliases=["claude-*"], cloud={"id": "*"})
    assert (await gateway.chat(model="claude-opus:capable")).reason == "requested"
    assert backend.last("serve").body["model"] == "claude-opus"


async def test_the_names_are_listed_unless_the_route_forbids_them(start, gateway):
    async def names(gateway):
        return [card["id"] for card in (await gateway.send("GET", "/v1/models")).json["data"]]

    assert await names(gateway) == ["gw", "direct", "gw:local", "gw:capable"]
    assert (await gateway.send("GET", "/v1/models/gw:local")).json["id"] == "gw:local"
    strict = await start(allow_tier_choice=False)
    assert await names(strict) == ["gw", "direct"]
    refused = [
        await strict.chat(model="gw:capable"),
        await strict.chat(headers={"x-vouchgate-tier": "local"}),
    ]
    assert [result.status for result in refused] == [403, 403]


@pytest.mark.parametrize(
    ("model", "tier", "status"),
    [
        ("gw", "best", 400),
        ("gw:local", "capable", 400),
        ("direct", "local", 403),
        ("direct:local", "", 404),
    ],
)
async def test_an_unclear_choice_calls_nothing(gateway, backend, model, tier, status):
    result = await gateway.chat(model=model, headers={"x-vouchgate-tier": tier})
    assert (result.status, backend.calls) == (status, [])


@pytest.mark.parametrize(
    ("name", "target", "status"),
    [("big-2:local", "cloud", 403), ("tag:local", "cloud", 200), ("big-2:local", "local", 200)],
)
async def test_local_is_never_passed_through_to_the_cloud(start, backend, name, target, status):
    route = {"id": "p", "type": "passthrough", "target": target, "aliases": ["big-*", "tag:local"]}
    gateway = await start(tables={"routes.p": route})
    for headers in ({}, {"x-vouchgate-route": "p"}):
        assert (await gateway.chat(model=name, headers=headers)).status == status
    assert bool(backend.calls) == (status == 200)


@pytest.mark.parametrize("format", PATHS)
async def test_a_local_stream_does_not_translate_thinking_as_the_answer(gateway, backend, format):
    backend.on(attempt="<think>Hidden.</think>Paris")
    result = await gateway.post(format, question(format, stream=True) | {"model": "gw:local"})
    assert (result.reason, b"Hidd" in result.raw) == ("requested", format == "openai_chat")
    assert b"Pari" in result.raw or format == "openai_chat"


async def test_a_pinned_route_takes_every_name(gateway):
    pinned = {"x-vouchgate-route": "gw"}
    reasons = [
        (await gateway.chat(model=name, headers=pinned)).reason for name in ("direct", "x:local")
    ]
    assert reasons == ["unverified", "requested"]


async def test_chosen_answers_stay_out_of_the_account_and_are_counted_apart(start, tmp_path):
    gateway = await start(tmp_path, **BOUNDED)
    for tier in ("local", "capable"):
        await gateway.chat(model=f"gw:{tier}")
    await idle(gateway)
    stats = (await gateway.send("GET", "/v1/stats")).json
    assert (stats["local"], stats["outside_account"]["requested"]) == (1, 2)
    assert (await loss_of(gateway))["answers"] == 0


async def test_asking_again_gets_the_capable_model(start, backend, monkeypatch, stream):
    clock, gateway = Clock(monkeypatch), await start(escalate_on_regenerate=True)
    backend.on(readout=score(0.9))

    async def reason(*question, **options):
        return (await gateway.chat(*question, stream=stream, **options)).reason

    assert [await reason() for _ in range(3)] == ["verified", "regenerated", "regenerated"]
    others = [
        await reason("Another?"),
        await reason(headers={"x-api-key": "b"}),
        await reason(tools=[BASH]),
    ]
    assert others == ["verified"] * 3
    clock.advance(700)
    assert await reason() == "verified"


async def test_a_resent_step_or_an_older_config_is_not_regenerated(start, gateway, backend):
    backend.on(readout=score(0.9))
    assert [(await gateway.chat()).reason for _ in range(2)] == ["verified"] * 2
    agent = Agent(await start(escalate_on_regenerate=True), backend)
    assert [await agent.ask(run(OK)) for _ in range(2)] == ["tool_call"] * 2
