"""What a request says in each other format, and what is refused because it cannot be said."""

import json
from copy import deepcopy

import pytest

from tests.support.samples import (
    CHAT,
    LINK,
    MESSAGES,
    PARTICULAR,
    PDF,
    PNG,
    PNG_URL,
    PORTABLE,
    RESPONSES,
    SCHEMA,
    agent_run,
    history_of,
    question,
    step,
    tool,
)
from tests.support.script import Say, error
from tests.support.translation import accepted, decoded, sent
from vouchgate.errors import RequestError

NAMED = {"name": "answer", "schema": SCHEMA, "strict": True}
SETTINGS = {
    CHAT: {
        "tool_choice": {"type": "function", "function": {"name": "bash"}},
        "parallel_tool_calls": False,
        "response_format": {"type": "json_schema", "json_schema": NAMED},
    },
    MESSAGES: {
        "tool_choice": {"type": "tool", "name": "bash", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    },
    RESPONSES: {
        "tool_choice": {"type": "function", "name": "bash"},
        "parallel_tool_calls": False,
        "text": {"format": {"type": "json_schema", **NAMED}},
    },
}


def translated(client, body, server, **options):
    return sent(decoded(client, body), server, **options)


def test_text_media_calls_and_settings_carry_over(client, server):
    got = translated(client, PORTABLE[client], server)
    assert got.texts() == ["Be brief.", "Look at these.", "Mind the style."]
    assert (got.calls(), got.results()) == (
        [("call_1", "bash", {"command": "ls"})],
        [("call_1", "fine")],
    )
    assert [got.text.count(each) for each in (PNG, LINK, PDF, "a.pdf")] == [1, 1, 1, 1]
    assert (SETTINGS[server] | {"temperature": 0.5}).items() <= got.body.items()
    assert [value for name, value in got.body.items() if name.startswith("max_")] == [200]


@pytest.mark.parametrize("server", [CHAT, RESPONSES])
def test_an_image_in_a_result_reaches_the_model(server):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    body = agent_run(MESSAGES, "call_1", output=[{"type": "text", "text": "A shot."}, image])
    got = translated(MESSAGES, body, server)
    assert (got.results(), got.text.count(PNG_URL)) == ([("call_1", "A shot.")], 1)


@pytest.mark.parametrize("server", [CHAT, RESPONSES])
def test_a_failed_result_says_so_where_there_is_no_flag(server):
    body = agent_run(MESSAGES, "call_1", output="no such thing")
    body["messages"][-1]["content"][0]["is_error"] = True
    assert translated(MESSAGES, body, server).results() == [("call_1", "Error:\nno such thing")]


@pytest.mark.parametrize(
    ("client", "fields"),
    [
        (CHAT, {"reasoning_effort": "medium"}),
        (RESPONSES, {"reasoning": {"effort": "medium"}}),
        (MESSAGES, {"thinking": {"type": "adaptive"}, "output_config": {"effort": "medium"}}),
        (MESSAGES, {"thinking": {"type": "enabled", "budget_tokens": 8000}, "max_tokens": 9000}),
    ],
)
def test_effort_carries_over(client, fields, server):
    body = translated(client, question(client, **fields), server).body
    config = body.get("reasoning") or body.get("output_config") or {}
    if client == server:
        assert fields.items() <= body.items()
    else:
        assert body.get("reasoning_effort", config.get("effort")) == "medium"


def test_anthropic_gets_a_schema_that_it_takes_with_no_rule_lost():
    schema = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 18}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "person", "schema": schema}}
    body = translated(CHAT, question(CHAT, response_format=wanted), MESSAGES).body
    assert body["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"age": {"type": "integer", "description": '{"minimum":18}'}},
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "schema", [SCHEMA | {"required": []}, {"type": "array", "items": SCHEMA}], ids=["open", "array"]
)
def test_strict_is_off_for_a_schema_that_openai_would_refuse(schema):
    body = question(MESSAGES, output_config={"format": {"type": "json_schema", "schema": schema}})
    named = translated(MESSAGES, body, CHAT).body["response_format"]["json_schema"]
    assert (named["schema"], named["strict"]) == (schema, False)


@pytest.mark.parametrize("client", [CHAT, RESPONSES])
def test_a_blank_user_message_still_ends_the_assistants_turn(client, server):
    body = question(client)
    history_of(body).extend(
        [{"role": "assistant", "content": "Yes?"}, {"role": "user", "content": ""}]
    )
    assert history_of(translated(client, body, server).body)[-1]["role"] == "user"


AUDIO = {"type": "input_audio", "input_audio": {"data": "UklG", "format": "wav"}}
FILE_ID = {"type": "input_file", "file_id": "file-1"}


@pytest.mark.parametrize(
    ("client", "fields", "server", "named"),
    [
        (RESPONSES, {"previous_response_id": "resp_1"}, CHAT, "`previous_response_id`"),
        (RESPONSES, {"conversation": "conv_1"}, MESSAGES, "`conversation`"),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "a"}]}, CHAT, "`item_reference`"),
        (RESPONSES, {"tools": [{"type": "local_shell"}]}, CHAT, "`local_shell`"),
        (RESPONSES, {"tool_choice": {"type": "web_search"}}, CHAT, "`tool_choice`"),
        (RESPONSES, {"text": [FILE_ID]}, MESSAGES, "`file_id`"),
        (CHAT, {"n": 2}, MESSAGES, "`n`"),
        (CHAT, {"logit_bias": {"42": -100}}, RESPONSES, "`logit_bias`"),
        (CHAT, {"text": [AUDIO]}, MESSAGES, "audio"),
        (MESSAGES, {"stop_sequences": list("abcde")}, CHAT, "over 4 stop sequences"),
        (MESSAGES, {"compaction": {"type": "summarize"}}, CHAT, "`compaction`"),
        (MESSAGES, {"resumption": {"type": "enabled", "token": "t"}}, CHAT, "`resumption`"),
        (MESSAGES, {"container": "container_1"}, RESPONSES, "`container`"),
        (MESSAGES, {"tools": [{"type": "bash_20250124", "name": "bash"}]}, CHAT, "`bash_2025"),
    ],
)
async def test_what_cannot_be_said_is_a_400(start_in, backend, client, fields, server, named):
    result = await (await start_in(server)).post(client, question(client, **fields))
    assert (result.status, backend.asked("serve")) == (400, [])
    assert named in result.json["error"]["message"]


async def test_a_stored_conversation_goes_to_the_provider_that_has_it(start_in, backend):
    gateway = await start_in(RESPONSES)
    result = await gateway.post(RESPONSES, question(RESPONSES, previous_response_id="resp_1"))
    assert (result.reason, backend.purposes) == ("unsupported_content", ["serve"])
    assert backend.last("serve").body["previous_response_id"] == "resp_1"


def test_a_call_in_a_users_message_is_refused():
    body = agent_run(CHAT, "call_1")
    body["messages"][1]["role"] = "user"
    with pytest.raises(RequestError, match="`user` message holds a tool call"):
        translated(CHAT, body, RESPONSES)


def test_fault_9_hosted_tools_stay_only_with_their_provider(client, server):
    request = decoded(client, PARTICULAR[client])
    assert "web_search" not in sent(request, server, attempt=True).text
    assert ("web_search" in sent(request, server).text) == (client == server)


def test_fault_9_hosted_work_with_a_call_id_is_no_step(server):
    kinds = ("clock_call", "clock_call_output", "program", "program_output")
    body = agent_run(RESPONSES, "call_1")
    body["input"][1:1] = [{"type": kind, "call_id": f"hosted_{kind[0]}"} for kind in kinds]
    got = translated(RESPONSES, body, server, attempt=True)
    assert (len(got.calls()), len(got.results()), "hosted_" in got.text) == (1, 1, False)


@pytest.mark.parametrize("server", [CHAT, MESSAGES])
def test_fault_9_every_kind_of_tool_becomes_a_function(server):
    got = translated(RESPONSES, PARTICULAR[RESPONSES], server)
    assert got.tool_names() == ["patch", "spawn", "tool_search", "wait"]
    assert got.calls()[0] == ("call_1", "patch", {"input": "*** Begin"})
    assert "start: /.+/" in got.text


@pytest.mark.parametrize("client", [MESSAGES, RESPONSES])
def test_fault_10_a_translation_into_chat_has_one_system_message(client):
    own = {"system" if client == MESSAGES else "instructions": "A"}
    body = agent_run(client, "call_1", **own)
    history_of(body).insert(0, {"role": "system", "content": "B"})
    history_of(body).insert(-1, {"role": "system", "content": "C"})
    got = translated(client, body, CHAT).body["messages"]
    assert [message["role"] for message in got] == ["system", "user", "assistant", "tool", "user"]
    assert (got[0]["content"], got[-1]["content"]) == ("A\n\nB", "C")


@pytest.mark.parametrize(
    ("format", "refusal"),
    [
        (MESSAGES, "messages.1.role: Input should be 'user' or 'assistant'"),
        (RESPONSES, "Cannot determine type of 'item'"),
    ],
)
async def test_fault_10_a_server_that_knows_less_of_its_format_gets_plain_attempts(
    start_in, backend, format, refusal
):
    gateway = await start_in(format)
    backend.on(attempt=[error(400, refusal), Say(calls=[("bash", {"command": "pwd"})])])
    body = agent_run(format, "call_1")
    history_of(body).append({"role": "system", "content": "Mind the style."})
    assert [(await gateway.post(format, body)).reason for _ in range(2)] == ["tool_call"] * 2
    last = [history_of(call.body)[-1] for call in backend.asked("attempt")]
    assert [message["role"] for message in last] == ["system", "user", "user"]


def test_fault_13_reasoning_goes_back_only_to_its_provider(client, server):
    request = decoded(client, PARTICULAR[client])
    seal = {CHAT: "Hm.", MESSAGES: "sig1", RESPONSES: "enc1"}[client]
    assert (seal in sent(request, server).text) == (client == server)
    assert ("Hm." in sent(request, server).text) == (client == server != RESPONSES)
    assert (seal in sent(request, server, attempt=True).text) == (client == server == CHAT)


def test_fault_14_ids_are_rewritten_alike_each_time_and_never_collide(client, server):
    ids = ["functions.Bash:0", "functions_Bash_0", "functions.Bash.0", "call_ok"]
    ids += ["x" * 42 + "a", "x" * 42 + "b", "y" * 70, "functions.Bash:0"]
    got = translated(client, agent_run(client, *ids), server)
    calls = [id for id, *_ in got.calls()]
    assert calls == [id for id, _ in got.results()]
    assert len(set(calls)) == len(ids) - (client == server == CHAT)  # Chat lets an id come again
    assert calls[3] == "call_ok"
    earlier = translated(client, agent_run(client, *ids[:5]), server)
    assert earlier.calls() == got.calls()[:5]


@pytest.mark.parametrize("said", ["", " \n", None, [{"type": "text", "text": ""}]])
def test_fault_15_no_empty_block_goes_to_anthropic(said):
    body = agent_run(CHAT, "call_1", output="")
    body["messages"][1]["content"] = said
    _, call, result = translated(CHAT, body, MESSAGES).body["messages"]
    assert [block["type"] for block in call["content"]] == ["tool_use"]
    assert "content" not in result["content"][0]


@pytest.mark.parametrize("blocks", [False, True])
def test_fault_17_the_attribution_line_is_for_anthropic_alone(server, blocks):
    line = "x-anthropic-billing-header: cc_version=2.1; cch=1a2b3;"
    system = [{"type": "text", "text": text} for text in (line, "Be brief.")]
    body = question(MESSAGES, system=system if blocks else f"{line}\nBe brief.")
    assert translated(MESSAGES, body, server, attempt=True).texts() == ["Be brief.", "Hi"]
    assert (line in translated(MESSAGES, body, server).text) == (server == MESSAGES)


@pytest.mark.parametrize("server", [MESSAGES, RESPONSES])
def test_a_call_without_a_result_and_the_reverse_are_mended(server):
    body = agent_run(CHAT)
    body["messages"] += [step(CHAT, "call_1")[0], step(CHAT, "call_2", "late news")[1]]
    got = translated(CHAT, body, server)
    assert got.results() == [("call_1", "[This call has no result.]")]
    assert "late news" in got.texts()


def test_a_schema_that_is_a_union_at_the_top_is_flattened():
    union = {"anyOf": [SCHEMA, {"type": "object", "properties": {"path": {"type": "string"}}}]}
    body = question(CHAT, tools=[tool(CHAT, schema=deepcopy(union))])
    (written,) = translated(CHAT, body, MESSAGES).body["tools"]
    assert list(written["input_schema"]["properties"]) == ["command", "path"]
    assert json.loads(written["description"].partition("schema: ")[2]) == union


@pytest.mark.parametrize("samples", [PORTABLE, PARTICULAR])
def test_the_samples_are_valid_as_they_stand(client, samples):
    assert accepted(client, samples[client]).calls()
