"""A source that clipping takes out of the record is shown after all, or nothing is verified."""

import pytest

from tests.support.histories import BASH, assistant, step, system, user
from tests.support.loss import QUICK, agreeing, learn
from tests.support.script import Say, score

ASKED, FACT = "When does the north gate close?", "The north gate closes at 21:40."
LABELS = pytest.mark.parametrize("label", ["answer", "chat", "abstain"])


def notices(first, last):
    return " ".join(
        f"Notice {n} is that the kiosk by lawn {n} sells tea." for n in range(first, last)
    )


def among_notices(fact):
    return f"{notices(0, 400)} {fact} {notices(400, 800)}"


def small_talk(turns):
    exchanges = [
        (user(f"Tell me more about fern {n}."), assistant(f"Fern {n} likes shade. " * 30))
        for n in range(turns)
    ]
    return [message for exchange in exchanges for message in exchange]


PLACES = {
    "instructions": lambda source, task: [system(source), user(task)],
    "task": lambda source, task: [user(f"{source}\n{task}")],
    "earlier message": lambda source, task: [user(source), assistant("Read."), user(task)],
    "dropped message": lambda source, task: [user(source), *small_talk(60), user(task)],
    "result": lambda source, task: [user(task), *step("a", source)],
    "earlier result": lambda source, task: [
        user("Fetch them."),
        *step("a", source),
        assistant("Done."),
        user(task),
    ],
}


@LABELS
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.slow
async def test_a_wrong_answer_never_passes_for_want_of_its_source(gateway, backend, place, label):
    backend.on(typing=label, attempt="At 18:15.")
    backend.on(readout=lambda call: score(0.01 if FACT in call.text else 0.99))
    messages = PLACES[place](among_notices(FACT), ASKED)
    tools = [BASH] if "result" in place else None
    assert (await gateway.chat(messages, tools=tools)).reason == "unverified"


@pytest.mark.parametrize("place", [p for p in PLACES if p != "task"])
@pytest.mark.parametrize(
    ("fact", "task"),
    [
        (FACT, ASKED),
        ("\nNorth gate\nUntil 21:40\n", ASKED),
        ("北门在21:40关闭。", "北门几点关闭"),
    ],
    ids=["sentence", "heading", "unspaced"],
)
async def test_the_judge_is_shown_the_passage(gateway, backend, place, fact, task):
    backend.on(typing="chat", attempt="Late.")
    backend.on(readout=lambda call: score(0.99 if "21:40" in call.text else 0.01))
    assert (await gateway.chat(PLACES[place](among_notices(fact), task))).reason == "verified"


@pytest.mark.parametrize("place", PLACES)
async def test_no_judge_is_asked_where_too_many_passages_bear_on_the_task(gateway, backend, place):
    backend.on(typing="chat", attempt="Twelve.", readout=score(1))
    result = await gateway.chat(PLACES[place](notices(0, 800), "Which kiosk sells tea?"))
    assert (result.reason, backend.asked("readout")) == ("unverified", [])


@LABELS
@pytest.mark.parametrize(
    ("messages", "tools"),
    [
        ([*small_talk(100), user("Tell me more about ferns.")], None),
        ([system(notices(0, 800)), user("Which kiosk sells tea?")], [BASH]),
    ],
    ids=["a long chat", "an agent's prompt"],
)
async def test_length_alone_does_not_escalate(gateway, backend, messages, tools, label):
    backend.on(typing=label, readout=score(1))
    assert (await gateway.chat(messages, tools=tools)).reason == "verified"


@pytest.mark.parametrize(("place", "reason"), [("task", "verified"), ("result", "unverified")])
async def test_confidence_vouches_only_where_an_audit_would_see_the_source(
    start, backend, always_audits, place, reason
):
    agreeing(backend)
    await learn(gateway := await start(**QUICK))
    backend.on(typing="chat", attempt=Say("Twelve.", top={"Twelve.": 0.9}))
    result = await gateway.chat(PLACES[place](notices(0, 800), "Which kiosk sells tea?"))
    assert result.reason == reason
