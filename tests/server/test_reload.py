"""A new config, without a restart."""

import asyncio
import signal
from contextlib import asynccontextmanager
from copy import copy

import psutil
import pytest
from typer.testing import CliRunner

from tests.support.agent import COMPACTED, Agent, long_run
from tests.support.gateway import ENVIRON, GUARDED, bearer, config_text, eventually
from tests.support.histories import OK, step
from tests.support.process import logged, serving
from tests.support.script import HANG, Say, score
from vouchgate.cli import app
from vouchgate.config import parse_config
from vouchgate.errors import RequestError
from vouchgate.gate.gate import Gate
from vouchgate.server.reload import Reloader
from vouchgate.server.shared_config import SharedConfig

MODEL = "x-model-router-selected-model"
ALONE = {"connection": "close"}  # each request may then reach any worker
NEWER = {"cloud": {"id": "bigger"}}


@pytest.fixture
def serve(backend, tmp_path):
    config = tmp_path / "gate.toml"

    def write(**options):
        config.write_text(config_text(backend.url, **options))

    @asynccontextmanager
    async def serve(*arguments, **options):
        async def reload(headers=None, **options):
            write(**options)
            return await gateway.send("POST", "/v1/reload", headers=headers)

        write(**options)
        async with serving(
            "serve", "--config", config, "--data-dir", tmp_path, *arguments
        ) as gateway:
            gateway.write, gateway.reload, gateway.file = write, reload, config
            yield gateway

    return serve


async def models(gateway, count=1):
    asking = (gateway.chat(model="direct", headers=ALONE) for _ in range(count))
    return {result.headers[MODEL] for result in await asyncio.gather(*asking)}


@pytest.mark.slow
async def test_open_requests_finish_on_the_old_config_and_turn_state_stays(serve, backend):
    async with serve(**COMPACTED) as gateway:
        agent, history, go_on = Agent(gateway, backend), long_run(), asyncio.Event()
        await agent.escalate(history)
        prefix = agent.prefix
        backend.on(attempt=Say("Paris", after=go_on))
        under_way = asyncio.create_task(gateway.chat(stream=True))
        await eventually(lambda: len(backend.asked("attempt")) == 2)
        reloaded = await gateway.reload(**NEWER, **COMPACTED)
        assert reloaded.json == {"reloaded": True, "needs_restart": []}
        assert (await agent.ask([*history, *step("next", OK)]), agent.prefix) == ("held", prefix)
        assert backend.last("serve").body["model"] == "bigger"
        go_on.set()
        assert ((await under_way).headers[MODEL], (await under_way).status) == ("big", 200)


@pytest.mark.slow
async def test_a_bad_file_is_logged_and_changes_nothing(serve):
    async with serve() as gateway:
        for bad, words in (
            ({"mode": "actve"}, "routes.gw.mode"),
            ({"custom_checks": ["missing.py:check"]}, "cannot be loaded"),
            ({"far": {"api_key_env": "UNSET_KEY"}}, "UNSET_KEY is not set"),
        ):
            refusal = await gateway.reload(**NEWER, **bad)
            assert (refusal.status, words in refusal.json["error"]["message"]) == (400, True)
            await logged(gateway, words)
        gateway.file.unlink()
        gateway.process.send_signal(signal.SIGHUP)
        await logged(gateway, "Not reloaded")
        assert await models(gateway) == {"big"}
        gateway.write(**NEWER)
        gateway.process.send_signal(signal.SIGHUP)
        await logged(gateway, "Reloaded")
        assert await models(gateway) == {"bigger"}


@pytest.mark.slow
async def test_keys_and_limits_change_and_the_state_store_is_named(serve, tmp_path):
    tables = {
        "server": GUARDED["server"] | {"max_body_bytes": 200},
        "state": {"url": "sqlite:///other.db"},
    }
    async with serve() as gateway:
        assert (await gateway.reload(tables=tables)).json["needs_restart"] == ["state.url"]
        await logged(gateway, "`state.url` keeps its old value")
        assert (await gateway.chat()).status == 401
        assert (await gateway.chat("x" * 200, bearer("first-key"))).status == 413
        assert (await gateway.reload(bearer("first-key"))).status == 403
        assert (await gateway.reload(bearer("admin-key"))).json["needs_restart"] == []
        assert (await gateway.chat("x" * 200)).status == 200
    assert not (tmp_path / "other.db").exists()


@pytest.mark.slow
async def test_a_target_keeps_its_slots(serve, backend):
    backend.on(attempt=HANG)
    async with serve(local={"max_concurrent": 1}) as gateway:
        under_way = asyncio.create_task(gateway.chat())
        await eventually(lambda: backend.asked("attempt"))
        await gateway.reload(local={"max_concurrent": 1, "labels": ["new"]})
        assert (await gateway.chat("Another?")).reason == "local_busy"
        under_way.cancel()


def test_a_reload_cannot_drop_the_keys_of_an_exposed_gateway(tmp_path, monkeypatch):
    def reload(config, read_again, *rest):
        file.write_text(config_text("http://127.0.0.1:1"))
        read_again()

    (file := tmp_path / "gate.toml").write_text(config_text("http://127.0.0.1:1", tables=GUARDED))
    monkeypatch.setattr("vouchgate.server.listen.is_loopback", lambda bound: False)
    monkeypatch.setattr("vouchgate.server.process.serve_until_stopped", reload)
    monkeypatch.setattr("vouchgate.cli.logs.start_logging", lambda **options: None)
    result = CliRunner().invoke(app, ["serve", "--config", str(file), "--port", "0"], env=ENVIRON)
    assert "Anyone who can reach" in str(result.exception)
    assert "api_keys_env" not in file.read_text()


@pytest.mark.operations
async def test_every_worker_reloads_under_load_and_so_does_a_replacement(serve, backend):
    async def load():
        while not done.is_set():
            statuses.append((await gateway.chat(headers=ALONE, stream=True)).status)

    backend.on(readout=score(0.9))
    done, statuses = asyncio.Event(), []
    async with serve("--workers", 2) as gateway:
        await logged(gateway, "Listening")
        clients = asyncio.gather(*(load() for _ in range(4)))
        await gateway.reload(**NEWER)
        assert await models(gateway, 40) == {"bigger"}
        gateway.write(cloud={"id": "biggest"})
        gateway.process.send_signal(signal.SIGHUP)
        await logged(gateway, "Reloaded", times=2)
        assert await models(gateway, 40) == {"biggest"}
        done.set()
        await clients
        assert set(statuses) == {200}

        gateway.file.write_text("broken")
        for worker in psutil.Process(gateway.process.pid).children():
            worker.kill()
        await logged(gateway, "Listening", times=2)
        assert await models(gateway, 20) == {"biggest"}


async def test_a_worker_that_cannot_follow_refuses_requests_until_it_can(backend, tmp_path):
    def config(**options):
        return parse_config(config_text(backend.url, **options), "f", ENVIRON)

    (check := tmp_path / "mine.py").write_text(good := "def check(task, attempt): pass")
    newer, shared = config(custom_checks=[f"{check}:check"]), SharedConfig()
    gates = [Gate(config()) for _ in range(2)]
    follower = Reloader(gates[1], None, copy(shared))  # as a fork would
    await Reloader(gates[0], lambda: newer, shared).reload()
    check.write_text("broken(")
    with pytest.raises(RequestError, match="reloading"):
        await follower.current()
    check.write_text(good)
    assert (await follower.current()).config == newer
    for gate in gates:
        await gate.close()
