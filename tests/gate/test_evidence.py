"""The sources that a route lists in `evidence`, and the learned score."""

import pytest

from tests.support.gateway import config_text
from tests.support.histories import BASH, system, user
from tests.support.learning import SOURCES, Traffic
from tests.support.loss import QUICK, idle, learn, loss_of
from tests.support.samples import PATHS, question
from tests.support.script import Say, error, score
from vouchgate.cli.reports.text import explanation_text
from vouchgate.config import parse_config
from vouchgate.errors import ConfigError
from vouchgate.observe.explain.explanation import explain
from vouchgate.observe.ledger.feedback import give_feedback
from vouchgate.observe.ledger.reader import reading

SURE = Say("Paris", tokens=[("Par", 0.9), ("is", 0.95)])
WITNESS = {"targets.other": {"id": "other", "llm_client": "near"}}


def learner_of(gateway):
    return gateway.gate.keepers.of(gateway.gate.runtime.subjects["gw"]).learner


@pytest.fixture(autouse=True)
def approving(backend):
    backend.on(attempt=SURE, serve="Paris", audit="Paris", sample="Paris", readout=score(0.9))


async def test_a_route_that_lists_nothing_asks_for_nothing_more(gateway, backend):
    assert (await gateway.chat()).reason == "verified"
    assert "logprobs" not in backend.last("attempt").body
    assert list(gateway.finished[0].evidence) == ["readout"]


@pytest.mark.parametrize("format", PATHS)
async def test_logprobs_that_the_client_did_not_ask_for_stay_here(start, backend, format, stream):
    gateway = await start(evidence=["readout", "confidence"])
    result = await gateway.post(format, question(format) | {"stream": stream})
    assert (result.reason, gateway.finished[0].evidence["confidence"]) == ("verified", 0.9)
    assert b'"logprob"' not in result.raw


async def test_a_client_that_asks_for_logprobs_gets_them(start, backend, stream):
    gateway = await start(evidence=["readout", "confidence"])
    result = await gateway.chat(logprobs=True, top_logprobs=3, stream=stream)
    assert (result.raw.count(b'"logprob"'), backend.last("attempt").body["top_logprobs"]) == (2, 3)


async def test_logprobs_are_not_asked_for_in_a_stream_with_tools(start, backend):
    gateway = await start(evidence=["readout", "confidence"])
    assert (await gateway.chat(tools=[BASH], stream=True)).reason == "verified"
    assert "logprobs" not in backend.last("attempt").body


@pytest.mark.parametrize("words", ["`logprobs` is not supported.", "Bad request."])
async def test_a_server_that_refuses_logprobs_is_asked_once(start, backend, words):
    backend.on(attempt=lambda call: error(400, words) if "logprobs" in call.body else SURE)
    gateway = await start(evidence=["readout", "confidence"])
    assert [(await gateway.chat()).reason for _ in range(2)] == ["verified"] * 2
    assert len(backend.asked("attempt")) == 3


@pytest.mark.parametrize(
    ("source", "scripts"),
    [
        ("confidence", {"attempt": Say("Paris", tokens=[("Paris", 0.1)])}),
        ("grounding", {"attempt": "It is Lyon."}),
        ("signs", {"attempt": "I am not sure. It is Paris."}),
        ("agreement", {"sample": "Lyon"}),
    ],
)
async def test_without_a_bound_a_listed_source_can_object(start, backend, source, scripts):
    gateway = await start(evidence=["readout", source])
    messages = [system("Context: the capital is Paris."), user("Which is the capital?")]
    assert (await gateway.chat(messages)).reason == "verified"
    backend.on(**scripts)
    assert (await gateway.chat(messages)).reason == "unverified"


async def test_a_sample_could_differ_and_is_not_taken_of_a_rejected_attempt(start, backend):
    gateway = await start(evidence=["readout", "agreement"])
    await gateway.chat(temperature=0, seed=7, stream=True)
    body = backend.last("sample").body
    assert (body["model"], body["temperature"], "seed" in body) == ("small", 0.8, False)
    backend.on(readout=score(0.1))
    await gateway.chat()
    assert len(backend.asked("sample")) == 1


@pytest.mark.parametrize(("verdict", "found"), [("Yes.", True), ("no", False), ("Hm", None)])
async def test_the_judge_compares_what_code_cannot(start, backend, verdict, found):
    backend.on(attempt="Ann Lee", sample="A. Lee, or Bo", comparison=verdict)
    gateway = await start(witness_target="other", tables=WITNESS)
    await gateway.chat("Who won?")
    assert backend.last("sample").body["model"] == "other"
    assert gateway.finished[0].evidence["agreement"] is found


@pytest.mark.parametrize(
    ("attempt", "reason"), [(SURE, "verified"), (Say("Paris"), "unverified")], ids=["some", "none"]
)
async def test_the_score_copes_with_a_missing_readout_but_needs_some_evidence(
    start, backend, always_audits, attempt, reason
):
    gateway = await start(**QUICK)
    await learn(gateway)
    backend.on(attempt=attempt, readout=error(500))
    assert (await gateway.chat()).reason == reason


async def test_explain_and_stats_show_each_source(start, backend, always_audits, tmp_path):
    traffic = Traffic(backend, "agreement")
    gateway = await start(tmp_path, **QUICK, evidence=SOURCES)
    await traffic.run(gateway, 20, bad_share=0.4)
    await traffic.ask(gateway, is_good=False)
    shown = (await gateway.send("GET", "/v1/decisions/latest")).json
    added = {piece["name"]: piece["contribution"] for piece in shown["evidence"]}
    assert (added["agreement"] < -0.5, 0 < shown["learned_score"] < 0.5) == (True, True)
    assert all(added[name] is not None for name in SOURCES)
    assert (await loss_of(gateway))["sources"]["agreement"]["auroc"] == 1
    with reading(tmp_path / "ledger.db") as reader:
        assert f"{added['agreement']:+.2f}" in explanation_text(explain(reader, "latest"))


async def test_the_learner_is_stored_without_text_and_survives_a_restart(
    start, backend, always_audits, tmp_path
):
    first = await start(tmp_path, **QUICK)
    await Traffic(backend).run(first, 10, bad_share=0.3)
    second = await start(tmp_path, **QUICK)
    assert learner_of(second) == learner_of(first)
    assert learner_of(second).regression.terms["confidence"].labels == 10
    assert not any(b"ledger say" in file.read_bytes() for file in tmp_path.glob("state.db*"))


async def test_feedback_on_a_local_answer_teaches_once(start, backend, always_audits, tmp_path):
    gateway = await start(tmp_path, **QUICK)
    await learn(gateway)
    escalated = gateway.decisions[0].id
    served = [(await gateway.chat()).id, await idle(gateway), (await gateway.chat()).id][::2]
    await idle(gateway)
    before = learner_of(gateway).regression
    for id in (escalated, served[0], served[0]):
        await gateway.send("POST", "/v1/feedback", json={"id": id, "good": False})
    give_feedback(tmp_path / "ledger.db", served[1], good=False)  # as the command does
    await gateway.gate.feedback.read()
    after = learner_of(gateway).regression
    assert after.terms["readout"].labels == before.terms["readout"].labels + 2
    assert after.bias < before.bias


@pytest.mark.parametrize("listed", [["readout", "confidance"], [], "confidence"])
def test_a_wrong_list_of_sources_names_the_right_ones(listed):
    with pytest.raises(ConfigError, match=r"routes.gw.evidence: must be a list.*confidence"):
        parse_config(config_text("http://a", evidence=listed), "a.toml", {"CLOUD_KEY": "k"})


@pytest.mark.operations
@pytest.mark.parametrize("telling", SOURCES)
async def test_the_gate_finds_the_one_telling_source(start, backend, seeded_lots, telling):
    traffic = Traffic(backend, telling, is_comparable=telling != "signs")
    gateway = await start(max_loss=0.05, evidence=SOURCES)
    await traffic.run(gateway, 1200, bad_share=0.4)
    backend.calls.clear()
    seen = await traffic.run(gateway, 300, bad_share=0.4)
    assert seen[True, "verified"] > 4 * seen[True, "loss_budget"]
    assert seen[False, "verified"] < 0.1 * 300
    for name, purpose in (("readout", "readout"), ("agreement", "sample")):
        assert (len(backend.asked(purpose)) > 150) is (name == telling)
