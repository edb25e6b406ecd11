"""What a model or its judge did not see, or did not finish, is not verified."""

import asyncio

import pytest

from tests.support.gateway import eventually
from tests.support.histories import BASH, system, user
from tests.support.samples import CHAT, MESSAGES, RESPONSES, question
from tests.support.script import Say, error, score

NOTICE = "Visitors are asked to keep to the paths. "
SOURCES = f"{NOTICE * 400}The north gate closes at 21:40. {NOTICE * 400}"
CAP = "`max_tokens` must be an integer between 1 and 2048."
ASKED = "When does the north gate close?"


@pytest.mark.parametrize("messages", [[system(SOURCES), user(ASKED)], [user(SOURCES + ASKED)]])
async def test_a_short_answer_from_a_clipped_source_escalates(gateway, backend, messages):
    backend.on(typing="answer", attempt="At 18:15.", readout=score(1))
    assert (await gateway.chat(messages)).reason == "unverified"
    assert not backend.asked("readout")


@pytest.mark.parametrize(("source", "tools"), [(NOTICE * 100, None), (SOURCES, [BASH])])
async def test_a_source_in_view_or_an_agents_prompt_is_no_obstacle(gateway, backend, source, tools):
    backend.on(typing="answer", readout=score(1))
    assert (await gateway.chat([system(source), user(ASKED)], tools=tools)).reason == "verified"


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("They met on the quay and agreed to paint it. " * 700, 2050),
        ("12,345,6\n" * 1400, 27),
        ("12,345,6\n" * 1400, 2050),
    ],
    ids=["half a window", "a dropped table", "half a table"],
)
async def test_a_prompt_of_many_short_tokens_is_seen_to_be_cut(gateway, backend, text, read):
    backend.on(attempt=Say("An answer.", prompt_tokens=read), readout=score(1))
    assert (await gateway.chat(text)).reason == "context_overflow"


@pytest.mark.parametrize(("read", "reason"), [(4000, "verified"), (4096, "context_overflow")])
async def test_a_reply_that_ran_past_the_window_escalates(start, backend, read, reason):
    gateway = await start(local={"context_window": 4096})
    backend.on(attempt=Say("An answer.", prompt_tokens=read), readout=score(1))
    assert (await gateway.chat()).reason == reason


async def test_a_judge_whose_prompt_filled_its_window_gives_no_score(start, backend):
    gateway = await start(local={"context_window": 4096})
    backend.on(readout=Say("yes", top={"yes": 1}, prompt_tokens=4096))
    result = await gateway.chat()
    assert (result.reason, result.score) == ("unverified", None)


@pytest.mark.parametrize(
    ("top", "reason"),
    [({"The": 0.9, "yes": 0.01}, "unverified"), ({"The": 0.3, "Yes": 0.2, "yes": 0.2}, "verified")],
)
async def test_a_stray_yes_is_no_score_by_default(gateway, backend, top, reason):
    backend.on(readout=Say("The", top=top))
    assert (await gateway.chat()).reason == reason


@pytest.mark.parametrize(
    "words",
    [
        CAP,
        "Invalid max_tokens value, the valid range of max_tokens is [1, 2048]",
        "max_tokens (current value: 32000) must be between 0 and 2048",
        "`max_tokens` must be less than or equal to `2048`",
    ],
)
async def test_the_attempt_takes_the_servers_cap_and_escalates_if_it_cuts(gateway, backend, words):
    replies = [error(400, words), "Whole.", Say("Cut", finish="length")]
    backend.on(attempt=replies, readout=score(1))
    reasons = [(await gateway.chat(max_tokens=32_000)).reason for _ in range(2)]
    assert reasons == ["verified", "context_overflow"]
    assert [call.body["max_tokens"] for call in backend.asked("attempt")] == [32_000, 2048, 2048]
    assert backend.last("serve").body["max_tokens"] == 32_000


@pytest.mark.parametrize(
    ("format", "effort"),
    [
        (CHAT, {"reasoning_effort": "xhigh"}),
        (RESPONSES, {"reasoning": {"effort": "xhigh"}}),
        (MESSAGES, {"output_config": {"effort": "max"}}),
    ],
)
async def test_a_refused_effort_is_left_out_of_the_attempt_alone(start, backend, format, effort):
    gateway = await start(near={"format": format}, far={"format": format})
    backend.on(attempt=[error(400, "reasoning.effort is not supported"), "An answer."])
    assert (await gateway.post(format, question(format) | effort)).reason == "unverified"
    assert not effort.keys() & backend.last("attempt").body.keys()
    assert effort.items() <= backend.last("serve").body.items()


async def test_a_cap_outlasts_a_call_that_began_before_it_was_known(gateway, backend):
    attempted = asyncio.Event()
    backend.on(typing=Say("chat", after=attempted), attempt=[error(400, CAP), "Whole."])
    first = asyncio.create_task(gateway.chat(max_tokens=32_000))
    await eventually(lambda: len(backend.asked("attempt")) == 2)
    attempted.set()
    await first
    await gateway.chat("Another.", max_tokens=32_000)
    assert backend.last("attempt").body["max_tokens"] == 2048


async def test_an_effort_that_the_operator_set_is_not_dropped(start, backend):
    gateway = await start(local={"reasoning_effort": "high"})
    backend.on(attempt=error(400, '"small" does not support thinking'))
    assert (await gateway.chat()).reason == "local_unavailable"
    assert len(backend.asked("attempt")) == 1


@pytest.mark.parametrize(
    ("name", "description", "others", "reason"),
    [
        ("Person", "", [], "unverified"),
        ("json", "", [BASH], "unverified"),
        ("reply", "Give the final response.", [BASH], "unverified"),
        ("look_up", "", [BASH], "tool_call"),
    ],
)
async def test_an_output_tool_is_known_by_more_than_its_usual_name(
    gateway, backend, name, description, others, reason
):
    tool = {"type": "function", "function": {"name": name, "description": description}}
    backend.on(attempt=Say(calls=[(name, {"age": 3})]))
    assert (await gateway.chat(tools=[tool, *others], tool_choice="required")).reason == reason
