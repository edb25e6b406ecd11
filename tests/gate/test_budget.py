import pytest

from tests.support.agent import (
    NEXT_STEP,
    NOTE,
    NOTED,
    REMINDER,
    RESUME,
    SESSION,
    SUMMARISE,
    Agent,
    Clock,
    with_and_without_ids,
)
from tests.support.histories import assistant, run, step, user

BUDGET = {"local_turn_budget_seconds": 60}


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
async def gateway(start):
    return await start(**BUDGET, **NOTED)


@with_and_without_ids
async def test_no_local_call_once_the_budget_is_spent(gateway, backend, clock, ids):
    agent = Agent(gateway, backend, ids)
    await agent.ask(run())
    clock.advance(59)
    assert await agent.ask(run("a")) == "tool_call"
    clock.advance(2)
    backend.reset()
    assert await agent.ask([*run("a", "b"), REMINDER]) == "local_turn_budget"
    prefix = agent.prefix
    assert await agent.ask([*run("a", "b"), REMINDER, *step("c", "c")]) == "held"
    assert (backend.purposes, agent.prefix) == (["serve", "serve"], prefix)
    assert b"unchecked claim" not in prefix


@with_and_without_ids
async def test_each_user_turn_has_its_own_clock(gateway, backend, clock, ids):
    agent = Agent(gateway, backend, ids)
    await agent.ask(run())
    clock.advance(61)
    later = [*run("a"), assistant("Done."), user("Now add a test.")]
    assert await agent.ask(later) == "tool_call"
    clock.advance(59)
    assert await agent.ask([*later, *step("b", "b")]) == "tool_call"


async def test_the_budget_never_interrupts_an_attempt(gateway, backend, clock):
    agent = Agent(gateway, backend)
    assert await agent.ask(run(), lambda _: clock.advance(61) or NEXT_STEP) == "tool_call"
    assert await agent.ask(run("a")) == "local_turn_budget"


@with_and_without_ids
async def test_a_task_that_is_run_again_gets_a_new_clock(gateway, backend, clock, ids):
    agent = Agent(gateway, backend, ids)
    for _ in range(2):
        for history in (run(), run("a"), run("a", "b")):
            assert await agent.ask(history) == "tool_call"
        clock.advance(61)


async def test_a_resend_in_a_session_keeps_the_clock(gateway, backend, clock):
    agent = Agent(gateway, backend, SESSION)
    await agent.ask(run())
    clock.advance(61)
    assert await agent.ask(run()) == "local_turn_budget"
    assert NOTE.encode() not in agent.sent_bytes


async def test_a_parallel_run_does_not_wind_back_the_clock(gateway, backend, clock):
    agent = Agent(gateway, backend)
    await agent.ask(run())
    await agent.ask(run("a"))
    clock.advance(61)
    assert [await agent.ask(run()), await agent.ask(run("x"))] == ["tool_call", "tool_call"]
    assert await agent.ask(run("a", "b")) == "local_turn_budget"


async def test_the_clock_runs_on_through_a_summary(gateway, backend, clock):
    agent = Agent(gateway, backend, SESSION)
    await agent.ask(run())
    clock.advance(40)
    await agent.ask([*run("a"), SUMMARISE])
    assert await agent.ask([RESUME]) == "tool_call"
    clock.advance(21)
    assert await agent.ask([RESUME, *step("b", "b")]) == "local_turn_budget"


@pytest.mark.parametrize("route", [{}, BUDGET | {"bounded_efficient": False}])
async def test_there_may_be_no_budget(start, backend, clock, route):
    agent = Agent(await start(**route), backend)
    await agent.ask(run())
    clock.advance(3600)
    assert await agent.ask(run("a")) == "tool_call"
