"""The checker's place in a request's journey."""

import pytest

from tests.support.clock import settled
from tests.support.histories import BASH, OK, assistant, run, user
from tests.support.script import HANG, Say, score

pytestmark = pytest.mark.sandbox

TASK = "Write a function that doubles a number.\nassert double(2) == 4"
RIGHT = "def double(n):\n    return n * 2"
WRONG = "def double(n):\n    return n + 1"


@pytest.fixture
async def gateway(start):
    return await start(checker={"language": "python"})


async def test_code_that_passes_is_served_on_no_opinion(gateway, backend, stream):
    labelled = settled(lambda: backend.asked("typing"))
    backend.on(typing="coding", attempt=Say(RIGHT, after=labelled))
    result = await gateway.chat(TASK, stream=stream)
    assert (result.text, result.tier, result.reason) == (RIGHT, "local", "checked")
    assert result.branch == "coding"
    assert sorted(backend.purposes) == ["attempt", "typing"]


@pytest.mark.parametrize("label", ["coding", "answer", "chat", "agentic", "abstain"])
async def test_the_checks_decide_whatever_the_judge_thinks(gateway, backend, label):
    backend.on(typing=label, attempt=[WRONG, RIGHT], readout=score(0.99))
    assert (await gateway.chat(TASK)).reason == "check_failed"
    assert "n + 1" not in backend.last("serve").text
    assert (await gateway.chat(TASK)).reason == "checked"
    assert "readout" not in backend.purposes


@pytest.mark.parametrize("label", ["coding", "answer", "chat"])
async def test_a_bare_body_is_checked_too(gateway, backend, label):
    task = 'def double(n):\n    """\n    >>> double(2)\n    4\n    """\n'
    backend.on(typing=label, attempt=["    return n + 1", "    return n * 2"], readout=score(0.99))
    assert (await gateway.chat(task)).reason == "check_failed"
    assert (await gateway.chat(task)).reason == "checked"


@pytest.mark.parametrize("label", ["coding", "answer", "chat"])
@pytest.mark.parametrize("check", ["print(double(3) == 6)", "if False:\n    assert double(3) == 6"])
async def test_no_opinion_stands_in_for_a_check_that_cannot_run(gateway, backend, label, check):
    backend.on(typing=label, attempt=RIGHT, readout=score(0.99))
    result = await gateway.chat(f"{TASK}\n{check}")
    assert (result.tier, result.reason) == ("capable", "coding")


async def test_a_coding_label_still_cancels_what_nothing_could_check(gateway, backend):
    backend.on(typing="coding", attempt=HANG)
    assert (await gateway.chat("Write a function that doubles a number.")).reason == "coding"


async def test_only_the_current_tasks_checks_count(gateway, backend):
    backend.on(typing="coding", attempt=RIGHT)
    history = [user(TASK), assistant(RIGHT), user("Now make it triple.")]
    assert (await gateway.chat(history)).reason == "coding"


async def test_talk_about_an_assert_is_judged_as_talk(gateway, backend):
    backend.on(typing="chat", attempt="It says that twice two is four.", readout=score(0.9))
    assert (await gateway.chat("What does this mean?\nassert double(2) == 4")).reason == "verified"


async def test_an_agents_answer_is_not_run(gateway, backend):
    backend.on(attempt=RIGHT)
    result = await gateway.chat(run(OK, task=TASK), tools=[BASH])
    assert (result.branch, result.reason) == ("agentic", "unverified")
