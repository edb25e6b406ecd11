import gzip
import json

import pytest

from tests.support.histories import user

PATH = "/v1/chat/completions"


def chat(**fields):
    return json.dumps({"model": "gw", "messages": [user("Hi")], **fields}).encode()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "JSON object"),
        (b"{nope", 400, "JSON object"),
        (b"[]", 400, "JSON object"),
        (b'{"model":"gw","messages":[{"role":"user","content":"\xff"}]}', 400, "UTF-8"),
        (b'{"model":"gw","x":' + b"[" * 50_000 + b"]" * 50_000 + b"}", 400, "nested"),
        (chat(model=None), 400, "`model`"),
        (chat(model=7), 400, "`model`"),
        (chat(model="gpt"), 404, "gw, direct"),
        (chat(messages=None), 400, "`messages`"),
        (chat(messages=[]), 400, "`messages`"),
        (chat(messages="Hi"), 400, "`messages`"),
        (chat(messages=[user("Hi"), {"role": "robot"}]), 400, "`messages[1].role`"),
        (chat(messages=[user(5)]), 400, "`messages[0].content`"),
        (chat(messages=[user([{"type": "text"}])]), 400, "`messages[0].content[0].text`"),
        (chat(messages=[{"role": "tool", "content": "x"}]), 400, "`tool_call_id`"),
        (chat(stream="yes"), 400, "`stream`"),
        (chat(max_tokens="many"), 400, "`max_tokens`"),
        (chat(tools=[{"function": {}}]), 400, "`tools[0].function`"),
        (chat(tool_choice="always"), 400, "`tool_choice`"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_request_names_its_cause(gateway, backend, body, status, cause):
    result = await gateway.send("POST", PATH, data=body)
    assert result.status == status
    assert cause in result.json["error"]["message"]
    assert backend.calls == []
    assert (await gateway.chat()).status == 200


async def test_the_body_limit_holds_after_decompression(start):
    gateway = await start(tables={"server": {"max_body_bytes": 1000}})
    body = gzip.compress(chat(padding="x" * 5000))
    result = await gateway.send("POST", PATH, data=body, headers={"content-encoding": "gzip"})
    assert result.status == 413
    assert "max_body_bytes" in result.json["error"]["message"]


@pytest.mark.parametrize(("method", "path", "status"), [("GET", PATH, 405), ("POST", "/x", 404)])
async def test_a_wrong_path_lists_the_right_ones(gateway, method, path, status):
    result = await gateway.send(method, path)
    assert result.status == status
    assert "/v1/models" in result.json["error"]["message"]


@pytest.mark.parametrize("route", ["gw", "direct"])
async def test_fault_22_half_an_emoji_goes_through(gateway, backend, route):
    assert (await gateway.chat("😀 \\ud83d \ud83d", model=route)).status == 200
    assert backend.last("serve").body["messages"] == [user("😀 \\ud83d \ufffd")]


async def test_models_and_health(start):
    gateway = await start(context_window=8000, vision=False)
    gated, direct, *_ = (await gateway.send("GET", "/v1/models")).json["data"]
    assert (gated["id"], gated["context_window"], gated["vision"]) == ("gw", 8000, False)
    assert (direct["id"], "vision" in direct) == ("direct", False)
    assert (await gateway.send("GET", "/health")).json == {"status": "ok"}
