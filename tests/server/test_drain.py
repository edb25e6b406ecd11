"""A drain that runs out of time."""

import asyncio
import json
import signal

import aiohttp
import pytest

from tests.support.gateway import ENVIRON, Client, config_text, eventually
from tests.support.ledger import stored
from tests.support.process import logged, serving
from tests.support.samples import CHAT, MESSAGES, PATHS, RESPONSES, question
from tests.support.script import HANG, Say
from vouchgate.config import parse_config
from vouchgate.gate.gate import Gate
from vouchgate.server.listen import listening

STALLS = Say("A long answer that has no end.", frames=3, then="hang")
LAST_EVENT = {CHAT: None, MESSAGES: "error", RESPONSES: "response.failed"}


def assert_ends_in_an_error(format, raw):
    last = json.loads(raw.rstrip().rpartition(b"data: ")[2])
    assert last.get("type") == LAST_EVENT[format]
    assert "shut down" in last.get("response", last)["error"]["message"]


def open_streams(session, url, model):
    return asyncio.gather(
        *(
            session.post(url + path, json=question(format, stream=True, model=model))
            for format, path in PATHS.items()
        )
    )


@pytest.mark.parametrize("model", ["direct", "gw"], ids=["relaying", "deciding"])
async def test_every_client_is_told(backend, tmp_path, model):
    backend.on(serve=STALLS, attempt=HANG)
    server = {"drain_seconds": 0.01, "keepalive_seconds": 0.01}
    config = parse_config(config_text(backend.url, tables={"server": server}), "t.toml", ENVIRON)
    async with aiohttp.ClientSession() as session:
        async with listening(Gate(config, None, tmp_path), "127.0.0.1", 0) as url:
            streams = await open_streams(session, url, model)
            whole = asyncio.create_task(Client(url, session).chat("Whole?", model="gw"))
            await eventually(lambda: len(backend.asked("attempt") + backend.asked("serve")) == 4)
        for format, stream in zip(PATHS, streams, strict=True):
            assert_ends_in_an_error(format, await stream.read())
        whole = await whole
    assert (whole.status, whole.json["error"]["code"]) == (503, "shutting_down")
    assert [row.outcome for row in stored(tmp_path / "ledger.db")] == ["cancelled"] * 4


@pytest.mark.operations
async def test_so_they_are_after_a_second_ctrl_c(backend, tmp_path):
    backend.on(serve=STALLS)
    (config := tmp_path / "gate.toml").write_text(config_text(backend.url))
    async with serving("serve", "--config", config) as gateway:
        streams = await open_streams(gateway.session, gateway.url, "direct")
        gateway.process.send_signal(signal.SIGINT)
        await logged(gateway, "open requests")
        gateway.process.send_signal(signal.SIGINT)
        for format, stream in zip(PATHS, streams, strict=True):
            assert_ends_in_an_error(format, await stream.read())
