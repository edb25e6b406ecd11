"""A route with `max_loss`: what is counted, what is served, and what is said of it."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.agent import NEXT_STEP, SESSION, SUMMARISE, Agent
from tests.support.clock import skip
from tests.support.gateway import GUARDED, bearer, config_text
from tests.support.histories import BASH, FAILED, IMAGE, OK, assistant, run, user
from tests.support.ledger import PRICED, rows_of
from tests.support.loss import BOUNDED, LEARNT_AFTER, QUICK, agreeing, idle, learn, loss_of
from tests.support.metrics import scrape
from tests.support.process import finished
from tests.support.script import HANG, Say, error, score
from vouchgate.config import parse_config
from vouchgate.errors import ConfigError
from vouchgate.state.store import StoreAwayError

pytestmark = pytest.mark.usefixtures("always_audits")


@pytest.fixture(autouse=True)
def right_answers(backend):
    agreeing(backend)


async def ask_many(gateway, count, name="Question"):
    reasons = []
    for number in range(count):
        reasons.append((await gateway.chat(f"{name} {number}?")).reason)
        await idle(gateway)
    return reasons


async def test_while_it_learns_no_client_waits_for_the_attempt(start, backend, stream, tmp_path):
    done = asyncio.Event()
    backend.on(attempt=Say("Paris", after=done))
    gateway = await start(tmp_path, **BOUNDED)
    result = await gateway.chat(stream=stream)
    assert (result.tier, result.reason, result.text) == ("capable", "learning", "Paris")
    assert (await loss_of(gateway))["summary"] == "learning: 1 of about 80 answers"
    (early,) = await rows_of(gateway)
    done.set()
    await idle(gateway)
    (row,) = await rows_of(gateway)
    assert (early.score, row.score, row.agrees, row.reason) == (None, 0.9, True, "learning")
    loss = await loss_of(gateway)
    assert (loss["labels"]["escalation"]["good"], loss["audited"]) == (1, 0)


@pytest.mark.slow
async def test_it_first_serves_its_eightieth_answer_and_counts_as_the_backend_does(
    start, backend, seeded_lots
):
    gateway = await start(**BOUNDED)
    reasons = await ask_many(gateway, 200)
    assert set(reasons[:79]) == {"learning"}
    assert set(reasons[79:]) == {"verified", "loss_budget"}
    loss = await loss_of(gateway)
    assert (loss["state"], loss["answers"], loss["bad"]) == ("serving", 200, 0)
    assert loss["served"] == reasons.count("verified") == 200 - len(backend.asked("serve"))
    assert 0 < loss["audited"] == len(backend.asked("audit")) < loss["served"]
    assert loss["of_answers"]["estimate"] == 0 < loss["of_answers"]["upper"] <= 0.05


@pytest.mark.slow
async def test_a_judge_that_passes_everything_costs_only_savings(
    start, backend, seeded_lots, caplog, tmp_path
):
    backend.on(attempt="Lyon", readout=score(0.99))
    gateway = await start(tmp_path, max_loss=0.2)
    assert (await ask_many(gateway, 150)).count("verified") <= 30
    stats = (await gateway.send("GET", "/v1/stats")).json
    assert stats["routes"][0]["loss"]["state"] == "closed"
    assert "loss account has closed" in caplog.text
    assert any("has closed" in note["text"] and note["warning"] for note in stats["notes"])
    backend.on(attempt="Paris")
    assert "verified" in (await ask_many(gateway, 150, "Later"))[-10:]
    assert (await loss_of(gateway))["state"] == "serving"


@pytest.mark.slow
async def test_the_cut_off_moves_to_where_the_good_answers_are(start, backend, seeded_lots):
    def easy(call):
        return "EASY" in call.text

    # Both scores are under the fixed threshold, which no longer counts.
    backend.on(attempt=lambda call: "1" if easy(call) else "2", serve="1", audit="1")
    backend.on(readout=lambda call: score(0.2 if easy(call) else 0.1))
    gateway, served = await start(max_loss=0.1), {"EASY": 0, "hard": 0}
    for number in range(150):
        for kind in served:
            served[kind] += (await gateway.chat(f"{kind} {number}")).tier == "local"
            await idle(gateway)
    assert served["EASY"] > 75
    assert served["hard"] <= 30
    assert (await loss_of(gateway))["score"]["verdict"] == "better_than_chance"


@pytest.mark.slow
async def test_a_useless_score_is_named(start, backend, tmp_path):
    backend.on(attempt=lambda call: "1" if "even" in call.text else "2", serve="1")
    gateway = await start(tmp_path, **BOUNDED)
    await ask_many(gateway, 20, "even")
    await ask_many(gateway, 20, "odd")
    assert "no better than chance" in (await loss_of(gateway))["warnings"][0]
    assert "no better than chance" in (await finished("stats", "--data-dir", tmp_path))[1]


@pytest.mark.parametrize(
    ("script", "request_", "reason"),
    [
        ({"readout": error(500), "deliberation": "no"}, {}, "unverified"),
        ({"attempt": "```\nx\n```"}, {}, "coding"),
        ({}, {"messages": run(FAILED), "tools": [BASH]}, "tool_errors"),
        ({}, {"response_format": {"type": "json_object"}}, "invalid_output"),
        ({"attempt": error(500)}, {}, "local_unavailable"),
        ({}, {"messages": [user([IMAGE])]}, "unsupported_content"),
    ],
)
async def test_the_hard_rules_stay_and_their_answers_count(
    start, backend, script, request_, reason
):
    gateway = await start(**QUICK)
    await learn(gateway)
    backend.on(**script)
    assert (await gateway.chat(**request_)).reason == reason
    assert (await loss_of(gateway))["answers"] == LEARNT_AFTER + 1


@pytest.mark.parametrize("approval", ["deliberation", "cloud", "check"])
@pytest.mark.slow
async def test_every_approval_passes_through_the_account(start, backend, tmp_path, approval):
    (tmp_path / "mine.py").write_text("def check(task, attempt):\n    return True\n")
    route = {
        "deliberation": {},
        "cloud": {"cloud_judge_target": "cloud"},
        "check": {"custom_checks": [f"{tmp_path / 'mine.py'}:check"]},
    }[approval]
    backend.on(readout=error(500), deliberation="yes", answer="yes")
    backend.on(typing="answer" if approval == "cloud" else "abstain", audit=HANG)
    gateway = await start(**QUICK, **route)
    await learn(gateway, tools=[BASH])
    reasons = [(await gateway.chat(task)).reason for task in "AB"]
    assert reasons == ["checked" if approval == "check" else "verified", "loss_budget"]


async def test_only_final_answers_count(start, backend, stream):
    gateway = await start(**BOUNDED)
    agent = Agent(gateway, backend, SESSION)
    backend.on(serve=NEXT_STEP)
    assert await agent.ask(run(OK), stream=stream) == "tool_call"
    assert await agent.ask(run(OK, OK), "Done.", stream=stream) == "learning"
    assert await agent.ask(run(OK, OK, OK), stream=stream) == "held"
    backend.on(serve=error(500))
    await gateway.chat(stream=stream)
    backend.on(serve="Paris")
    await gateway.chat(model="direct")
    assert (await gateway.chat([*run(OK), SUMMARISE])).reason == "client_compaction"
    await gateway.kill_switch(True)
    await gateway.chat()
    await gateway.kill_switch(False)
    assert (await loss_of(gateway))["answers"] == 0
    assert await agent.ask(run(OK, OK, OK, OK), stream=stream) == "held"
    assert (await loss_of(gateway))["answers"] == 1


async def test_learning_latches_no_conversation(start):
    gateway, history = await start(latch_escalation=True, **QUICK), []
    for number in range(LEARNT_AFTER + 1):
        history.append(user(f"Question {number}?"))
        reason = (await gateway.chat(history, SESSION)).reason
        history.append(assistant("Paris"))
        await idle(gateway)
    assert reason == "verified"


async def test_gateways_share_one_account_and_it_outlasts_them(start, tmp_path):
    pair = [await start(tmp_path, **BOUNDED) for _ in range(2)]
    await asyncio.gather(*(pair[number % 2].chat(f"{number}?") for number in range(40)))
    assert (await loss_of(await start(tmp_path, **BOUNDED)))["answers"] == 40


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"local": {"id": "smaller"}}, "the local model"),
        ({"local": {"extra_body": {"temperature": 2}}}, "the local model"),
        ({"cloud": {"system_prompt": "Be brief."}}, "the capable model"),
        ({"judge_target": "cloud"}, "the judge"),
        ({"max_loss": 0.1}, "`max_loss` or `loss_confidence`"),
        ({"prompts": "newer"}, "the prompts"),
        ({"cloud": {"fallbacks": ["local"]}}, None),
        (PRICED | {"deadline_seconds": 99}, None),
    ],
)
async def test_a_changed_model_opens_a_new_account_and_says_so(
    start, tmp_path, caplog, monkeypatch, change, named
):
    await (await start(tmp_path, **BOUNDED)).chat()
    change = dict(change)
    if version := change.pop("prompts", None):
        monkeypatch.setattr("vouchgate.prompts.VERSION", version)
    loss = await loss_of(await start(tmp_path, **BOUNDED | change))
    assert (loss["answers"], loss["opened_because"]) == ((0, named) if named else (1, None))
    assert (f"gw: {named} changed, so a new loss account opens" in caplog.text) == bool(named)


async def test_nothing_is_served_while_the_store_is_away(start, tmp_path, monkeypatch):
    async def away(*change):
        raise StoreAwayError

    gateway = await start(tmp_path, **QUICK)
    await learn(gateway)
    with monkeypatch.context() as patch:
        patch.setattr(gateway.gate._state, "commit", away)
        assert (await gateway.chat()).reason == "loss_budget"
    await skip(2)
    assert (await gateway.chat()).reason == "verified"


async def test_nor_on_a_state_file_that_will_not_open(start, tmp_path):
    (tmp_path / "state.db").write_text("This is no database.")
    gateway = await start(tmp_path, **QUICK)
    assert "verified" not in await ask_many(gateway, 12)
    loss = await loss_of(gateway)
    assert (loss["state"], "store is away" in loss["summary"]) == ("closed", True)


async def test_a_damaged_account_starts_again(start, tmp_path):
    gateway = await start(tmp_path, **QUICK)
    await learn(gateway)
    with closing(sqlite3.connect(tmp_path / "state.db")) as db, db:
        db.execute("UPDATE state SET value = 'rot' WHERE CAST(value AS TEXT) LIKE '%write_id%'")
    assert (await gateway.chat()).reason == "learning"
    assert (await loss_of(gateway))["answers"] == 1


async def test_shadow_mode_reports_what_the_account_would_have_done(start, backend, tmp_path):
    gateway = await start(tmp_path, mode="shadow", **QUICK, **PRICED)
    assert set(await ask_many(gateway, 10)) == {"shadow"}
    stats = (await gateway.send("GET", "/v1/stats")).json
    assert stats["shadow"]["reasons"] == {"learning": 7, "verified": 3}
    loss = stats["routes"][0]["loss"]
    assert (loss["answers"], loss["served"], loss["audited"]) == (10, 3, 3)
    assert "would have been served" in loss["summary"]
    assert stats["shadow"]["projected_saved_usd"] == 0  # each audit costs what it saved
    assert not backend.asked("audit")  # the capable model has answered already
    assert (await loss_of(await start(tmp_path, **QUICK)))["answers"] == 0


@pytest.mark.slow
async def test_it_is_shown_in_stats_explain_and_the_metrics(start, backend, tmp_path):
    gateway = await start(tmp_path, **QUICK, **PRICED)
    await learn(gateway)
    assert (
        "learning: 6 of about 8 answers" in (await finished("explain", "--data-dir", tmp_path))[1]
    )
    backend.on(audit="Lyon", grade="no")
    served = await gateway.chat()
    await idle(gateway)
    why = " ".join((await gateway.send("GET", f"/v1/decisions/{served.id}")).json["why"])
    assert "audit faulted it" in why
    text = (await finished("stats", "--data-dir", tmp_path))[1]
    assert "1 of 8 answers served locally; 1 audited, 1 bad" in text
    assert "12.5% (at most 12.5%) of all answers" in text
    metrics = await scrape(gateway)
    assert metrics.total("loss_account", route="gw", count="bad") == 1
    assert metrics.total("loss_share", of="served", figure="estimate") == 1
    for said in (why, text, (await gateway.send("GET", "/metrics")).raw.decode()):
        assert "model-labelled, and is not ground truth" in said


async def test_one_caller_sees_the_state_but_not_everyones_counts(start, tmp_path):
    gateway = await start(tmp_path, tables=GUARDED, **BOUNDED)
    await gateway.chat(headers=bearer("first-key"))
    theirs, admins = [
        await loss_of(gateway, headers=bearer(f"{n}-key")) for n in ("second", "admin")
    ]
    assert (theirs["state"], theirs["answers"], admins["answers"]) == ("learning", None, 1)


@pytest.mark.slow
async def test_feedback_is_kept_for_ones_own_requests_and_stays_out_of_the_account(start, tmp_path):
    async def say(key, **body):
        return await gateway.send("POST", "/v1/feedback", json=body, headers=bearer(key))

    gateway = await start(tmp_path, tables=GUARDED, **QUICK)
    await learn(gateway, headers=bearer("first-key"))
    served = await gateway.chat(headers=bearer("first-key"))
    await idle(gateway)
    before = await loss_of(gateway, headers=bearer("admin-key"))
    assert (await say("second-key", id=served.id, good=True)).status == 404
    for odd in ({"id": served.id}, {"id": served.id, "good": "false"}, {"good": False}):
        assert (await say("first-key", **odd)).status == 400
    for _ in range(2):
        assert (await say("first-key", id=served.id, good=False)).json["good"] is False
    stats = (await gateway.send("GET", "/v1/stats", headers=bearer("admin-key"))).json
    assert stats["feedback"] == {"good": 0, "bad": 1}
    assert stats["loss"]["gw"] | {"sources": None} == before | {"sources": None}
    assert (await finished("feedback", served.id, "--good", "--data-dir", tmp_path))[0] == 0
    (row,) = await rows_of(gateway, id=served.id)
    assert (row.feedback, row.score) == (True, 0.9)


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ({"max_loss": 5}, "max_loss: must be a share above 0 and below 1, such as 0.05"),
        ({"max_loss": "5%"}, "max_loss: must be a share"),
        ({"max_loss": 0}, "max_loss: must be a share"),
        (BOUNDED | {"loss_confidence": 90}, "loss_confidence: must be a share"),
        ({"loss_confidence": 0.9}, "loss_confidence: needs a bound"),
    ],
)
def test_bad_terms_name_their_key(route, message):
    with pytest.raises(ConfigError, match=message):
        parse_config(config_text("http://a", **route), "f", {"CLOUD_KEY": "k"})


def test_a_config_is_told_what_bounds_it():
    def notices(**route):
        return parse_config(config_text("http://a", **route), "f", {"CLOUD_KEY": "k"}).notices

    (notice,) = notices()
    assert "routes.gw: fixed thresholds bound nothing" in notice
    assert notices(**BOUNDED) == []
    assert "calibration has no effect" in notices(calibration="stale.json", **BOUNDED)[0]
