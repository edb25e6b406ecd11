"""Histories that a chat template cannot render as they are."""

import json

import pytest

from tests.support.histories import BASH, step, system, user
from tests.support.script import error, score
from vouchgate.wire.chat.template_rules import no_system_role, object_arguments, single_calls


def outline(fields):
    return [
        [call["id"][-1] for call in m["tool_calls"]] if "tool_calls" in m else m["content"]
        for m in fields["messages"]
    ]


def with_arguments(text):
    messages = [user("Go."), *step("a", "A")]
    messages[1]["tool_calls"][0]["function"]["arguments"] = text
    return messages


def arguments_in(fields):
    return json.loads(fields["messages"][1]["tool_calls"][0]["function"]["arguments"])


def test_each_call_is_followed_by_its_own_result():
    calls, first, second, _ = step("a", "A", "B", "C", narration="Looking.")
    stray = first | {"tool_call_id": "other", "content": "X"}
    fields = single_calls({"messages": [calls, second, stray, first, user("Go on.")]})
    assert outline(fields) == [["0"], "A", ["1"], "B", ["2"], "X", "Go on."]
    assert json.dumps(fields).count("Looking.") == 1


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ('{"a": "l', {"invalid_arguments": '{"a": "l'}),
        ("[1]", {"invalid_arguments": "[1]"}),
        ("", {}),
    ],
)
def test_arguments_become_an_object(text, mended):
    assert arguments_in(object_arguments({"messages": with_arguments(text)})) == mended


@pytest.mark.parametrize("rule", [single_calls, object_arguments, no_system_role])
def test_a_history_that_fits_is_left_alone(rule):
    fields = {"messages": [user("Go."), *step("a", "A")]}
    assert rule(fields) is fields


@pytest.mark.parametrize(
    ("words", "messages", "sent"),
    [
        (
            "This model only supports single tool-calls at once!",
            [user("Go."), *step("a", "A", "B")],
            ["Go.", ["0"], "A", ["1"], "B"],
        ),
        ("System role not supported", [system("Be brief."), user("Go.")], ["Be brief.\n\nGo."]),
        (
            "Unterminated string starting at: line 1 column 7 (char 6)",
            with_arguments('{"a": "l'),
            ["Go.", ["0"], "A"],
        ),
    ],
    ids=["parallel calls", "system role", "broken arguments"],
)
async def test_a_templates_refusal_is_obeyed(gateway, backend, words, messages, sent):
    backend.on(attempt=[error(400, words), "An answer."], readout=score(1))
    assert (await gateway.chat(messages, tools=[BASH])).reason == "verified"
    assert outline(backend.last("attempt").body) == sent
