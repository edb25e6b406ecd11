"""`max_spend`, and named keys."""

import asyncio
from datetime import UTC, datetime

import pytest

from tests.support.agent import Agent, Clock
from tests.support.gateway import ENVIRON, bearer, config_text
from tests.support.histories import IMAGE, OK, run, user
from tests.support.loss import QUICK, idle, learn, loss_of
from tests.support.samples import PATHS, question
from tests.support.script import Say, error, score
from vouchgate.config import parse_config
from vouchgate.errors import ConfigError
from vouchgate.state.spent import Period
from vouchgate.state.store import StoreAwayError

# Each scripted reply has five tokens, so a call to the capable model costs a dollar.
PAID = {"cloud": {"price": {"input": 0, "output": 200_000}}}
KEYS = {
    "keys.team": {
        "key_env": "TEAM_KEYS",
        "max_spend": {"usd": 2, "per": "month"},
        "routes": ["gw"],
    },
    "keys.owner": {"key_env": "ADMIN_KEYS", "admin": True},
}


def cap(usd):
    return {"max_spend": {"usd": usd, "per": "day"}, **PAID}


@pytest.mark.parametrize("format", PATHS)
async def test_past_the_cap_a_paid_call_gets_402_until_the_reset(
    start, backend, monkeypatch, format, stream
):
    clock, gateway = Clock(monkeypatch), await start(**cap(2))
    results = [await gateway.post(format, question(format, stream=stream)) for _ in range(3)]
    assert ([one.status for one in results], len(backend.asked("serve"))) == ([200, 200, 402], 2)
    assert f"{Period.around(clock.now, 'day').end:%Y-%m-%dT00:00:00Z}".encode() in results[2].raw
    clock.advance(int(results[2].headers["retry-after"]) + 1)
    assert (await gateway.chat()).status == 200


async def test_what_needs_no_paid_call_is_still_served(start, backend):
    gateway = await start(**cap(0), cloud_judge_target="cloud")
    backend.on(typing="answer", answer="yes")
    assert (await gateway.chat()).status == 402
    backend.on(readout=score(0.9))
    assert (await gateway.chat()).reason == "verified"
    assert await Agent(gateway, backend).ask(run(OK)) == "tool_call"
    assert (await gateway.chat(model="gw:capable")).status == 402
    assert {call.body["model"] for call in backend.calls} == {"small"}


@pytest.mark.parametrize(
    ("rule", "ending"), [("error", (402, None)), ("local", (200, "over_budget"))]
)
async def test_the_local_model_as_a_fallback_does_not_hide_the_cap(start, rule, ending):
    options = cap(0) | {"cloud": PAID["cloud"] | {"fallbacks": ["local"]}}
    result = await (await start(**options, over_budget=rule)).chat()
    assert (result.status, result.reason) == ending


async def test_what_cannot_be_attempted_past_the_cap_gets_the_time_of_the_reset(start):
    result = await (await start(**cap(0), over_budget="local")).chat([user([IMAGE])])
    assert (result.status, "retry-after" in result.headers) == (402, True)


async def test_thinking_that_is_counted_only_in_the_total_is_charged(start, backend):
    choice = {"message": {"content": "Yes."}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 25}
    backend.on(serve=Say(body={"choices": [choice], "usage": usage}))
    result = await (await start(**PAID)).chat(model="direct")
    assert result.headers["x-vouchgate-cost"] == "3"


@pytest.mark.parametrize("model", ["gw", "direct"])
@pytest.mark.parametrize("asks", [None, False, True])
async def test_a_chat_stream_is_charged_by_the_servers_count(start, backend, model, asks):
    """Only that count has the reasoning that a model does not show."""
    keys = {"keys.team": {"key_env": "TEAM_KEYS", "max_spend": {"usd": 1, "per": "day"}}}
    gateway, key = await start(tables=keys, **PAID), bearer("first-key")
    backend.on(serve="Yes.")
    options = {} if asks is None else {"stream_options": {"include_usage": asks}}
    result = await gateway.chat(model=model, stream=True, headers=key, **options)
    assert (result.text, any(not event["choices"] for event in result.events)) == (
        "Yes.",
        bool(asks),
    )
    assert result.raw.endswith(b"data: [DONE]\n\n")
    assert (await gateway.send("GET", "/v1/stats", headers=key)).json["caps"][0]["spent_usd"] == 1


@pytest.mark.parametrize(("prices", "is_asked"), [(PAID, True), ({}, False)])
async def test_a_saving_rests_on_the_servers_count_too(start, backend, prices, is_asked):
    result = await (await start(**prices)).chat(stream=True)
    assert ("stream_options" in backend.last("serve").body) is is_asked
    assert all(event["choices"] for event in result.events)


async def test_a_server_that_refuses_to_count_a_stream_still_serves(start, backend):
    refusal = error(400, "Unknown parameter: stream_options")
    backend.on(serve=lambda call: refusal if "stream_options" in call.body else "Yes.")
    assert (await (await start(**cap(5))).chat(stream=True)).text == "Yes."


async def test_audits_count_and_over_budget_answers_are_outside_the_account(
    start, backend, always_audits
):
    backend.on(attempt="Paris", serve="Paris", audit="Paris", readout=score(0.9))
    gateway = await start(**cap(8), **QUICK, over_budget="local")
    await learn(gateway)
    assert (await gateway.chat()).reason == "verified"
    await idle(gateway)
    result = await gateway.chat()
    assert (result.tier, result.reason, result.text) == ("local", "over_budget", "Paris")
    assert ((await loss_of(gateway))["answers"], len(backend.asked("audit"))) == (8, 1)


async def test_two_gateways_overshoot_by_no_more_than_was_under_way(
    start, backend, tmp_path, caplog
):
    backend.on(serve=Say("capable answer", delay=0.005))
    gateways = [await start(tmp_path, **cap(20), mode="off") for _ in range(2)]

    async def client(gateway):
        while (await gateway.chat()).status == 200:
            pass

    await asyncio.gather(*map(client, gateways * 4))
    restarted = await start(tmp_path, **cap(20), mode="off")
    stats = (await restarted.send("GET", "/v1/stats")).json
    assert 20 <= stats["caps"][0]["spent_usd"] == len(backend.asked("serve")) < 20 + 8
    assert any("all of its `max_spend`" in note["text"] for note in stats["notes"])
    assert (await restarted.chat()).status == 402


async def test_it_warns_once_at_four_fifths(start, caplog):
    gateway = await start(**cap(10))
    for _ in range(9):
        await gateway.chat()
    assert [record.message[:24] for record in caplog.records] == ["routes.gw has spent 80% "]


async def test_a_store_that_is_away_stops_paid_calls(start, backend, monkeypatch):
    async def away(*arguments):
        raise StoreAwayError

    gateway = await start(**cap(10))
    monkeypatch.setattr(gateway.gate._state, "commit", away)
    assert ((await gateway.chat()).status, backend.asked("serve")) == (503, [])


async def test_a_named_key_has_its_own_cap_routes_and_figures(start, tmp_path):
    gateway = await start(tmp_path, tables=KEYS, **PAID)
    team, owner = bearer("first-key"), bearer("admin-key")
    assert [
        (await gateway.chat(headers=key)).status
        for key in (team, bearer("second-key"), team, owner, {})
    ] == [200, 200, 402, 200, 401]
    assert (await gateway.chat(model="direct", headers=team)).status == 403
    assert "direct" not in str((await gateway.send("GET", "/v1/models", headers=team)).json)
    assert [(await gateway.kill_switch(False, key)).status for key in (team, owner)] == [403, 200]
    keys = (await gateway.send("GET", "/v1/stats", headers=owner)).json["keys"]
    assert {name: (one["requests"], one["capable"]) for name, one in keys.items()} == {
        "team": (3, 2),
        "owner": (1, 1),
    }
    own = (await gateway.send("GET", "/v1/stats", headers=team)).json
    assert ([*own["keys"]], own["caps"][0]["spent_usd"]) == (["team"], 2)


async def test_a_key_learns_nothing_of_other_routes(start):
    hidden = {"id": "hidden", "type": "vgr", "mode": "active", "max_loss": 0.05}
    hidden |= {"local_target": "local", "cloud_target": "cloud"}
    gateway = await start(tables=KEYS | {"routes.hidden": hidden}, **PAID)
    for key, sees in (("first-key", False), ("admin-key", True)):
        paths = ("/v1/models", "/v1/models/absent", "/v1/routes", "/v1/stats")
        pages = [await gateway.send("GET", path, headers=bearer(key)) for path in paths]
        pages.append(await gateway.chat(model="absent", headers=bearer(key)))
        assert [b"hidden" in page.raw for page in pages] == [sees] * 5
        card = await gateway.send("GET", "/v1/models/hidden", headers=bearer(key))
        assert card.status == (200 if sees else 403)


async def test_a_key_finds_no_other_keys_run_or_reply(start, tmp_path):
    gateway = await start(tmp_path, tables=KEYS, **PAID)
    team, owner, run = bearer("first-key"), bearer("admin-key"), {"x-vouchgate-run": "one"}
    await gateway.chat(headers=team | run)
    reply = (await gateway.chat(headers=owner | run)).json["id"]
    for key, requests, status in ((team, 1, 404), (owner, 2, 200)):
        page = (await gateway.send("GET", "/v1/runs/one", headers=key)).json
        assert (page["counts"][0]["requests"], page["spent_usd"]) == (requests, requests)
        assert (await gateway.send("GET", f"/v1/decisions/{reply}", headers=key)).status == status


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_spend": {"usd": 5, "per": "day"}}, "routes.gw.max_spend: .*targets.cloud"),
        ({"tables": KEYS}, "keys.team.max_spend: .*targets.cloud"),
        ({"max_spend": {"usd": 5, "per": "year"}}, 'max_spend.per: must be "day"'),
        (
            {"tables": {"keys.a": {"key_env": "ADMIN_KEYS", "routes": ["gx"]}}},
            "keys.a.routes: .*gx",
        ),
        (
            {"tables": {f"keys.{n}": {"key_env": "ADMIN_KEYS"} for n in "ab"}},
            "keys.b.key_env: .*keys.a",
        ),
    ],
)
def test_a_cap_or_key_that_cannot_work_stops_start_up(options, words):
    with pytest.raises(ConfigError, match=words):
        parse_config(config_text("http://a", **options), "a.toml", ENVIRON)


@pytest.mark.parametrize(
    ("per", "days"),
    [("day", ["12-31", "01-01"]), ("week", ["12-28", "01-04"]), ("month", ["12-01", "01-01"])],
)
def test_periods_are_of_the_calendar(per, days):
    period = Period.around(datetime(2026, 12, 31, 23, tzinfo=UTC).timestamp(), per)
    assert [f"{edge:%m-%d}" for edge in period] == days
