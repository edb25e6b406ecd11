"""The official SDKs, in all nine pairings, whole and through their stream helpers."""

import math

import anthropic
import openai
import pytest
from pydantic import BaseModel

from tests.support.samples import CHAT, MESSAGES, RESPONSES, agent_run, question
from tests.support.script import OUTPUT_TOKENS, Say, error
from tests.support.sdks import API_ERRORS

TEXT = 'Two files: "naïve.py" and 😀\u2028.md\n\ndata: [DONE]'
CALLS = [("bash", {"command": "ls 'é'"}), ("bash", {"command": "pwd"})]


@pytest.mark.slow
async def test_a_tool_loop_on_each_tier(start_in, connect, backend, client, server, stream):
    sdk = connect(client, await start_in(server))
    for model, purpose in (("direct", "serve"), ("gw", "attempt")):
        script = [Say("Looking.", CALLS), Say(TEXT, prompt_tokens=100, cached_tokens=75)]
        backend.on(**{purpose: script}, deliberation="yes")
        body = agent_run(client, model=model)
        step = await sdk.ask(body, stream)
        assert (step.text, step.stop) == ("Looking.", "tool_calls")
        assert [(name, arguments) for _, name, arguments in step.calls] == CALLS
        sdk.answer(body, step, "a b")
        last = await sdk.ask(body, stream)
        assert backend.last(purpose).calls() == step.calls
        assert backend.last(purpose).results() == [(id, "a b") for id, *_ in step.calls]
        assert (last.text, last.stop, last.tokens) == (TEXT, "stop", (100, 75, OUTPUT_TOKENS))


async def test_fault_11_stops_and_refusals(start_in, connect, backend, client, server, stream):
    sdk = connect(client, await start_in(server))
    for say, stop in (
        (Say("Half", finish="length"), "length"),
        (Say("Half", finish="content_filter"), "content_filter"),
        (Say(refusal="I will not."), "content_filter"),
    ):
        backend.on(serve=say)
        heard = await sdk.ask(question(client, model="direct"), stream)
        assert (heard.text, heard.stop) == (say.text or say.refusal, stop)


async def test_errors_keep_their_status_and_wording(start_in, connect, backend, client, server):
    sdk = connect(client, await start_in(server))
    backend.on(serve=error(429, "Slow down.", {"retry-after": "9"}))
    for stream in (False, True):
        with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)) as raised:
            await sdk.ask(question(client, model="direct"), stream)
        body = raised.value.body
        assert (body["error"] if client == MESSAGES else body)["message"] == "Slow down."
        assert raised.value.response.headers["retry-after"] == "9"


async def test_fault_12_a_cut_stream_raises(start_in, connect, backend, client, server):
    sdk = connect(client, await start_in(server))
    for then, wording in (("end", "before its last"), ("drop", "closed"), ("error", "Overloaded")):
        backend.on(serve=Say("Half of a long reply", CALLS, frames=-1, then=then))
        with pytest.raises(API_ERRORS, match=wording):
            await sdk.ask(question(client, model="direct"), stream=True)


@pytest.mark.slow
async def test_fault_20_keep_alives_disturb_no_sdk(start_in, connect, backend, client, server):
    gateway = await start_in(server, tables={"server": {"keepalive_seconds": 0.002}})
    sdk = connect(client, gateway)
    backend.on(attempt=[Say(calls=CALLS, delay=0.01), Say("No.", delay=0.01)])
    backend.on(serve=[Say(TEXT), error(529, "Overloaded")])
    assert len((await sdk.ask(agent_run(client), stream=True)).calls) == 2
    assert (await sdk.ask(agent_run(client), stream=True)).text == TEXT
    with pytest.raises(API_ERRORS, match="Overloaded"):
        await sdk.ask(agent_run(client), stream=True)


@pytest.mark.parametrize("server", [CHAT, RESPONSES])
@pytest.mark.parametrize(
    ("client", "asking"),
    [(CHAT, {"logprobs": True}), (RESPONSES, {"include": ["message.output_text.logprobs"]})],
)
async def test_logprobs_carry_over(start_in, connect, backend, client, asking, server, stream):
    sdk = connect(client, await start_in(server))
    backend.on(serve=Say("yes", top={"yes": 0.75, "no": 0.25}))
    heard = await sdk.ask(question(client, model="direct", top_logprobs=2, **asking), stream)
    (token,) = heard.logprobs
    top = {each.token: math.exp(each.logprob) for each in token.top_logprobs}
    assert (token.token, top) == ("yes", pytest.approx({"yes": 0.75, "no": 0.25}))


class City(BaseModel):
    name: str


async def test_the_sdks_parse_structured_output(start_in, connect, backend, client, server):
    sdk = connect(client, await start_in(server)).client
    backend.on(serve='{"name": "Paris"}')
    body = question(client, model="direct")
    if client == CHAT:
        reply = await sdk.chat.completions.parse(**body, response_format=City)
        parsed = reply.choices[0].message.parsed
    elif client == MESSAGES:
        parsed = (await sdk.messages.parse(**body, output_format=City)).parsed_output
    else:
        parsed = (await sdk.responses.parse(**body, text_format=City)).output_parsed
    assert parsed == City(name="Paris")
    assert '"required": ["name"]' in backend.last("serve").text


@pytest.mark.parametrize("client", [CHAT, MESSAGES])
async def test_both_sdks_list_the_routes(start, connect, client):
    models = connect(client, await start(aliases=["claude-*"])).client.models
    assert [model.id async for model in models.list()] == ["gw", "direct", "gw:local", "gw:capable"]
    assert (await models.retrieve("claude-haiku-5")).id == "gw"
    with pytest.raises((openai.NotFoundError, anthropic.NotFoundError), match="The routes are"):
        await models.retrieve("other")


async def test_fault_21_tool_blocks_are_counted(start_in, connect, backend, server):
    messages = connect(MESSAGES, await start_in(server)).client.messages

    async def count(*ids):
        body = agent_run(MESSAGES, *ids, output="word " * 400)
        del body["max_tokens"]
        return (await messages.count_tokens(**body)).input_tokens

    assert 450 < await count("call_1") - await count() < 600
    assert [call.body["model"] for call in backend.calls] == ["big", "big"] * (server == MESSAGES)
