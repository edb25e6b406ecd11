"""`status`, `watch`, and finding a decision by the id of its reply."""

import asyncio
import json
import os
import re
import signal
import sys
from urllib.parse import urlsplit

import pytest
from typer.testing import CliRunner

from tests.support.gateway import GUARDED, bearer
from tests.support.ledger import PRICED, WITH_TEXT, rows_of
from tests.support.samples import CHAT, MESSAGES, PATHS, RESPONSES, question, tool
from tests.support.script import error, score
from vouchgate.cli import app
from vouchgate.wire.reply_ids import id_in_body, id_in_frames

RUN = {"x-vouchgate-run": "one"}
NEAR = {"routes.near": {"id": "near", "type": "passthrough", "target": "local"}}


def said(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


async def command(*arguments, **streams):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE) | streams
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "vouchgate", *map(str, arguments), **streams
    )


@pytest.mark.parametrize("served", [CHAT, MESSAGES, RESPONSES])
@pytest.mark.slow
async def test_a_replys_id_finds_its_decision(start, backend, tmp_path, served, stream):
    gateway = await start(tmp_path, near={"format": served}, far={"format": served})
    backend.on(deliberation="yes")
    for format in PATHS:
        for model in ("gw", "gw:local", "gw:capable", "direct"):
            reply = await gateway.post(format, question(format, model=model, stream=stream))
            first = reply.events[0] if stream else reply.json
            id = (first.get("message") or first.get("response") or first)["id"]
            assert (await gateway.send("GET", f"/v1/decisions/{id}")).json["id"] == reply.id


async def test_a_providers_id_keeps_its_case_and_its_caller(start, backend, tmp_path, monkeypatch):
    monkeypatch.setattr("vouchgate.server.reports.BATCH_SECONDS", 0)
    monkeypatch.setattr("vouchgate.gate.delivery.id_in_body", lambda body: "msg_01AbC")
    gateway = await start(tmp_path, tables=GUARDED)
    mine = await gateway.chat(model="direct", headers=bearer("first-key") | RUN)

    async def get(path, key="first-key"):
        return await gateway.send("GET", f"/v1/{path}", headers=bearer(key))

    assert (await get("decisions/msg_01AbC")).json["id"] == mine.id
    assert (await get(f"decisions/{mine.id.upper()}")).json["id"] == mine.id
    assert (await get("decisions/msg_01abc")).status == 404
    assert (await get("decisions/msg_01AbC", "second-key")).status == 404
    assert (await get("runs/one", "second-key")).json["counts"] == []
    assert mine.id in said("feedback", "msg_01AbC", "--good", "--data-dir", tmp_path)


def test_only_the_replys_own_id_is_read():
    assert id_in_body(b'{"choices": [{"tool_calls": [{"id": "call"}]}], "id": "Own"}') == "Own"
    assert id_in_frames(b': hi\n\ndata: {"id": ""}\r\n\r\ndata:{"id": "Own"}\r\n\r\n') == "Own"
    assert not any(map(id_in_body, (b"[]", b'{"id": 1}', b'{"id": "\xff"}', b"{")))


@pytest.mark.parametrize("model", ["gw", "direct"])
@pytest.mark.parametrize(
    "headers", [{"x-claude-code-session-id": "a"}, {"user-agent": "opencode/1.19.5"}]
)
async def test_the_latest_request_is_the_users(start, tmp_path, headers, model):
    gateway = await start(tmp_path)
    title = await gateway.chat(model=model, headers=headers)
    assert (await gateway.send("GET", "/v1/decisions/latest")).json["id"] == title.id
    users = await gateway.chat(model=model, headers=headers, tools=[tool(CHAT)])
    await gateway.chat(model=model, headers=headers)
    await gateway.chat("### Task:\nGenerate a concise title")
    assert (await gateway.send("GET", "/v1/decisions/latest")).json["id"] == users.id


async def test_status_is_of_one_run(start, backend, tmp_path):
    def status(*options):
        return said("status", "--data-dir", tmp_path / "data", *options)

    assert status() == "vouchgate: no request yet\n"
    assert not (tmp_path / "data").exists()
    gateway = await start(tmp_path / "data", tables=NEAR, **PRICED)
    backend.on(readout=score(0.9), serve=["Fine.", error(500), "Fine."])
    await gateway.chat(headers=RUN)
    await gateway.chat(model="near", headers={"x-vouchgate-run": "two"})
    await rows_of(gateway)
    line = status("--run", "one")
    assert re.fullmatch(
        r"local small \(verified\) \| this run: \$0.00 spent, \$0.0+\d+ saved\n", line
    )
    port = urlsplit(gateway.url).port
    assert await asyncio.to_thread(said, "status", "--run", "one", "--port", port) == line
    assert status().startswith("local small (passthrough) | this run")
    await gateway.chat(model="gw:capable")
    await rows_of(gateway)
    assert status().startswith("failed: capable big (requested) | last 24 h")

    await gateway.chat(model="gw:local", headers={"session-id": "mine"})
    await gateway.chat(model="direct")
    await rows_of(gateway)
    reading, writing = os.pipe()  # it stays open, and so has no end to wait for
    os.write(writing, json.dumps({"session_id": "mine"}).encode())
    process = await command("status", "--data-dir", tmp_path / "data", stdin=reading)
    assert (await process.communicate())[0].startswith(b"local small (requested) | this run")
    os.close(reading)
    os.close(writing)


@pytest.mark.slow
async def test_watch_waits_for_a_ledger_and_prints_text_as_text(start, tmp_path):
    process = await command("watch", "--data-dir", tmp_path)
    try:
        assert b"Waiting for a ledger" in await process.stderr.readline()
        gateway = await start(tmp_path, tables=WITH_TEXT)
        for _ in range(2):
            reply = await gateway.chat("Red\x1b[31m\nline", model="gw:local")
            await rows_of(gateway)
            line = (await process.stdout.readline()).decode()
            assert f"{reply.id} gw local small (requested)" in line
            assert line.endswith('"Red\\x1b[31m line"\n')
    finally:
        process.send_signal(signal.SIGINT)
    assert (await process.communicate(), process.returncode) == ((b"", b""), 0)


def test_the_version():
    assert re.fullmatch(r"vouchgate \d\S+\n", said("--version"))
