"""What agents ask of a gateway beside replies: model names, counts, keep-alives, a WebSocket."""

import asyncio
import json

import aiohttp
import pytest

from tests.support.samples import CHAT, MESSAGES, PATHS, RESPONSES, question
from tests.support.script import Say, error

COUNT = "/v1/messages/count_tokens"
ASKED = {"model": "gw", "messages": [{"role": "user", "content": "word " * 80}]}


@pytest.mark.parametrize(
    ("name", "route"),
    [
        ("claude-haiku-5-20261001", "gw"),
        ("claude-opus-5[1m]", "gw"),  # the brackets are the client's own
        ("claude-haiku-exact", "claude-haiku-exact"),
        ("claude-sonnet-5", "claude-haiku-exact"),
    ],
)
async def test_an_id_wins_and_then_the_first_alias(start, name, route):
    later = {"id": "claude-haiku-exact", "type": "passthrough", "target": "cloud"}
    tables = {"routes.later": later | {"aliases": ["claude-*"]}}
    gateway = await start(aliases=["claude-haiku-*", "claude-opus-5[1m]"], tables=tables)
    await gateway.chat(model=name)
    assert gateway.decisions[-1].route == route


@pytest.mark.parametrize("name", ["gpt-9", "Claude-haiku", "claude-\r\nx-evil: 1", "claude-" * 99])
async def test_an_unknown_model_is_a_404_that_lists_the_routes(start, backend, client, name):
    gateway = await start(aliases=["claude-*"], cloud={"id": "*"})
    result = await gateway.post(client, question(client, model=name))
    assert (result.status, backend.calls) == (404, [])
    assert "gw (also claude-*), direct" in result.json["error"]["message"]
    assert (result.json.get("type") == "error") == (client == MESSAGES)


async def test_a_star_sends_the_name_that_the_client_asked_for(start_in, backend, client, server):
    gateway = await start_in(server, aliases=["claude-*"], cloud={"id": "*"})
    for name in ("claude-haiku-5", "claude-opus-5"):
        result = await gateway.post(client, question(client, model=name))
        assert backend.last("attempt").body["model"] == "small"
        assert backend.last("serve").body["model"] == result.json["model"] == name
        assert result.headers["x-model-router-selected-model"] == name


async def test_a_count_is_the_models_own_under_the_clients_name(start_in, backend):
    gateway = await start_in(MESSAGES, aliases=["claude-*"], cloud={"id": "*"})
    backend.pages[COUNT] = {"input_tokens": 4242}
    body, beta = ASKED | {"model": "claude-haiku-5"}, {"anthropic-beta": "counting"}
    result = await gateway.send("POST", f"{COUNT}?beta=true", json=body, headers=beta)
    (call,) = backend.calls
    assert (result.json, call.body) == ({"input_tokens": 4242}, body)
    assert (call.headers["anthropic-beta"], gateway.decisions) == ("counting", [])


@pytest.mark.parametrize("page", [{}, {"input_tokens": "many"}, []])
async def test_a_server_that_cannot_count_gets_an_estimate(start_in, backend, page):
    gateway = await start_in(MESSAGES)
    backend.pages[COUNT] = page
    assert 100 <= (await gateway.send("POST", COUNT, json=ASKED)).json["input_tokens"] <= 120


async def test_a_bad_request_to_count_is_refused_in_anthropics_shape(gateway):
    result = await gateway.send("POST", COUNT, json={"model": "gw"})
    details = {"type": "invalid_request_error", "message": "The request has no `messages`."}
    assert (result.status, result.json) == (400, {"type": "error", "error": details})


async def test_a_websocket_gets_426(gateway):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await gateway.session.ws_connect(gateway.url + PATHS[RESPONSES])
    assert refusal.value.status == 426


@pytest.mark.parametrize(
    ("client", "signs", "last"),
    [
        (MESSAGES, ["ping", "ping"], "message_stop"),
        (RESPONSES, ["response.created", "response.in_progress"], "response.completed"),
    ],
)
async def test_fault_20_each_client_gets_the_traffic_it_counts(start, backend, client, signs, last):
    gateway = await start(tables={"server": {"keepalive_seconds": 0.005}})
    attempted = asyncio.Event()
    backend.on(attempt=Say("local answer", after=attempted))
    body = question(client, stream=True)
    async with gateway.session.post(gateway.url + PATHS[client], json=body) as response:
        early = [await response.content.readuntil(b"\n\n") for _ in signs]
        attempted.set()
        rest = await response.read()
    assert [json.loads(frame.partition(b"data:")[2])["type"] for frame in early] == signs
    assert json.loads(rest.rpartition(b"data:")[2])["type"] == last
    assert b"response.created" not in rest
    assert b"local answer" not in rest


@pytest.mark.parametrize("server", [CHAT, RESPONSES])
async def test_fault_2_an_overflow_has_the_words_that_claude_code_seeks(start_in, backend, server):
    gateway = await start_in(server)
    backend.on(serve=error(400, "Too much.", code="context_length_exceeded"))
    result = await gateway.post(MESSAGES, question(MESSAGES, model="direct"))
    assert (result.status, result.json["error"]["message"]) == (
        400,
        "prompt is too long: Too much.",
    )


async def test_fault_2_an_overflow_has_the_code_that_codex_seeks(start_in, backend):
    gateway = await start_in(MESSAGES)
    backend.on(serve=error(400, "prompt is too long: 9 tokens > 8 maximum"))
    result = await gateway.post(RESPONSES, question(RESPONSES, model="direct"))
    assert (result.status, result.json["error"]["code"]) == (400, "context_length_exceeded")
