"""The digest is sent only where it saves money."""

import pytest

from tests.support.agent import COMPACTED, DIGEST, NOTE, Agent, Clock, long_run
from tests.support.histories import assistant, run, user

CACHING = {"price": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}}
FREE = {"price": {"input": 0, "output": 0}}
FIRST = [*long_run(12), assistant("Done."), user("Sure?")]
LATER = [*FIRST, assistant("Yes."), *run("a", "b", "c", task="And the next?", name="t")]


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
    ("cloud", "seconds", "is_digested"),
    [
        (CACHING, 10, False),
        (CACHING, 1000, True),
        ({}, 10, True),
        (CACHING | {"context_window": 4000}, 10, True),
    ],
    ids=["cached", "expired", "no cache price", "too long"],
)
async def test_a_history_that_is_cached_is_sent_whole(
    start, backend, monkeypatch, cloud, seconds, is_digested
):
    clock, agent = Clock(monkeypatch), Agent(await start(**COMPACTED, cloud=cloud), backend)
    await agent.escalate(FIRST)
    clock.advance(seconds)
    await agent.escalate(LATER)
    sent = backend.last("serve").text
    assert (DIGEST in sent, NOTE in sent) == (is_digested, True)
