"""Decoded, tiny JSON values take many times their bytes."""

import json
import tracemalloc

import pytest

from tests.server.test_limits import PACKERS
from tests.support.samples import CHAT, MESSAGES, PATHS, RESPONSES, agent_run, history_of, question
from vouchgate.conversation import call_forms, json_values
from vouchgate.conversation.calls import arguments_of
from vouchgate.conversation.failure_json import json_failed
from vouchgate.conversation.messages import ToolCall
from vouchgate.gate import resuming
from vouchgate.policy import privacy
from vouchgate.wire import call_arguments
from vouchgate.wire.documents import dump, read_object

FEW = 1000
ENDPOINTS = [*PATHS.values(), "/v1/embeddings", "/v1/completions", "/v1/messages/count_tokens"]


def holding(values):
    return '{"error":[%s]}' % ",".join(["{}"] * values)  # noqa: UP031


@pytest.fixture
def low_limit(monkeypatch):
    for module in (json_values, privacy):
        monkeypatch.setattr(module, "MOST_VALUES", FEW)
    for module in (json_values, call_arguments, call_forms, resuming):
        monkeypatch.setattr(module, "ALWAYS_FEW_BYTES", 2 * FEW)


async def test_the_limit_is_a_million(gateway):
    most = b'{"input":[%s0]}' % (b"0," * 999_996)
    assert read_object(most)
    result = await gateway.send("POST", "/v1/embeddings", data=most.replace(b"[", b"[0,"))
    assert (result.status, b"over 1,000,000 JSON values" in result.raw) == (413, True)


async def test_every_endpoint_refuses_in_its_own_format(start, backend, low_limit):
    gateway = await start()
    posts = [("POST", path) for path in (*ENDPOINTS, "/v1/feedback")]
    for method, path in (*posts, ("PUT", "/v1/kill-switch")):
        for encoding, pack in PACKERS.items():
            data, headers = pack(holding(FEW).encode()), {"content-encoding": encoding}
            result = await gateway.send(method, path, data=data, headers=headers)
            assert (result.status, b"JSON values" in result.raw) == (413, True), path
            is_anthropics = result.json["error"]["type"] == "request_too_large"
            assert is_anthropics == ("messages" in path)
    assert not backend.calls


@pytest.mark.parametrize("format", PATHS)
async def test_text_passes_whatever_it_looks_like(gateway, low_limit, format):
    for text in (',[{":\\' * FEW, holding(FEW)):
        assert (await gateway.post(format, question(format, text))).status == 200
        assert (await gateway.post(format, agent_run(format, "a", output=text))).status == 200


@pytest.mark.parametrize("format", [CHAT, RESPONSES])
async def test_all_calls_arguments_share_a_limit(gateway, low_limit, format):
    for ids, status in (("a", 200), ("ab", 413)):
        body = agent_run(format, *ids)
        for item in history_of(body)[1::2]:
            call = item["tool_calls"][0]["function"] if format == CHAT else item
            call["arguments"] = holding(FEW * 2 // 3)
        result = await gateway.post(format, body)
        assert (result.status, b"arguments of" in result.raw) == (status, status == 413)


async def test_a_stored_history_counts(gateway, low_limit):
    body = question(RESPONSES)
    history_of(body)[0]["extra"] = [{}] * (FEW * 2 // 3)
    first = await gateway.post(RESPONSES, body)
    second = await gateway.post(RESPONSES, body | {"previous_response_id": first.json["id"]})
    assert (second.status, b"stored history" in second.raw) == (413, True)


def test_mending_half_an_emoji_takes_no_memory_for_each_escape():
    body = rb'{"text":"%s\ud83d"}' % (rb"\\a" * 10_000)
    tracemalloc.start()
    fields = read_object(body)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert json.loads(bytes(fields["text"])) == "\\a" * 10_000 + "\ufffd"
    assert peak < 5 * len(body)


def test_too_many_values_inside_text_are_not_decoded(low_limit):
    for text, is_read in ((holding(10), True), (holding(FEW), False)):
        assert (arguments_of(ToolCall("id", "name", text)) is not None) == is_read
        assert (json_failed(text) is not None) == is_read
        (call,) = call_forms.objects(f'{{"name": "run", "arguments": {text}}}')
        assert (call.arguments is not None) == is_read


@pytest.mark.parametrize(
    ("texts", "stays"),
    [
        ([holding(FEW)], True),
        ([json.dumps([0] * (FEW // 2))] * 3, True),
        ([json.dumps([0] * (FEW // 2))], False),
        (["[" + "," * 3 * FEW], False),
    ],
)
def test_what_is_too_much_to_scan_stays_local(low_limit, texts, stays):
    fields = read_object(dump(question(MESSAGES, texts)))
    assert bool(privacy.Scanner((), finds_secrets=True).cause(fields, "")) == stays
