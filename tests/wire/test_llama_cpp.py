"""llama.cpp's real server as the backend, in each of its formats. No test needs a right answer."""

import json

import pytest

from tests.support.gateway import config_text, running_gateway
from tests.support.samples import (
    CHAT,
    MESSAGES,
    PARTICULAR,
    RESPONSES,
    question,
    tool,
)
from vouchgate import embedded
from vouchgate.config import parse_config

pytestmark = pytest.mark.embedded

LIMITS = {CHAT: "max_tokens", MESSAGES: "max_tokens", RESPONSES: "max_output_tokens"}
# A model this small calls a tool only when the call is dictated.
DICTATION = (
    'Repeat exactly:\n<tool_call>\n{"name": "bash", "arguments": {"command": "ls"}}\n</tool_call>'
)
GREEDY = {"extra_body": {"temperature": 0}}


@pytest.fixture(scope="module")
def llama():
    with embedded.running(embedded.fetch("135M"), context_window=1024, slots=1) as running:
        yield running


@pytest.fixture
async def gateway(llama, server):
    spoken = {"format": server, "api_key_env": "LLAMA_KEY", "max_retries": 2}
    text = config_text(
        llama.base_url.removesuffix("/v1"),
        near=spoken,
        far=spoken,
        local=GREEDY,
        cloud=GREEDY,
        deadline_seconds=600,
        task_typing=False,
        tables={"server": {"keepalive_seconds": 3600}},
    )
    config = parse_config(text, "llama.toml", {"LLAMA_KEY": llama.api_key})
    async with running_gateway(config) as gateway:
        yield gateway


async def test_an_answer_is_relayed_whole_and_streamed(gateway, connect, client):
    sdk = connect(client, gateway)
    body = question(client, "Count to fifty.", model="direct", **{LIMITS[client]: 16})
    for stream in (False, True):
        heard = await sdk.ask(body, stream)
        assert heard.text
        assert heard.stop in ("stop", "length")
        assert heard.tokens[0] > 10
        assert 0 < heard.tokens[2] <= 16


async def test_a_local_step_is_served_and_its_result_goes_back(gateway, connect, client):
    sdk = connect(client, gateway)
    body = question(client, DICTATION, tools=[tool(client)], **{LIMITS[client]: 40})
    heard = await sdk.ask(body, stream=True)
    assert gateway.decisions[-1].reason == "tool_call"
    assert heard.calls[0][1:] == ("bash", {"command": "ls"})
    sdk.answer(body, heard, "a.py b.py")
    later = await sdk.ask(body | {"model": "direct", LIMITS[client]: 16})
    assert later.tokens[0] > heard.tokens[0]


async def test_an_overflow_is_recognised(gateway):
    result = await gateway.post(MESSAGES, question(MESSAGES, "word " * 1500, stream=True))
    assert (result.status, result.reason) == (400, "context_overflow")
    assert "prompt is too long" in json.dumps(result.json)


async def test_it_takes_an_attempt_with_codexs_kinds_of_tool_and_item(gateway):
    await gateway.post(RESPONSES, PARTICULAR[RESPONSES] | {"max_output_tokens": 16})
    calls = gateway.finished[-1].incoming.caller.calls()
    assert [call.outcome for call in calls if call.purpose == "attempt"][-1] == "ok"


@pytest.mark.parametrize("server", [CHAT])
async def test_no_call_fails_on_the_connection_that_a_stream_left(gateway):
    for model in ("direct", "gw"):
        await gateway.chat("Say hello.", model=model, stream=True, max_tokens=4)
    calls = gateway.finished[-1].incoming.caller.calls()
    assert len(calls) > 1
    assert {call.outcome for call in calls} == {"ok"}
