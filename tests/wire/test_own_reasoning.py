"""A Chat model gets its own signatures and reasoning back, and no other model does."""

import json

import pytest

from tests.support.gateway import bearer
from tests.support.histories import BASH, OK, decoded, run, user
from tests.support.samples import CHAT, agent_run
from tests.support.script import Say
from vouchgate import wire
from vouchgate.conversation.messages import Reasoning, Text
from vouchgate.conversation.reply import assemble
from vouchgate.wire.outbound import encode_for

CALL = {
    "id": "call_1",
    "type": "function",
    "function": {"name": "bash", "arguments": '{"command":"ls"}'},
}
SIGNED = CALL | {"extra_content": {"google": {"thought_signature": "real"}}}
TEXT = {"type": "reasoning.text", "index": 0}
DETAILS = [TEXT | {"text": "Let me look.", "signature": "real"}]
DELTAS = [
    {"reasoning_content": "Let me ", "reasoning_details": [TEXT | {"text": "Let me "}]},
    {"reasoning_content": "look.", "reasoning_details": [TEXT | {"text": "look."}]},
    {"reasoning_details": [TEXT | {"signature": "real"}]},
    {"tool_calls": [SIGNED | {"index": 0}]},
]


def signed_step(call):
    if not call.body.get("stream"):
        message = {"role": "assistant", "reasoning_content": "Let me look."}
        message |= {"reasoning_details": DETAILS, "tool_calls": [SIGNED]}
        return Say(body={"choices": [{"message": message, "finish_reason": "tool_calls"}]})
    chunks = [json.dumps({"choices": [{"index": 0, "delta": delta}]}) for delta in DELTAS]
    return Say(body="".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"]).encode())


@pytest.mark.parametrize("profile", ["gemini", "deepseek"])
async def test_what_a_client_drops_goes_back_for_it_alone(start, backend, client, stream, profile):
    backend.on(serve=[signed_step, "Done."])
    gateway = await start(cloud={"profile": profile})
    await gateway.post(client, agent_run(client, model="direct", stream=stream), bearer("one"))
    for key in ("one", "another"):
        await gateway.post(client, agent_run(client, "call_1", model="direct"), bearer(key))
    _, own, others = backend.asked("serve")
    step = own.body["messages"][1]
    if profile == "gemini":
        assert step["tool_calls"][0]["extra_content"] == SIGNED["extra_content"]
        assert step["reasoning_details"] == DETAILS
    else:
        assert step["reasoning_content"] == "Let me look."
    assert ("real" in others.text, "look" in others.text) == (False, False)


async def test_a_plain_passthrough_gets_nothing_added(gateway, backend):
    backend.on(serve=[signed_step, "Done."])
    for ids in ((), ("call_1",)):
        await gateway.post(CHAT, body := agent_run(CHAT, *ids, model="direct"))
    assert backend.last("serve").body["messages"] == body["messages"]


async def test_the_local_model_sees_no_other_providers_signatures(gateway, backend):
    history = run(OK)
    history[1]["reasoning_details"] = DETAILS
    history[1]["tool_calls"][0]["extra_content"] = SIGNED["extra_content"]
    await gateway.chat(history, tools=[BASH])
    assert [call.purpose for call in backend.calls if "real" in call.text.split('"')] == ["serve"]
    assert backend.last("serve").body["messages"] == history


def test_mistrals_pieces_are_reasoning_and_text():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    text = {"type": "text", "text": "Paris."}
    message = {"role": "assistant", "content": [thinking, text]}
    reply = assemble(
        wire.CHAT.decode_reply(json.dumps({"choices": [{"message": message}]}).encode())
    )
    assert reply.parts == (Reasoning("Hm."), Text("Paris."))
    request = decoded([user("France?"), message, user("Sure?")])
    assert encode_for(wire.CHAT, request, attempt=True)["messages"][1]["content"] == [text]
    assert "Hm." not in str(encode_for(wire.MESSAGES, request))
