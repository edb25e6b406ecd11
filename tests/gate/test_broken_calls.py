"""What a client is told, and what is charged, when a model server's reply is no reply."""

import json

import pytest

from tests.support.gateway import eventually
from tests.support.samples import PATHS, question
from tests.support.script import Say

PAID = {"price": {"input": 100_000, "output": 0}}
DROP = Say(then="vanish")
PAGE = b"<html>\n\n<body>Sign in to the network</body>\n\n</html>"
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}
WHOLE = {"choices": [{"message": {"content": "Paris"}, "finish_reason": "stop"}], "usage": USAGE}


@pytest.mark.parametrize("stream", [False, True])
async def test_a_dropped_paid_call_is_sent_once_and_counts_toward_the_cap(start, backend, stream):
    backend.on(serve=DROP)
    cap = {"usd": 1, "per": "day"}
    gateway = await start(cloud=PAID, far={"max_retries": 2}, max_spend=cap)
    result = await gateway.chat(model="gw:capable", stream=stream)
    assert (result.status, len(backend.calls)) == (502, 1)
    assert "was sent the request and dropped it" in result.json["error"]["message"]
    await eventually(lambda: gateway.finished)
    (call,) = gateway.finished[0].calls
    assert (call.outcome, call.estimated, call.cost_usd > 1) == ("dropped", True, True)
    assert (await gateway.chat(model="gw:capable")).status == 402


async def test_a_dropped_call_that_costs_nothing_is_retried(start, backend):
    backend.on(attempt=[DROP, "Paris"])
    gateway = await start(near={"max_retries": 1})
    await gateway.chat()
    assert len(backend.asked("attempt")) == 2


async def test_a_dropped_call_moves_on_to_a_fallback(start, backend):
    backend.on(serve=[DROP, "Paris"])
    spare = {"targets.spare": {"id": "other", "llm_client": "far"}}
    gateway = await start(cloud={"fallbacks": ["spare"]}, far={"max_retries": 2}, tables=spare)
    assert (await gateway.chat(model="direct")).text == "Paris"
    assert [call.body["model"] for call in backend.calls] == ["big", "other"]


NO_STREAMS = {
    "a page": (PAGE, "text/html", "a web page"),
    "a page on one line": (b"<html></html>", "text/html", "a web page"),
    "a page after blank lines": (b"\n\n<html></html>", "text/html", "a web page"),
    "text": (b"Service paused\n\n", "text/plain", "before its last event"),
    "nothing": (b"", "application/json", "no stream events"),
    "an error": (b'{"error":\n\n{"message": "Slow down"}}', "application/json", "Slow down"),
    "a whole reply": (json.dumps(WHOLE).encode(), "application/json", "a whole JSON reply"),
}


@pytest.mark.parametrize("format", ["openai_chat", "anthropic_messages"])
@pytest.mark.parametrize(("body", "kind", "words"), NO_STREAMS.values(), ids=NO_STREAMS)
async def test_a_200_that_is_no_stream_is_a_502(gateway, backend, format, body, kind, words):
    backend.on(serve=Say(body=body, headers={"content-type": kind}))
    asked = question(format, stream=True) | {"model": "direct"}
    result = await gateway.send("POST", PATHS[format], json=asked)
    assert (result.status, words in result.json["error"]["message"]) == (502, True)


async def test_a_whole_reply_in_place_of_a_stream_is_charged_by_its_usage(gateway, backend):
    backend.on(serve=Say(body=WHOLE, headers={"content-type": "application/json"}))
    await gateway.chat(model="direct", stream=True)
    await eventually(lambda: gateway.finished)
    (call,) = gateway.finished[0].calls
    assert (call.outcome, call.input_tokens, call.output_tokens) == ("malformed", 7, 3)


async def test_a_page_that_calls_itself_a_stream_is_not_relayed(gateway, backend):
    backend.on(serve=Say(body=PAGE))
    result = await gateway.chat(model="direct", stream=True)
    assert (b"Sign in" in result.raw, b"a web page" in result.raw) == (False, True)


async def test_a_stream_under_another_content_type_is_relayed(gateway, backend):
    backend.on(serve=Say("Paris", headers={"content-type": "text/plain"}))
    assert (await gateway.chat(model="direct", stream=True)).text == "Paris"


async def test_a_429_whose_body_is_cut_keeps_its_retry_after(gateway, backend):
    backend.on(serve=Say(status=429, body=b'{"err', headers={"retry-after": "30"}, then="drop"))
    result = await gateway.chat(model="direct")
    assert (result.status, result.headers["retry-after"]) == (429, "30")
