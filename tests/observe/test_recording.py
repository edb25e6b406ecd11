"""What a row says of its request."""

import asyncio
from collections import Counter

import pytest

from tests.support.gateway import eventually
from tests.support.histories import BASH, assistant, step, system, user
from tests.support.ledger import PRICED, WITH_TEXT, rows_of
from tests.support.script import HANG, OUTPUT_TOKENS, Say, error, score
from vouchgate import prompts
from vouchgate.wire.headers import caller_of

FORMATS = ["openai_chat", "anthropic_messages", "openai_responses"]


def dollars(fresh=0, read=0, write=0, output=OUTPUT_TOKENS):
    return pytest.approx((fresh * 3 + read * 0.3 + write * 3.75 + output * 15) / 1e6)


async def test_a_kept_request_that_fails_saves_nothing(start, backend, tmp_path):
    backend.on(attempt=error(503))
    gateway = await start(tmp_path, keep_local=["secret"], **PRICED)
    await gateway.chat("A secret")
    (row,) = await rows_of(gateway)
    assert (row.tier, row.outcome, row.saved_usd) == ("local", "failed", 0)


async def test_a_row_has_the_decision_its_evidence_and_its_calls(start, backend, tmp_path):
    backend.on(attempt=Say("Paris", prompt_tokens=100), readout=score(0.9), typing="answer")
    local = PRICED["local"] | {"labels": {"team": "search"}}
    gateway = await start(tmp_path, local=local, cloud=PRICED["cloud"])
    key = {"authorization": "Bearer a-secret-key"}
    result = await gateway.chat(headers=key)
    (row,) = await rows_of(gateway)
    assert (row.id, row.tier, row.reason, row.branch) == (result.id, "local", "verified", "answer")
    assert (row.score, row.threshold) == (pytest.approx(0.9), 0.7)
    assert (row.caller, row.has_steps, row.outcome) == (caller_of(key), False, "served")
    assert (row.local_model, row.capable_model, row.judge_model) == ("small", "big", "small")
    assert (row.prompt_version, row.labels) == (prompts.VERSION, {"local": {"team": "search"}})
    assert sorted(call.purpose for call in row.calls) == ["attempt", "readout", "typing"]
    assert (row.spent_usd, row.baseline_usd) == (0, dollars(100))
    on_disk = b"".join(file.read_bytes() for file in tmp_path.glob("ledger.db*"))
    assert result.id.encode() in on_disk
    assert not [word for word in (b"France", b"Paris", b"a-secret-key") if word in on_disk]


@pytest.mark.parametrize("format", FORMATS)
async def test_shadow_text_is_recorded_on_request(start, backend, tmp_path, stream, format):
    backend.on(readout=score(0.9))
    gateway = await start(tmp_path, mode="shadow", far={"format": format}, tables=WITH_TEXT)
    await gateway.chat("Why?", stream=stream)
    await eventually(lambda: gateway.finished)
    (row,) = await rows_of(gateway)
    assert (row.task, row.attempt, row.answer) == ("Why?", "local answer", "capable answer")
    assert (row.reason, row.shadow_tier, row.shadow_reason) == ("shadow", "local", "verified")


async def test_a_conversation_keeps_its_name(start, tmp_path):
    gateway = await start(tmp_path)
    for history in (
        [user("A")],
        [user("A"), *step("1", "ok")],
        [user("A"), *step("1", "ok"), assistant("Done."), user("More")],
        [user("B")],
    ):
        await gateway.chat(history, tools=[BASH])
    await gateway.chat("A", tools=[BASH], headers={"x-api-key": "another"})
    rows = await rows_of(gateway)
    names = [row.conversation for row in rows]
    assert [names.index(name) for name in names] == [0, 0, 0, 3, 4]
    assert [row.has_steps for row in rows] == [False, True, False, False, False]


async def test_a_request_that_is_left_undecided_keeps_its_calls(start, backend, tmp_path):
    backend.on(readout=HANG)
    gateway = await start(tmp_path, **PRICED | {"local": {"price": {"input": 1, "output": 1}}})
    asking = asyncio.create_task(gateway.chat())
    await eventually(lambda: backend.asked("readout"))
    asking.cancel()
    await eventually(lambda: gateway.finished)
    (row,) = await rows_of(gateway)
    assert (row.outcome, row.tier, row.baseline_usd) == ("cancelled", None, 0)
    assert row.spent_usd > 0


async def test_totals_equal_the_backends_own_under_load(start, backend, tmp_path):
    def counted(say):
        return lambda call: Say(**vars(say) | {"cached_tokens": call.serial % 7, "delay": 0.002})

    def readout(call):
        return counted(score(0.9 if call.serial % 2 else 0.1))(call)

    texts = dict.fromkeys(("attempt", "serve", "typing", "deliberation"), counted(Say("no")))
    backend.on(readout=readout, **texts)
    shadow = {"id": "shade", "type": "vgr", "mode": "shadow"}
    shadow |= {"local_target": "local", "cloud_target": "cloud"}
    gateway = await start(tmp_path, far={"format": FORMATS[1]}, tables={"routes.shade": shadow})
    routes = ["gw", "direct", "shade"] * 50
    results = await asyncio.gather(
        *(gateway.chat(f"Q{n}", model=name, stream=n % 2 == 0) for n, name in enumerate(routes))
    )
    await eventually(lambda: len(gateway.finished) == len(routes))
    rows = await rows_of(gateway)
    assert sorted(row.id for row in rows) == sorted(result.id for result in results)
    ours, theirs = Counter(), Counter()
    for call in (call for row in rows for call in row.calls):
        counts = (1, call.input_tokens, call.cache_read_tokens, call.output_tokens)
        ours.update({(call.purpose, n): count for n, count in enumerate(counts)})
    for call in backend.calls:
        counts = (1, len(call.raw) // 4, call.serial % 7, OUTPUT_TOKENS)
        theirs.update({(call.purpose, n): count for n, count in enumerate(counts)})
    assert ours == theirs
    assert {row.tier for row in rows if row.route == "gw"} == {"local", "capable"}


async def test_the_baseline_has_the_cache_that_the_gate_left_cold(start, backend, tmp_path):
    def ls(tokens, command):
        return Say(calls=[("bash", {"command": command})], prompt_tokens=tokens)

    broken = Say(calls=[("nonesuch", {})])
    backend.on(attempt=[ls(10_000, "ls"), ls(12_000, "pwd"), broken])
    backend.on(serve=[Say("a", prompt_tokens=13_000), Say("b", prompt_tokens=14_000)])
    gateway = await start(tmp_path, **PRICED)
    history = [user("Go")]
    for n in range(4):
        await gateway.chat(history, tools=[BASH])
        history += step(str(n), f"output {n}", command=f"cat {n}")
    rows = await rows_of(gateway)
    assert [row.baseline_usd for row in rows] == [
        dollars(write=10_000),
        dollars(read=10_000, write=2_000),
        dollars(read=12_000, fresh=1_000),
        dollars(fresh=14_000),  # the provider had seen the prompt, and still cached nothing
    ]
    assert rows[2].spent_usd == dollars(fresh=13_000)


async def test_conversations_share_their_opening(start, backend, tmp_path):
    backend.on(attempt=Say("Hi", prompt_tokens=2_100), readout=score(1))
    gateway = await start(tmp_path, **PRICED)
    for task in "AB":
        await gateway.chat([system("word" * 2_000), user(task)])
    baselines = [row.baseline_usd for row in await rows_of(gateway)]
    assert baselines == [dollars(write=2_100), dollars(read=2_000, write=100)]


async def test_the_local_models_thinking_is_no_saving(start, backend, tmp_path):
    backend.on(attempt=Say("Paris", reasoning="hmm " * 5, prompt_tokens=10), readout=score(1))
    gateway = await start(tmp_path, **PRICED)
    await gateway.chat()
    assert (await rows_of(gateway))[0].baseline_usd == dollars(10, output=1)


async def test_a_digest_is_set_against_the_whole_history(start, backend, tmp_path):
    history = [user("Go")]
    for n in range(9):
        history += step(str(n), f"line {n}\n" * 1000, command=f"cat {n}")
    gateway = await start(tmp_path, agentic_handoff=True, compact_handoff=True, **PRICED)
    await gateway.chat(history, tools=[BASH])
    (row,) = await rows_of(gateway)
    assert row.evidence["handoff"] == "digest"
    whole = len(backend.last("attempt").raw) // 4
    assert row.baseline_usd == pytest.approx(whole * 3 / 1e6, rel=0.2)
    assert row.baseline_usd > 5 * row.spent_usd


async def test_shadow_projects_the_cold_cache_of_an_escalation(start, backend, tmp_path):
    backend.on(readout=[score(1), score(0)])
    warm = Say("b", prompt_tokens=6_000, cached_tokens=5_000)
    backend.on(serve=[Say("a", prompt_tokens=5_000), warm])
    gateway = await start(tmp_path, mode="shadow", **PRICED)
    for n, history in enumerate(([user("A")], [user("A"), assistant("a"), user("B")])):
        await gateway.chat(history)
        await eventually(lambda n=n: gateway.finished[n:])
    assert [(row.baseline_usd, row.projected_usd) for row in await rows_of(gateway)] == [
        (dollars(5_000), 0),
        (dollars(1_000, read=5_000), dollars(6_000)),
    ]
