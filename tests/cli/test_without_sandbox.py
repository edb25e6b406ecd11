"""Where the sandbox cannot start, every command says so, and no code runs."""

import io
import sys

import pytest
from rich.console import Console

from tests.support.gateway import ENVIRON, config_text
from tests.support.process import finished
from tests.support.script import score
from vouchgate.cli.demo.show import _has_sandbox
from vouchgate.cli.doctor.report import print_report
from vouchgate.config import parse_config

PYTHON = {"language": "python"}
REFUSAL = "bwrap: No permissions to create new namespace"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems have one message")


@pytest.fixture(params=["missing", "refused"])
def said(request, tmp_path, monkeypatch):
    """Take bubblewrap away, or put one there that fails. Gives the cause and the fix."""
    monkeypatch.setenv("PATH", str(tmp_path))
    if request.param == "missing":
        return "needs `bwrap`", "apt install bubblewrap"
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{REFUSAL}' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    return REFUSAL, "user namespaces"


def holds(output, phrases):
    return all(phrase in " ".join(output.split()) for phrase in phrases)


@pytest.mark.slow
async def test_start_up_warns(said, backend, tmp_path):
    config = tmp_path / "gate.toml"
    config.write_text(config_text(backend.url, checker=PYTHON))
    status, output = await finished("serve", "--config", config, "--dry-run")
    assert status == 0
    assert holds(output, ["routes.gw.checker is off", *said]), output


async def test_doctor_finds_a_problem(said, backend, capsys):
    async def problems(**route):
        text = config_text(backend.url, **route)
        return await print_report(parse_config(text, "test.toml", ENVIRON), agent=False)

    assert await problems(checker=PYTHON) == await problems() + 1
    assert holds(capsys.readouterr().out, ["The checker cannot run", *said])


async def test_the_demo_goes_on_without_it(said):
    console = Console(file=io.StringIO())
    assert not await _has_sandbox(console)
    assert holds(console.file.getvalue(), said)


async def test_code_escalates_and_never_runs(said, start, backend, tmp_path):
    trace = tmp_path / "ran"
    code = f"open({str(trace)!r}, 'w')\ndef one():\n    return 1"
    backend.on(typing="chat", attempt=[code, "Hello."], readout=score(0.99))
    gateway = await start(checker=PYTHON)
    assert (await gateway.chat("assert one() == 1")).reason == "check_failed"
    assert gateway.decisions[0].signals.checker == "broken"
    assert not trace.exists()
    assert (await gateway.chat("Say hello.")).reason == "verified"
