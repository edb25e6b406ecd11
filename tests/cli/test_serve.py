import json

import pytest

from tests.support.gateway import KEY, config_text
from tests.support.process import finished, serving
from tests.support.script import error, score
from vouchgate.cli.terminal import printable

pytestmark = pytest.mark.slow


@pytest.fixture
def config(backend, tmp_path):
    path = tmp_path / "gate.toml"
    path.write_text(config_text(backend.url, near={"context_discovery": "llama_cpp"}))
    return path


async def test_a_dry_run_calls_no_backend(config, backend):
    status, output = await finished("serve", "--config", config, "--dry-run")
    assert (status, backend.calls) == (0, [])
    assert "Routes: gw, direct" in output


async def test_a_bad_config_exits_2_with_one_line(config):
    config.write_text("schema_versoin = 1")
    status, output = await finished("serve", "--config", config)
    expected = f"vouchgate: {config}: schema_versoin: unknown key. Did you mean `schema_version`?\n"
    assert (status, output) == (2, expected)


async def test_a_port_in_use_is_named(config, backend):
    status, output = await finished(
        "serve", "--config", config, "--port", backend.url.split(":")[2]
    )
    assert status == 2
    assert "Cannot listen on 127.0.0.1" in output


@pytest.mark.parametrize("log_format", ["text", "json"])
async def test_one_log_line_a_decision_with_no_text_or_key(config, backend, log_format):
    backend.on(attempt=["PRIVATE answer", error(400, "bad input: PRIVATE")], readout=score(0.9))
    backend.on(serve=error(401, f"PRIVATE {KEY}"))
    async with serving("serve", "--config", config, "--log-format", log_format) as gateway:
        served = await gateway.chat("PRIVATE question")
        await gateway.chat("PRIVATE question")
        gateway.process.terminate()
        log = (await gateway.process.communicate())[0].decode()
    assert gateway.process.returncode == 0
    assert "PRIVATE" not in log
    assert KEY not in log
    assert "HTTP 400, request refused" in log
    (line,) = [line for line in log.splitlines() if served.id in line]
    if log_format == "text":
        assert "gw -> local (small) verified branch=default readout=0.900" in line
    else:
        assert (json.loads(line)["reason"], json.loads(line)["score"]) == ("verified", 0.9)


def test_text_cannot_steer_the_terminal():
    assert printable("a\x1b[2J\rb\n\u202e") == "a\\x1b[2J\\rb\n\\u202e"
