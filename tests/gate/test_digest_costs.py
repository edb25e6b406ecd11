"""The digest is sent only where it saves money."""

import pytest

from tests.support.agent import COMPACTED, DIGEST, NOTE, Agent, Clock, long_run
from tests.support.histories import assistant, run, step
from tests.support.script import Say

CACHING = {"price": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}}
FREE = {"price": {"input": 0, "output": 0}}


async def test_a_long_run_that_is_not_cached_gets_one_and_explain_has_the_costs(
    start, backend, tmp_path
):
    gateway = await start(tmp_path, **COMPACTED, cloud=CACHING, local=FREE)
    await Agent(gateway, backend).escalate(long_run())
    assert DIGEST in backend.last("serve").text
    shown = (await gateway.send("GET", "/v1/decisions/latest")).json
    served = shown["calls"][-1]["cost_usd"]
    assert shown["handoff_cost"] == {"handoff_usd": served, "staying_usd": 0}
    assert all(words in " ".join(shown["why"]) for words in ("for staying", "with a digest"))


@pytest.mark.parametrize(
    ("cloud", "is_digested"),
    [(CACHING, False), ({}, True), (CACHING | {"context_window": 4000}, True)],
    ids=["cache prices", "none", "too long"],
)
async def test_a_chat_that_will_bring_its_history_back_gets_none(
    start, backend, cloud, is_digested
):
    agent = Agent(await start(**COMPACTED, cloud=cloud), backend)
    await agent.escalate([*long_run(), assistant("Done."), *run("a", task="And now?", name="t")])
    sent = backend.last("serve").text
    assert (DIGEST in sent, NOTE in sent) == (is_digested, True)


@pytest.mark.parametrize("compares", [True, False])
async def test_list_prices_decide_only_where_the_route_says_so(start, backend, compares):
    listed = {"id": "claude-sonnet-4-5"}
    agent = Agent(await start(**COMPACTED, cloud=listed, digest_if_cheaper=compares), backend)
    await agent.escalate([*long_run(), assistant("Done."), *run("a", task="And now?", name="t")])
    assert (DIGEST in backend.last("serve").text) is not compares


@pytest.mark.parametrize(("seconds", "is_digested"), [(10, False), (1000, True)])
async def test_a_history_that_is_still_cached_is_sent_whole(
    start, backend, monkeypatch, seconds, is_digested
):
    backend.on(sample="No.")
    clock, history = Clock(monkeypatch), long_run(3)
    agent = Agent(await start(**COMPACTED, cloud=CACHING, guard_steps=True), backend)
    assert (
        await agent.ask(history, Say(calls=[("bash", {"command": "git push"})]))
        == "unverified_action"
    )
    clock.advance(seconds)
    await agent.escalate([*history, *step("last", "pushed")])
    assert (DIGEST in backend.last("serve").text) is is_digested
