"""The real exporter sends to a receiver that decodes OTLP with OpenTelemetry's own messages."""

import asyncio
import json
import sys
import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.gateway import config_text, dead_url, running_gateway
from tests.support.process import serving
from tests.support.script import Say, error

pytestmark = pytest.mark.otel

TRACE, PARENT = "ab" * 16, "cd" * 8
PRICE = {"price": {"input": 1, "output": 2}}
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
ERROR = 2


def plain(attributes):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in attributes}


@pytest.fixture
async def receiver(monkeypatch):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    got = SimpleNamespace(spans=[], raw=b"")
    got.named = lambda name: [span for span in got.spans if span.name == name]

    async def receive(request):
        got.raw += (body := await request.read())
        got.headers = request.headers
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            got.service = plain(batch.resource.attributes)["service.name"]
            got.spans += [span for scope in batch.scope_spans for span in scope.spans]
        return web.Response(content_type="application/x-protobuf")

    app = web.Application()
    app.router.add_post("/v1/traces", receive)
    async with TestServer(app) as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", str(server.make_url("")))
        yield got


async def test_a_request_is_a_tree_under_its_callers_span(backend, receiver, monkeypatch):
    from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue")
    backend.on(serve=Say("capable answer", delay=0.05, prompt_tokens=100, cached_tokens=40))
    began = time.time_ns()
    async with running_gateway(config_text(backend.url, local=PRICE, cloud=PRICE)) as gateway:
        reply = await gateway.chat(headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
        calls = len(backend.calls)
        await gateway.chat(headers={"traceparent": f"00-{'ef' * 16}-{PARENT}-00"})
    assert (receiver.service, receiver.headers["x-team"]) == ("vouchgate", "blue")
    assert {span.trace_id.hex() for span in receiver.spans} == {TRACE}
    (root,), (serve,) = receiver.named("chat gw"), receiver.named("chat big")
    assert {span.parent_span_id.hex() for span in receiver.spans} == {PARENT, root.span_id.hex()}
    assert len(receiver.named("chat small")) == calls - 1
    assert began < root.start_time_unix_nano < serve.start_time_unix_nano
    assert serve.start_time_unix_nano + 4e7 < serve.end_time_unix_nano <= root.end_time_unix_nano
    whole, call = plain(root.attributes), plain(serve.attributes)
    said = [whole[f"vouchgate.{name}"] for name in ("id", "tier", "reason")]
    assert said == [reply.id, "capable", "unverified"]
    assert whole["vouchgate.total.cost_usd"] > call["vouchgate.cost_usd"] > 0
    assert call["gen_ai.usage.input_tokens"] == 100
    assert call["gen_ai.usage.cache_read.input_tokens"] == 40
    assert plain(receiver.named("decide")[0].attributes)["vouchgate.result"] == "unverified"
    conventional = list(vars(gen_ai_attributes).values())
    assert all(name in conventional for name in whole | call if name.startswith("gen_ai"))
    assert not any(text in receiver.raw for text in (b"France", b"local answer", b"capable answer"))


async def test_an_error_is_marked_without_its_wording(backend, receiver):
    backend.on(serve=error(429, "You asked about France too often."))
    async with running_gateway(config_text(backend.url)) as gateway:
        await gateway.chat()
    failed = {s.name: plain(s.attributes) for s in receiver.spans if s.status.code == ERROR}
    kinds = {name: attributes["error.type"] for name, attributes in failed.items()}
    assert kinds == {"chat gw": "rate_limited", "chat big": "rate_limited"}
    assert b"France" not in receiver.raw


@pytest.mark.parametrize("mode", ["active", "shadow", "off"])
async def test_text_is_sent_if_asked_unless_confined(backend, receiver, monkeypatch, stream, mode):
    monkeypatch.setenv(CAPTURE, "true")
    config = config_text(backend.url, keep_local=["Bluebird"], mode=mode)
    async with running_gateway(config) as gateway:
        await gateway.chat("Hi", stream=stream)
        await gateway.chat("What is Bluebird?", stream=stream)
        await gateway.chat("What is Redwing?", model="gw:local", stream=stream)
    roots = [plain(span.attributes) for span in receiver.named("chat gw")]
    (shown,) = [root for root in roots if "gen_ai.input.messages" in root]
    for side, text in (("input", "Hi"), ("output", "capable answer")):
        (message,) = json.loads(shown[f"gen_ai.{side}.messages"])
        assert message["parts"] == [{"type": "text", "content": text}]
    assert len(roots) == 3
    assert not any(text in receiver.raw for text in (b"Bluebird", b"Redwing", b"local answer"))


async def test_a_dead_collector_holds_nothing_up(backend, monkeypatch):
    monkeypatch.setattr("vouchgate.observe.spans.export.FLUSH_SECONDS", 0.1)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    with dead_url() as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        async with asyncio.timeout(5), running_gateway(config_text(backend.url)) as gateway:
            assert [(await gateway.chat()).status for _ in range(3)] == [200] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
async def test_workers_flush_at_shutdown(backend, receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "edge")
    (path := tmp_path / "gate.toml").write_text(config_text(backend.url))
    async with serving("serve", "--config", path, "--workers", 2) as gateway:
        replies = await asyncio.gather(*(gateway.chat(f"{n}?") for n in range(8)))
        gateway.process.terminate()
        await gateway.process.wait()
    sent = {plain(span.attributes)["vouchgate.id"] for span in receiver.named("chat gw")}
    assert (sent, receiver.service) == ({reply.id for reply in replies}, "edge")


HOST = """
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export
import vouchgate

gateway = vouchgate.Gateway("gate.toml")
if {has_provider}:
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
with trace.get_tracer("host").start_as_current_span("job"):
    gateway.chat_sync("gw", [dict(role="user", content="Hi")])
"""


@pytest.mark.parametrize("has_provider", [True, False])
async def test_a_program_that_never_closes(backend, receiver, tmp_path, monkeypatch, has_provider):
    monkeypatch.setenv("CLOUD_KEY", "key")
    (tmp_path / "gate.toml").write_text(config_text(backend.url))
    program = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOST.format(has_provider=has_provider), cwd=tmp_path, stderr=-1
    )
    assert (await program.communicate())[1] == b""
    (root,) = receiver.named("chat gw")
    assert root.parent_span_id == (receiver.named("job")[0].span_id if has_provider else b"")
    assert (receiver.service == "vouchgate") is not has_provider


async def test_embeddings_and_completions_have_their_own_names(backend, receiver, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    usage = {"prompt_tokens": 4, "total_tokens": 4}
    backend.pages["/v1/embeddings"] = {"data": [{"index": 0, "embedding": [0.5]}], "usage": usage}
    backend.pages["/v1/completions"] = {"choices": [{"index": 0, "text": "Hi"}], "usage": usage}
    async with running_gateway(config_text(backend.url)) as gateway:
        await gateway.send("POST", "/v1/embeddings", json={"model": "gw", "input": "Bluebird"})
        await gateway.send("POST", "/v1/completions", json={"model": "gw", "prompt": "Bluebird"})
    operations = {s.name: plain(s.attributes).get("gen_ai.operation.name") for s in receiver.spans}
    assert {name: operation for name, operation in operations.items() if operation} == {
        "embeddings gw": "embeddings",
        "embeddings small": "embeddings",
        "text_completion gw": "text_completion",
        "text_completion big": "text_completion",
    }
    assert plain(receiver.named("embeddings small")[0].attributes)["gen_ai.usage.input_tokens"] == 4
    assert b"Bluebird" not in receiver.raw
