"""A backend's reply, as a client of each format gets it from either tier."""

import json
import re

import pytest

from tests.support.samples import (
    CHAT,
    MESSAGES,
    PARTICULAR,
    RESPONSES,
    agent_run,
    question,
    tool,
)
from tests.support.script import Say, score
from tests.support.translation import accepted, scripted

LS = {"command": "ls"}
on_each_tier = pytest.mark.parametrize(
    ("model", "purpose"), [("direct", "serve"), ("gw", "attempt")]
)


def output_of(result, stream):
    return (result.events[-1]["response"] if stream else result.json)["output"]


@on_each_tier
@pytest.mark.parametrize("server", [CHAT, MESSAGES])
async def test_fault_9_calls_come_back_in_their_own_kind(
    start_in, backend, server, model, purpose, stream
):
    calls = [("patch", {"input": "*** End"}), ("spawn", LS), ("wait", LS), ("tool_search", LS)]
    backend.on(**{purpose: Say(calls=calls)})
    body = PARTICULAR[RESPONSES] | {"model": model, "stream": stream}
    result = await (await start_in(server)).post(RESPONSES, body)
    patch, spawn, wait, search = output_of(result, stream)
    assert (patch["type"], patch["input"]) == ("custom_tool_call", "*** End")
    assert (spawn["name"], spawn["namespace"]) == ("spawn", "agents")
    assert (wait["type"], "namespace" in wait) == ("function_call", False)
    assert (search["type"], search["arguments"]) == ("tool_search_call", LS)


async def test_fault_9_a_name_that_had_to_change_changes_back(start_in, backend, stream):
    name = "mcp__files.read/" + "x" * 60
    backend.on(serve=lambda call: Say(calls=[(call.tool_names()[0], LS)]))
    body = question(RESPONSES, model="direct", tools=[tool(RESPONSES, name)], stream=stream)
    result = await (await start_in(MESSAGES)).post(RESPONSES, body)
    assert output_of(result, stream)[0]["name"] == name


async def test_fault_6_cut_arguments_escalate(start_in, backend, server):
    backend.on(attempt=Say(calls=[("bash", '{"command": "rm -')], finish="tool_calls"))
    result = await (await start_in(server)).post(MESSAGES, agent_run(MESSAGES, stream=True))
    assert (result.reason, b"rm -" in result.raw) == ("malformed_tool_call", False)


@pytest.mark.parametrize(
    ("attempt", "reason"),
    [
        (Say(""), "unverified"),
        (Say(refusal="I will not."), "unverified"),
        (Say("Half of it", finish="content_filter"), "unverified"),
        (Say("An answer", frames=-1), "local_unavailable"),
        (Say("An answer", prompt_tokens=50), "context_overflow"),
    ],
    ids=["fault-4", "fault-11-refusal", "fault-11-filter", "fault-12", "fault-3"],
)
async def test_a_faulty_attempt_escalates_in_any_format(start_in, backend, server, attempt, reason):
    backend.on(attempt=attempt, readout=score(1), deliberation="yes")
    body = question(CHAT, "word " * 5000, stream=True)
    result = await (await start_in(server)).post(CHAT, body)
    assert (result.reason, result.text) == (reason, "capable answer")


async def test_fault_5_the_limit_is_clamped_in_any_format(start_in, backend, server):
    gateway = await start_in(server, local={"context_window": 20_000})
    thinking = {"type": "enabled", "budget_tokens": 31_999}
    await gateway.post(MESSAGES, question(MESSAGES, max_tokens=64_000, thinking=thinking))
    field = "max_output_tokens" if server == RESPONSES else "max_tokens"
    assert 19_000 < backend.last("attempt").body[field] < 20_000
    assert backend.last("serve").body[field] == 64_000


@pytest.mark.parametrize("server", [CHAT, MESSAGES])
async def test_fault_11_an_unknown_stop_is_never_a_clean_end(start_in, backend, server):
    backend.on(serve=Say("Half", finish="out_of_memory"))
    result = await (await start_in(server)).post(RESPONSES, question(RESPONSES, model="direct"))
    assert result.json["status"] == "incomplete"


async def test_fault_18_cached_tokens_are_not_counted_twice(gateway, backend, stream):
    backend.on(serve=Say("Hi", prompt_tokens=100, cached_tokens=75))
    result = await gateway.post(MESSAGES, question(MESSAGES, model="direct", stream=stream))
    usage = (result.events[-2] if stream else result.json)["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (25, 75)


async def test_fault_22_half_an_emoji_in_either_direction(start_in, backend, client, server):
    backend.on(serve="cut \ud83d")
    body = agent_run(client, "call_1", output="cut \ud83d")
    result = await (await start_in(server)).post(client, body)
    assert backend.last("serve").results() == [("call_1", "cut \ufffd")]
    assert re.search("cut [\ufffd\ud83d]", json.dumps(result.json, ensure_ascii=False))


@pytest.mark.parametrize("server", [MESSAGES, RESPONSES])
async def test_a_chat_client_sees_reasoning_as_plain_text(start_in, backend, server):
    backend.on(serve=Say("Hi", reasoning="Hm.", signed=True))
    result = await (await start_in(server)).chat(model="direct")
    assert result.json["choices"][0]["message"]["reasoning_content"] == "Hm."


@pytest.mark.slow
async def test_the_clients_vendor_would_take_the_reply_back(
    start_in, connect, backend, client, server, stream
):
    """Whichever tier served it, it has no unsigned reasoning and no id that is invalid or taken."""
    sdk = connect(client, await start_in(server))
    ids = ["functions.bash:0", "z" * 70, "", "twice", "twice", "call_1"]
    say = Say("Looking.", [("bash", {"command": id}, id) for id in ids], reasoning="Unsigned.")
    backend.on(serve=say, attempt=say)
    for model in ("direct", "gw"):
        body = agent_run(client, "call_1", model=model)
        heard = await sdk.ask(body, stream)
        assert (heard.text, heard.thoughts) == ("Looking.", [])
        assert [arguments["command"] for *_, arguments in heard.calls] == ids
        assert len({id for id, *_ in heard.calls}) == len(ids)
        sdk.answer(body, heard, "fine")
        accepted(client, json.loads(json.dumps(body, default=as_sent)))


@pytest.mark.parametrize(
    ("text", "kept"), [("\n\n" * 9, False), ("\n" * 13 + "Hi" + " " * 30, True)]
)
@pytest.mark.slow
async def test_fault_15_no_blank_block_reaches_a_messages_client(
    start_in, connect, backend, server, stream, text, kept
):
    sdk = connect(MESSAGES, await start_in(server))
    say = Say(text, [("bash", LS)])
    backend.on(serve=say, attempt=say)
    for model in ("direct", "gw"):
        heard = await sdk.ask(agent_run(MESSAGES, model=model), stream)
        kinds = [block.type for block in heard.entries[0]["content"]]
        assert (heard.text, kinds) == (text * kept, ["text"] * kept + ["tool_use"])


def as_sent(model):
    return model.model_dump(
        exclude_unset=True, exclude_none=True, exclude=getattr(model, "__api_exclude__", None)
    )


async def test_fault_7_a_relayed_stream_gives_each_call_an_index(start, connect, backend):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "big"}
        return f"data: {json.dumps(head | {'choices': [choice]})}\n\n"

    def call(id):
        function = {"name": "bash", "arguments": json.dumps({"command": id})}
        return chunk({"tool_calls": [{"index": 0, "id": id, "function": function}]})

    frames = [chunk({"role": "assistant"}), call("a"), call("b"), chunk({}, "tool_calls")]
    backend.on(serve=Say(body="".join([*frames, "data: [DONE]\n\n"]).encode()))
    heard = await connect(CHAT, await start()).ask(agent_run(CHAT, model="direct"), stream=True)
    assert heard.calls == [(id, "bash", {"command": id}) for id in "ab"]


@pytest.mark.parametrize("format", [CHAT, MESSAGES, RESPONSES])
async def test_a_sound_reply_is_relayed_byte_for_byte(start_in, backend, format, stream):
    body = agent_run(format, model="direct", stream=stream)
    say = Say("Looking.", [("bash", LS)], reasoning="Hm.", signed=True)
    reply = scripted(format, say, body)[stream]
    backend.on(serve=Say(body=reply))
    assert (await (await start_in(format)).post(format, body)).raw == reply
