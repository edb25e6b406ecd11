"""The user's say in a real client: the tier, the route, and the status line."""

import asyncio
import fcntl
import json
import os
import pty
import re
import signal
import sqlite3
import struct
import termios
from contextlib import closing, suppress

import pytest

from tests.clients.real import Claude, Codex, OpenCode, with_tools
from tests.support.gateway import config_text, eventually
from tests.support.ledger import PRICED
from vouchgate.observe.ledger.reader import reading

pytestmark = pytest.mark.clients

PRIVATE = {"id": "privé", "type": "passthrough", "target": "local"}
OPEN_TO_ALL = {"aliases": ["*"], "tables": {"routes.private": PRIVATE}}
_STYLING = re.compile(rb"\x1b\[[0-9;?<>]*[A-Za-z]|\s")


@pytest.mark.parametrize("kind", [Claude, Codex, OpenCode])
async def test_it_switches_to_the_capable_tier(serve, backend, tmp_path, kind):
    client = kind(tmp_path)
    port = await serve(client)
    arguments = [*client.arguments("Say something.", False), "--model", "gw:capable"]
    outcome = await client.through_gateway(*arguments, port=port, route="gw")

    assert "capable answer" in outcome.stdout, outcome.screen
    assert not with_tools(backend.asked("attempt"))
    assert "by the capable model (commonest reason: " in outcome.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("kind", "model", "is_running"),
    [
        (Claude, "claude-opus-5", False),
        (Claude, "claude-opus-5", True),
        (Codex, "gpt-5", True),
        (OpenCode, "vouchgate/other", True),
    ],
)
async def test_a_route_confines_every_model_name(serve, backend, tmp_path, kind, model, is_running):
    client = kind(tmp_path)
    port = await serve(client, **OPEN_TO_ALL)
    own = {"env": {"ANTHROPIC_CUSTOM_HEADERS": "x-team: a"}}
    client.write(".claude/settings.json", json.dumps(own))
    own = {"provider": {"vouchgate": {"models": {"other": {"id": "gw"}}}}}
    client.write(".config/opencode/opencode.json", json.dumps(own))
    arguments = [*client.arguments("Say something.", False), "--model", model]
    arguments += ["--settings", "{}"] * (kind is Claude)
    outcome = await client.through_gateway(*arguments, port=port * is_running, route="privé")

    assert outcome.status == 0, outcome.screen
    assert {(call.purpose, call.body["model"]) for call in backend.calls} == {("serve", "small")}
    assert "and 0 requests by the capable model" in outcome.stderr.splitlines()[-1]


def reasons_in(data):
    with reading(data / "ledger.db") as ledger:
        return [row.reason for row in ledger.rows()]


async def test_claude_code_shows_the_status_line(backend, tmp_path):
    client = Claude(tmp_path)
    client.config.write_text(config_text(backend.url, **PRICED))
    data = tmp_path / "it's $my data"
    client.environ |= {"TERM": "xterm", "VOUCHGATE_DATA_DIR": str(data)}
    trusted = {str(client.project): {"hasTrustDialogAccepted": True}}
    client.write(".claude.json", json.dumps({"hasCompletedOnboarding": True, "projects": trusted}))
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 160, 0, 0))
    screen, loop = bytearray(), asyncio.get_running_loop()
    loop.add_reader(ours, lambda: screen.extend(os.read(ours, 65_536)))
    process = await asyncio.create_subprocess_exec(
        *client.command("Say something.", "--model", "gw:capable"),
        cwd=client.project,
        env=client.environ,
        start_new_session=True,
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )
    try:
        # Only the first line is drawn whole, and that may be for the request of a title.
        await eventually(lambda: b")|thisrun:$0." in _STYLING.sub(b"", screen))
        await eventually(lambda: "requested" in reasons_in(data))
        with closing(sqlite3.connect(data / "ledger.db")) as db, db:  # as a late row would
            db.execute("UPDATE decisions SET model = 'QQQQQQ'")
        await eventually(lambda: b"QQQQQQ" in screen)
    except TimeoutError:
        pytest.fail(_STYLING.sub(b" ", screen).decode(errors="replace"))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)
