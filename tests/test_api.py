import subprocess
import sys

import pytest

import vouchgate
from tests.support.gateway import config_text
from tests.support.histories import user
from tests.support.script import error, score


@pytest.fixture
async def embedded_gate(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "key")
    (tmp_path / "gate.toml").write_text(config_text(backend.url))
    async with vouchgate.Gateway(vouchgate.load_config(tmp_path / "gate.toml")) as gateway:
        yield gateway


async def test_a_reply_comes_with_its_decision(embedded_gate, backend):
    backend.on(readout=[score(0.8), score(0.1)])
    served = await embedded_gate.chat("gw", [user("Hi")], max_tokens=9)
    assert (served.text, served.decision.tier, served.decision.score) == (
        "local answer",
        "local",
        0.8,
    )
    assert served.body["usage"]["completion_tokens"] == 5
    assert backend.last("attempt").body["max_tokens"] == 9
    escalated = await embedded_gate.chat("gw", [user("Hi")])
    assert (escalated.text, escalated.decision.reason) == ("capable answer", "unverified")
    assert "local answer" not in repr(escalated)


async def test_errors_are_the_packages_own(embedded_gate, backend):
    with pytest.raises(vouchgate.RequestError, match="Unknown model"):
        await embedded_gate.chat("nope", [user("Hi")])
    with pytest.raises(vouchgate.RequestError, match="whole replies"):
        await embedded_gate.chat("gw", [user("Hi")], stream=True)
    backend.on(serve=error(402, "No credit."))
    with pytest.raises(vouchgate.BackendError, match="No credit") as raised:
        await embedded_gate.chat("gw", [user("Hi")])
    assert raised.value.status == 402


def test_every_public_name_exists():
    assert [getattr(vouchgate, name).__name__ for name in vouchgate.__all__] == vouchgate.__all__


def test_the_pure_functions_and_the_help_need_no_http_stack():
    code = (
        "import sys, vouchgate.cli; from vouchgate import decide; print('aiohttp' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
