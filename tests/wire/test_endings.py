"""How servers end a reply: their stop reasons, their counts, and errors inside a 200."""

import json

import pytest

from tests.support.samples import CHAT, MESSAGES, RESPONSES, question
from tests.support.script import Say, error, score
from vouchgate import wire
from vouchgate.conversation.messages import Text
from vouchgate.conversation.reply import Delta, Finish, Stop, assemble
from vouchgate.wire.stop_sequences import StopSequences

HALF = b'data: {"choices": [{"index": 0, "delta": {"content": "Half"}}]}\n\n'


@pytest.mark.parametrize(
    ("reasons", "stop"),
    [
        ("eos eos_token end_turn stop_sequence STOP", Stop.END),
        ("model_length max_tokens MAX_TOKENS", Stop.LENGTH),
        ("sensitive SAFETY", Stop.REFUSAL),
        ("abort insufficient_system_resource network_error repetition novel", Stop.UNKNOWN),
    ],
)
def test_each_servers_stop_reasons(reasons, stop):
    for reason in reasons.split():
        body = json.dumps({"choices": [{"message": {"content": "A"}, "finish_reason": reason}]})
        assert assemble(wire.CHAT.decode_reply(body.encode())).stop is stop


async def test_a_count_of_zero_proves_no_cut_prompt(start, backend, server, stream):
    backend.on(attempt=Say("Paris.", prompt_tokens=0), deliberation=Say("yes", prompt_tokens=0))
    gateway = await start(near={"format": server})
    assert (await gateway.chat("word " * 5000, stream=stream)).reason == "verified"


@pytest.mark.parametrize("body", [b"", b"data: [DONE]\n\n"])
async def test_an_empty_stream_is_no_answer(gateway, backend, body):
    backend.on(attempt=Say(body=body), serve=Say(body=body))
    result = await gateway.post(MESSAGES, question(MESSAGES, stream=True))
    assert (result.reason, result.status) == ("local_unavailable", 502)


@pytest.mark.parametrize(
    ("failure", "is_outage"),
    [
        (Say(body=HALF), False),
        (Say(body=HALF + b'{"error": "XML syntax error on line 7"}\n'), False),
        (Say(body=HALF + b'data: {"error": "error parsing tool call: raw"}\n\n'), False),
        (error(500, "error parsing tool call: raw='{'"), False),
        (Say(body=HALF, then="drop"), True),
    ],
)
async def test_a_failed_tool_parser_is_no_outage(start, backend, failure, is_outage):
    backend.on(attempt=[failure, "Paris."], readout=score(1))
    gateway = await start(near={"failure_cooldown_ms": 60_000}, task_typing=False)
    reasons = [(await gateway.chat(text, stream=True)).reason for text in "AB"]
    assert reasons == ["local_unavailable", "breaker_open" if is_outage else "verified"]


async def test_an_error_in_a_200_is_one_for_a_client_of_that_format(start_in, backend, server):
    backend.on(serve=Say(body={"type": "error", "error": {"message": "Overloaded"}}))
    result = await (await start_in(server)).post(server, question(server, model="direct"))
    assert (result.status, result.json["error"]["message"]) == (502, "Overloaded")


async def test_so_is_one_inside_a_choice(gateway, backend, stream):
    choice = {"index": 0, "finish_reason": "error", "error": {"message": "Overloaded"}}
    body = json.dumps({"choices": [choice]}).encode()
    backend.on(serve=Say(body=HALF + b"data: %s\n\ndata: [DONE]\n\n" % body if stream else body))
    result = await gateway.chat(model="direct", stream=stream)
    assert (result.events[-1] if stream else result.json)["error"]["message"] == "Overloaded"


@pytest.mark.parametrize("client", [CHAT, MESSAGES])
async def test_a_reply_in_responses_ends_at_the_stop(start_in, backend, client, stream):
    backend.on(serve="Action: look\nObservation: invented")
    stop = {"stop" if client == CHAT else "stop_sequences": ["\nObservation:"]}
    gateway = await start_in(RESPONSES)
    result = await gateway.post(client, question(client, stream=stream, **stop))
    assert (result.status, b"look" in result.raw, b"vented" in result.raw) == (200, True, False)
    assert (b'"stop_reason":"stop_sequence"' in result.raw) is (client == MESSAGES)


@pytest.mark.parametrize(("text", "kept"), [("a ENEND b", "a EN"), ("a EN", "a EN"), ("ENDx", "")])
def test_a_stop_sequence_is_found_however_the_text_is_split(text, kept):
    for size in range(1, len(text) + 1):
        events = [Delta(Text, text[at : at + size]) for at in range(0, len(text), size)]
        reply = assemble(StopSequences(["END", "x", ""]).cut([*events, Finish(Stop.END, None)]))
        assert (reply.text, reply.stop_sequence) == (kept, None if kept == text else "END")
