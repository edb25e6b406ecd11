import asyncio
import gc
import signal
import subprocess
import sys
import threading
import tomllib

import msgspec
import pytest

import vouchgate
from tests.support.gateway import config_text, eventually
from tests.support.histories import BASH, user
from tests.support.script import HANG, Say, error, score
from vouchgate.observe.explain.explanation import explain
from vouchgate.observe.ledger.reader import reading

HI = [user("Hi")]
PRICE = {"price": {"input": 1, "output": 2}}


@pytest.fixture(autouse=True)
def cloud_key(monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "key")


@pytest.fixture
async def embedded_gate(backend, tmp_path):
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


async def test_the_cost_and_the_trace_are_the_ledgers(backend, tmp_path):
    config = tomllib.loads(config_text(backend.url, local=PRICE, cloud=PRICE))
    async with vouchgate.Gateway(config, data_dir=tmp_path) as gateway:
        answer = await gateway.chat("gw", HI)
    with reading(tmp_path / "ledger.db") as reader:
        recorded = explain(reader, answer.decision.id)
    assert answer.cost == pytest.approx(recorded.spent_usd)
    assert answer.cost > 0
    assert answer.trace == msgspec.to_builtins(recorded.trace)


async def test_headers_choose_the_tier(embedded_gate, backend):
    answer = await embedded_gate.chat("gw", HI, extra_headers={"X-Vouchgate-Tier": "capable"})
    assert (answer.decision.reason, answer.cost, backend.purposes) == ("requested", None, ["serve"])
    with pytest.raises(vouchgate.RequestError, match="x-session-id"):
        await embedded_gate.chat("gw", HI, extra_headers={"x-session-id": 42})


def test_a_dict_is_checked_as_a_file_is(tmp_path):
    (path := tmp_path / "gate.toml").write_text(config_text("http://127.0.0.1", mdoe="active"))
    messages = set()
    for config in (path, tomllib.loads(path.read_text())):
        with pytest.raises(vouchgate.ConfigError, match="Did you mean `mode`") as raised:
            vouchgate.Gateway(config)
        messages.add(str(raised.value).partition(": ")[2])
    assert len(messages) == 1
    with pytest.raises(vouchgate.ConfigError, match=r"config: state\.url: must be .* not set"):
        vouchgate.Gateway({"server": None, "state": {"url": {1}}})


async def test_it_serves_any_loop_or_thread_and_opens_again(embedded_gate):
    def twice():
        first = asyncio.run(embedded_gate.chat("gw", HI))
        return first.text, asyncio.run(embedded_gate.chat("gw", HI)).text

    def in_a_notebook():
        async def cell():
            return embedded_gate.chat_sync("gw", HI).text, "".join(embedded_gate.stream("gw", HI))

        return asyncio.run(cell())

    for _ in range(2):
        texts = await asyncio.gather(*map(asyncio.to_thread, (twice, in_a_notebook)))
        assert texts == [("capable answer",) * 2] * 2
        await embedded_gate.close()


@pytest.mark.parametrize("model", ["gw:local", "gw:capable", "direct"])
async def test_a_stream_ends_with_the_whole_answer(embedded_gate, backend, model):
    say = Say("Let me look at the files.", calls=[("bash", {"command": "ls"})])
    backend.on(attempt=say, serve=say)
    stream = embedded_gate.stream(model, HI, tools=[BASH])
    assert "".join([text async for text in stream]) == stream.answer.text == say.text
    (call,) = stream.answer.body["choices"][0]["message"]["tool_calls"]
    assert call["function"]["arguments"] == '{"command": "ls"}'
    assert stream.answer.body["usage"]["completion_tokens"] == 5
    with pytest.raises(vouchgate.VouchgateError, match="only once"):
        list(stream)


@pytest.mark.parametrize("then", ["error", "drop", "end"])
async def test_a_broken_stream_raises(embedded_gate, backend, then):
    backend.on(serve=Say("word " * 20, frames=3, then=then))
    with pytest.raises(vouchgate.BackendError):
        [text async for text in embedded_gate.stream("direct", HI)]


async def test_leaving_a_stream_cancels_upstream(embedded_gate, backend):
    backend.on(serve=Say("word " * 20, frames=3, then="hang"))
    stream = embedded_gate.stream("direct", HI)
    async for _ in stream:
        break
    await asyncio.to_thread(lambda: next(iter(embedded_gate.stream("direct", HI))))
    await eventually(lambda: [call.cancelled for call in backend.calls] == [True, True])
    with pytest.raises(vouchgate.VouchgateError, match="to its end"):
        _ = stream.answer


async def test_cancelling_or_closing_cancels_upstream(embedded_gate, backend):
    backend.on(serve=HANG)
    first, second = (asyncio.create_task(embedded_gate.chat("direct", HI)) for _ in range(2))
    await eventually(lambda: len(backend.calls) == 2)
    first.cancel()
    await eventually(lambda: any(call.cancelled for call in backend.calls))
    await embedded_gate.close()
    with pytest.raises(vouchgate.VouchgateError, match="closed during"):
        await second


@pytest.mark.parametrize("is_patient", [True, False])
async def test_closing_waits_for_background_work(backend, tmp_path, is_patient):
    backend.on(attempt=Say("local answer", after=(may_answer := asyncio.Event())))
    config = tomllib.loads(config_text(backend.url, mode="shadow"))
    gateway = vouchgate.Gateway(config, data_dir=tmp_path)
    await gateway.chat("gw", HI)
    closing = asyncio.create_task(gateway.close())
    await asyncio.sleep(0.02)
    may_answer.set() if is_patient else closing.cancel()
    await gateway.close()
    with reading(tmp_path / "ledger.db") as reader:
        assert reader.latest().shadow_reason == ("unverified" if is_patient else None)


@pytest.mark.slow
async def test_a_dropped_gateway_ends_its_thread(backend):
    before = set(threading.enumerate())
    await vouchgate.Gateway(tomllib.loads(config_text(backend.url))).chat("gw", HI)
    gc.collect()
    await eventually(lambda: set(threading.enumerate()) <= before)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.slow
async def test_ctrl_c_and_a_forgotten_close_leave_a_whole_ledger(backend, tmp_path):
    backend.on(serve=["capable answer", HANG])
    (tmp_path / "gate.toml").write_text(config_text(backend.url))
    code = f"""
import sys, vouchgate
gateway = vouchgate.Gateway("gate.toml", data_dir=".")
try:
    while True:
        gateway.chat_sync("gw", {HI})
except KeyboardInterrupt:
    print("opentelemetry" in sys.modules)
"""
    program = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, cwd=tmp_path, stdout=-1, stderr=-1
    )
    await eventually(lambda: len(backend.asked("serve")) == 2)
    program.send_signal(signal.SIGINT)
    assert await program.communicate() == (b"False\n", b"")
    with reading(tmp_path / "ledger.db") as reader:
        assert [row.outcome for row in reader.rows()] == ["served", "cancelled"]


def test_every_public_name_exists():
    assert [getattr(vouchgate, name).__name__ for name in vouchgate.__all__] == vouchgate.__all__


def test_the_pure_functions_and_the_help_need_no_http_stack():
    code = (
        "import sys, vouchgate.cli; from vouchgate import decide; print('aiohttp' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("has_folder", [False, True])
def test_a_cap_that_would_be_forgotten_gets_a_warning(tmp_path, caplog, has_folder):
    text = config_text("http://127.0.0.1:1", cloud=PRICE, max_spend={"usd": 5, "per": "day"})
    with vouchgate.Gateway(tomllib.loads(text), data_dir=tmp_path if has_folder else None):
        assert ("`max_spend`" in caplog.text) is not has_folder
