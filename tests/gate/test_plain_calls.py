"""`/v1/embeddings` and `/v1/completions`."""

import asyncio
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import openai
import pytest
from aiohttp import web

from tests.support.gateway import bearer, config_text, eventually, running_gateway

DOLLAR_A_CALL = {"price": {"input": 250_000, "output": 0}}
USAGE = {"prompt_tokens": 4, "total_tokens": 4}
SPARE = {"targets.spare": {"id": "spare", "llm_client": "near"}}


@asynccontextmanager
async def serving(data_dir=None, **options):
    """A gateway, and a server whose `statuses` say how its next calls fail."""
    server = SimpleNamespace(bodies=[], models=[], statuses=[], usage=USAGE, left=False)

    async def handle(request):
        server.bodies.append(raw := await request.read())
        server.models.append((body := json.loads(raw))["model"])
        if server.statuses:
            return web.json_response({"error": {"message": "No."}}, status=server.statuses.pop(0))
        if request.path == "/v1/embeddings":
            data = [{"index": 0, "embedding": [0.5] * 100}]
            return web.json_response({"data": data, "usage": server.usage})
        reply = {"id": "cmpl-7", "choices": [{"index": 0, "text": body["model"]}], "usage": USAGE}
        if not body.get("stream"):
            return web.json_response(reply)
        await (response := web.StreamResponse()).prepare(request)
        await response.write(f"data: {json.dumps(reply)}\n\n".encode())
        if body["prompt"] == "hang":
            try:
                await asyncio.Event().wait()
            finally:
                server.left = True
        if body["prompt"] != "cut":
            await response.write(b"data: [DONE]\n\n")
        return response

    (app := web.Application()).router.add_post("/v1/{path:embeddings|completions}", handle)
    await (runner := web.AppRunner(app, handler_cancellation=True)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    text = config_text(f"http://127.0.0.1:{runner.addresses[0][1]}", **options)
    try:
        async with running_gateway(text, data_dir) as gateway:
            yield gateway, server
    finally:
        await runner.cleanup()


def embed(gateway, model="gw", headers=None, **fields):
    body = {"model": model, "input": "a cat", **fields}
    return gateway.send("POST", "/v1/embeddings", json=body, headers=headers)


def complete(gateway, model="gw", prompt="def f", **fields):
    body = {"model": model, "prompt": prompt, **fields}
    return gateway.send("POST", "/v1/completions", json=body)


@pytest.mark.filterwarnings("ignore:deprecated")
async def test_the_sdk_embeds_and_completes():
    async with (
        serving() as (gateway, _),
        openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="k") as sdk,
    ):
        assert (await sdk.embeddings.create(model="direct", input="a")).data[0].embedding[0] == 0.5
        assert (await sdk.completions.create(model="gw", prompt="a")).choices[0].text == "big"
        chunks = await sdk.completions.create(model="gw:local", prompt="a", stream=True)
        assert [chunk.choices[0].text async for chunk in chunks] == ["small"]


async def test_a_completion_is_found_by_the_id_in_its_body(tmp_path, stream):
    async with serving(tmp_path) as (gateway, _):
        await complete(gateway, "gw", "a", stream=stream)
        assert (await gateway.send("GET", "/v1/decisions/cmpl-7")).status == 200


async def test_only_the_name_changes():
    async with serving(cloud={"id": "*", "extra_body": {"top_k": 1}}) as (gateway, server):
        body = b'{"input":[1.50, "\\u00e9"],"model":"mine","new":1e3,"stream":true}'
        pinned = {"x-vouchgate-route": "direct"}
        result = await gateway.send("POST", "/v1/embeddings", data=body, headers=pinned)
        assert (server.bodies, result.reason, result.json["usage"]) == (
            [body],
            "passthrough",
            USAGE,
        )
        assert result.headers["x-model-router-selected-model"] == "mine"


async def test_a_route_has_one_embedding_model():
    spared = {"fallbacks": ["spare"]}
    async with serving(mode="off", local=spared, cloud=spared, tables=SPARE) as (gateway, server):
        await gateway.kill_switch(True)
        assert (await embed(gateway)).tier == "local"
        assert (await embed(gateway, "gw:capable")).status == 400
        server.statuses = [503] * 3
        assert [(await embed(gateway, name)).status for name in ("gw", "direct")] == [503, 503]
        assert (await complete(gateway)).status == 200
        assert server.models == ["small", "small", "big", "big", "spare"]


@pytest.mark.parametrize("prompt", ["ACME-1", ["a", "ACME-1"], [1, 2], [[1]], ["a", 1]])
async def test_a_mark_or_token_ids_stay_local(prompt):
    async with serving(keep_local=["ACME"], local={"fallbacks": ["cloud"]}) as (gateway, server):
        assert (await complete(gateway, "gw:capable", prompt)).reason == "kept_local"
        server.statuses = [503]
        assert (await complete(gateway, "gw", prompt, stream=True)).status == 503
        await complete(gateway)
        assert server.models == ["small", "small", "big"]


@pytest.mark.parametrize(("over_budget", "status"), [("error", 402), ("local", 200)])
async def test_a_cap_counts_completions(over_budget, status, stream):
    cap = {"max_spend": {"usd": 1, "per": "day"}, "over_budget": over_budget}
    async with serving(cloud=DOLLAR_A_CALL, **cap) as (gateway, server):
        assert [(await complete(gateway, stream=stream)).status for _ in "ab"] == [200, status]
        assert ((await embed(gateway)).status, server.models.count("big")) == (200, 1)


async def test_a_key_has_its_routes_and_its_cap():
    key = {"key_env": "TEAM_KEYS", "routes": ["direct"], "max_spend": {"usd": 1, "per": "day"}}
    options = {"cloud": DOLLAR_A_CALL, "far": {"format": "openai_responses"}}
    async with serving(tables={"keys.team": key}, **options) as (gateway, _):
        results = [await embed(gateway, n, bearer("first-key")) for n in ("gw", "direct", "direct")]
        assert [one.status for one in (*results, await embed(gateway))] == [403, 200, 402, 401]


async def test_messages_has_neither():
    async with serving(far={"format": "anthropic_messages"}) as (gateway, server):
        for result in (await embed(gateway, "direct"), await complete(gateway, stream=True)):
            assert (result.status, result.json["error"]["code"]) == (400, "unsupported_endpoint")
        assert not server.bodies


async def test_a_retry_is_recorded_and_vectors_are_no_output(tmp_path):
    options = {"near": {"max_retries": 1}, "tables": {"ledger": {"record_text": True}}}
    async with serving(tmp_path, max_loss=0.05, **options) as (gateway, server):
        server.statuses, server.usage = [503], None
        result = await embed(gateway)
        calls = [(one.outcome, one.output_tokens) for one in gateway.finished[0].calls]
        assert calls == [("unavailable", 0), ("ok", 0)]
        explained = (await gateway.send("GET", f"/v1/decisions/{result.id}")).json
        assert (explained["mode"], explained["outcome"]) == ("passthrough", "served")
        assert (await gateway.send("GET", "/v1/stats")).status == 200
        assert b'reason="requested",route="gw"' in (await gateway.send("GET", "/metrics")).raw


async def test_a_stream_holds_its_slot_until_the_client_leaves():
    async with serving(local={"max_concurrent": 1}) as (gateway, server):
        body = {"model": "gw:local", "prompt": "hang", "stream": True}
        async with gateway.session.post(f"{gateway.url}/v1/completions", json=body):
            assert (await embed(gateway)).status == 503
        await eventually(lambda: server.left and len(gateway.finished) == 2)
        assert "error" in (await complete(gateway, "gw:local", "cut", stream=True)).events[-1]
        await eventually(lambda: len(gateway.finished) == 3)
        assert [one.outcome for one in gateway.finished] == ["failed", "cancelled", "failed"]


async def test_an_embedding_is_not_the_users_latest_request(tmp_path):
    async with serving(tmp_path) as (gateway, _):
        asked = await gateway.send("POST", "/v1/completions", json={"model": "gw", "prompt": "A"})
        await embed(gateway)
        assert (await gateway.send("GET", "/v1/decisions/latest")).json["id"] == asked.id
