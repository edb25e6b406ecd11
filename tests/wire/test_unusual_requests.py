"""Requests that no recorded client sends. Nothing in them may be lost without a word."""

import pytest

from tests.support.samples import CHAT, LINK, MESSAGES, RESPONSES, SCHEMA, question, tool
from tests.support.translation import decoded, sent
from vouchgate.errors import RequestError

TOOLS = [
    tool(RESPONSES),
    {"type": "web_search"},
    {"type": "tool_search", "execution": "client", "parameters": SCHEMA},
    {"type": "namespace", "name": "files", "tools": [tool(RESPONSES, "read")]},
]
PICTURE = {"type": "image", "source": {"type": "url", "url": LINK}}
ILLUSTRATED = {"type": "document", "source": {"type": "content", "content": [PICTURE]}}


def allowing(entry):
    choice = {"type": "allowed_tools", "mode": "required", "tools": [entry]}
    return {"tools": TOOLS, "tool_choice": choice}


def for_anthropic(schema):
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    return sent(decoded(CHAT, question(CHAT, response_format=wanted)), MESSAGES).body


def holding(value, **definitions):
    return {"type": "object", "properties": {"value": value}, "$defs": definitions}


@pytest.mark.parametrize(
    ("entry", "name"),
    [
        ({"type": "function", "name": "bash"}, "bash"),
        ({"type": "tool_search"}, "tool_search"),
        ({"type": "namespace", "name": "files"}, "read"),
    ],
)
def test_an_allowed_tool_of_any_kind_is_offered(entry, name):
    got = sent(decoded(RESPONSES, question(RESPONSES, **allowing(entry))), CHAT)
    assert (got.tool_names(), got.body["tool_choice"]) == ([name], "required")


@pytest.mark.parametrize(
    ("client", "fields", "server", "named"),
    [
        (RESPONSES, allowing({"type": "web_search"}), CHAT, "`tool_choice` cannot"),
        (RESPONSES, {"tools": [tool(CHAT)]}, CHAT, "needs its `name`"),
        (MESSAGES, {"tools": [{"input_schema": SCHEMA}]}, CHAT, "needs its `name`"),
        (CHAT, {"tools": [tool(RESPONSES)]}, MESSAGES, "belongs in `function`"),
        (CHAT, {"tools": [{"type": "browser_search"}]}, MESSAGES, "`browser_search` cannot"),
        (MESSAGES, {"text": [ILLUSTRATED]}, RESPONSES, "document with images"),
    ],
)
def test_what_would_be_lost_is_refused(client, fields, server, named):
    with pytest.raises(RequestError, match=named):
        sent(decoded(client, question(client, **fields)), server)


@pytest.mark.parametrize("server", [CHAT, MESSAGES])
def test_a_custom_call_stays_json_when_its_tool_is_no_longer_offered(server):
    body = question(RESPONSES)
    body["input"] += [
        {"type": "custom_tool_call", "call_id": "call_1", "name": "patch", "input": "*** Begin"},
        {"type": "custom_tool_call_output", "call_id": "call_1", "output": "fine"},
    ]
    calls = sent(decoded(RESPONSES, body), server).calls()
    assert calls == [("call_1", "patch", {"input": "*** Begin"})]


@pytest.mark.parametrize(
    "schema",
    [
        holding({"type": "array", "items": {"$ref": "#"}}),
        holding({"$ref": "#/$defs/a"}, a=holding({"$ref": "#/$defs/a"})),
        holding({"type": "string", "anyOf": [{"const": "a"}, {"const": "b"}]}),
    ],
    ids=["root", "definition", "union"],
)
def test_a_schema_that_anthropic_cannot_take_is_asked_for_in_words(schema):
    body = for_anthropic(schema)
    assert "output_config" not in body
    assert "matches this schema" in body["system"][0]["text"]


@pytest.mark.parametrize(("pattern", "place"), [("^a+$", "pattern"), ("^(?!a)", "description")])
def test_a_definition_is_kept_with_any_pattern_that_anthropic_takes(pattern, place):
    schema = holding({"$ref": "#/$defs/a"}, a={"type": "string", "pattern": pattern})
    kept = for_anthropic(schema)["output_config"]["format"]["schema"]["$defs"]["a"]
    assert kept.keys() == {"type", place}
    assert pattern in kept[place]
