"""What real clients sent reaches a strict backend of each format, valid and whole."""

from dataclasses import replace

import pytest

from tests.support.agent import COMPACTED, DIGEST, NOTE
from tests.support.recordings import conversations, padded
from tests.support.script import Say
from vouchgate.wire import FORMATS

pytestmark = pytest.mark.slow

RECORDED = conversations()
every_recording = pytest.mark.parametrize("name", RECORDED)
every_format = pytest.mark.parametrize("format", FORMATS)
_HOP_BY_HOP = ("host", "content-length", "connection", "content-encoding", "transfer-encoding")


async def resend(gateway, call, model):
    headers = {name: value for name, value in call.headers.items() if name not in _HOP_BY_HOP}
    result = await gateway.send(
        "POST", call.path, json=call.body | {"model": model}, headers=headers
    )
    assert result.status == 200, result.raw
    return result


def completions(name):
    return [call for call in RECORDED[name] if not call.endpoint.endswith("count_tokens")]


def assert_whole(sent, got):
    assert len(got.tool_names()) == len(sent.tool_names())
    assert [name for _, name, _ in got.calls()] == [name for _, name, _ in sent.calls()]
    assert len(got.results()) == len(sent.results())
    for (_, before), (_, after) in zip(sent.results(), got.results(), strict=True):
        assert before.split() == after.removeprefix("Error:").split() or not before.strip()
    said = "".join("".join(got.texts()).split())
    for text in sent.texts():
        assert "".join(text.split()) in said or text.startswith("x-anthropic-billing-header")


@every_format
@every_recording
async def test_a_passthrough_loses_nothing(start, backend, name, format):
    gateway = await start(far={"format": format})
    for call in completions(name):
        await resend(gateway, call, "direct")
        assert_whole(call, backend.last("serve"))
        if call.format == format:
            assert backend.last("serve").body == call.body | {"model": "big"}


@every_format
@every_recording
async def test_an_attempt_and_a_handoff_are_valid(start, backend, name, format):
    backend.on(attempt=Say("It is all done."))
    stepped = [call for call in completions(name) if call.results()]
    # A route for each request, so that each is the one at which its turn escalates.
    gated = {"type": "vgr", "mode": "active", "local_target": "local", "cloud_target": "cloud"}
    routes = {f"routes.r{c.serial}": {"id": f"r{c.serial}"} | gated | COMPACTED for c in stepped}
    gateway = await start(near={"format": format}, far={"format": format}, tables=routes)
    for first in stepped:
        result = await resend(gateway, first, f"r{first.serial}")
        assert result.tier == "capable"
        if result.reason != "client_compaction":
            assert_whole(first, backend.last("attempt"))
        served = backend.last("serve")
        assert len(served.tool_names()) == len(first.tool_names())
        assert served.text.count(NOTE) == bool(gateway.decisions[-1].handoff)
    assert any(decision.handoff for decision in gateway.decisions)
    for call in completions(name):
        await resend(gateway, call, f"r{stepped[0].serial}")
        served = backend.last("serve")
        assert served.text.count(NOTE) <= 1
        if DIGEST not in served.text:
            assert_whole(call, served)


@every_format
@every_recording
async def test_after_a_digest_every_newer_step_arrives(start, backend, name, format):
    backend.on(attempt=Say("It is all done."))
    gateway = await start(near={"format": format}, far={"format": format}, **COMPACTED)
    stepped = [replace(c, body=padded(c.body)) for c in completions(name) if c.results()]
    digested = {}
    for call in stepped:
        await resend(gateway, call, "gw")
        served = backend.last("serve")
        assert len(served.tool_names()) == len(call.tool_names())
        names = [name for _, name, _ in call.calls()]
        if DIGEST in served.text:
            (digest,) = (text for text in served.texts() if DIGEST in text)
            replaced = digested.setdefault(digest, len(names))
            assert names[replaced - 1] in digest
            names = names[replaced:]
        assert [name for _, name, _ in served.calls()] == names
        assert len(served.results()) == len(names)
    assert digested
