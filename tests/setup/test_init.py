import asyncio
import io
import json
import sys
import tomllib
from dataclasses import replace

import pytest

from tests.support.backend import scripted_backend
from tests.support.gateway import KEY, running_gateway
from tests.support.loss import agreeing
from tests.support.process import finished, logged, serving
from tests.support.script import error, score
from vouchgate.cli import main
from vouchgate.config import load_config
from vouchgate.observe.units import dollars
from vouchgate.server.route_summaries import route_summaries
from vouchgate.setup.init.measure import deadline_for
from vouchgate.setup.init.presets import PRESETS
from vouchgate.setup.launch.client_route import choose
from vouchgate.setup.launch.clients import CLIENTS, Link, Run


class Keyboard(io.StringIO):
    def isatty(self):
        return True


def offer(backend, *names):
    backend.pages["/v1/models"] = {"data": [{"id": name} for name in names]}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "vouchgate.toml"


@pytest.fixture
def flags(backend):
    return {
        "local": "ollama",
        "local_url": backend.url,
        "local_model": "small",
        "capable": "openai",
        "capable_url": f"{backend.url}/v1",
        "capable_model": "big",
    }


@pytest.fixture
def init(backend, file, monkeypatch, capsys):
    """Run the command, expect an exit status, and give its output. `typed` means a terminal."""
    offer(backend, "big", "small:latest")
    backend.pages["/api/ps"] = {"models": [{"model": "small:latest", "context_length": 16384}]}
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENROUTER_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    # Whatever goes wrong in a test, it cannot reach a real server.
    for name, preset in PRESETS.items():
        monkeypatch.setitem(PRESETS, name, replace(preset, base_url=f"{backend.url}/v1"))

    def command():
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code

    async def init(flags, *, status=0, typed=None):
        options = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in flags.items()
            if value is not None
        ]
        monkeypatch.setattr(sys, "argv", ["vouchgate", "init", *options])
        stdin = io.StringIO() if typed is None else Keyboard("".join(f"{t}\n" for t in typed))
        monkeypatch.setattr(sys, "stdin", stdin)
        code = await asyncio.to_thread(command)
        output = "".join(capsys.readouterr())
        assert code == status, output
        return output

    return init


async def test_the_written_file_serves(init, flags, file, backend):
    output = await init(flags)
    assert output.endswith("Next:\n  vouchgate serve\n")
    assert KEY not in output + file.read_text()
    assert set(backend.purposes) == {"probe"}
    assert {call.body["model"] for call in backend.calls if call.body} == {"small"}
    config = load_config(file)
    route = config.routes["assistant"]
    assert (route.mode, route.min_readout_mass, config.warnings) == ("active", 0.5, ())
    assert config.targets["local"].context_window == 16384
    assert "tokens a second" in file.read_text()
    assert (route.max_loss, config.notices) == (0.05, [])
    assert "gives the first 80 answers" in output
    async with running_gateway(config) as gateway:
        assert (await gateway.chat(model="assistant")).reason == "learning"
    assert backend.last("serve").headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(("declining", "typed"), [({"no_max_loss": True}, None), ({}, ["n", "n"])])
async def test_the_bound_can_be_declined(init, flags, file, backend, declining, typed):
    assert "fixed thresholds bound nothing" in await init(flags | declining, typed=typed)
    backend.on(readout=[score(0.9), score(0.1)])
    async with running_gateway(load_config(file)) as gateway:
        assert (await gateway.chat(model="assistant")).text == "local answer"
        assert (await gateway.chat(model="assistant")).text == "capable answer"


async def test_or_set_for_every_route(init, flags, file):
    assert "such as 0.05" in await init(flags | {"max_loss": 5}, status=2)
    await init(flags | {"max_loss": 0.02, "agents": True})
    assert [route.max_loss for route in load_config(file).routes.values()] == [0.02, 0.02]


async def test_ollama_is_asked_for_its_window_once_the_model_is_loaded(init, flags, file, backend):
    backend.pages["/api/ps"] = {"models": []}

    def load(call):
        backend.pages["/api/ps"] = {"models": [{"model": "small", "context_length": 2048}]}
        return "OK"

    backend.on(probe=load)
    assert "OLLAMA_CONTEXT_LENGTH" in await init(flags)
    assert load_config(file).targets["local"].context_window == 2048


@pytest.mark.parametrize("name", list(PRESETS))
async def test_each_preset_works_with_its_server_down(init, flags, file, name):
    async with scripted_backend() as stopped:
        pass
    output = await init(flags | {"local": name, "local_url": stopped.url})
    assert "Cannot list the models" in output
    assert "deadline_seconds: 60. A default" in output
    written = tomllib.loads(file.read_text())
    assert "context_window" not in written["targets"]["local"]
    discovery = written["llm_clients"]["local"].get("context_discovery")
    assert discovery == {"llama.cpp": "llama_cpp", "ollama": "ollama"}.get(name)


async def test_a_timed_call_that_fails_gives_the_default(init, flags, backend):
    backend.on(probe=["OK", error(500)])
    assert "deadline_seconds: 60. A default" in await init(flags)


@pytest.mark.parametrize(
    ("reads", "writes", "deadline"), [(4000, 200, 30), (200, 15, 90), (5, 1, 600)]
)
def test_the_deadline_follows_the_machine(reads, writes, deadline):
    assert deadline_for(reads, writes) == deadline


async def test_given_figures_need_no_model_call(init, flags, file, backend):
    await init(flags | {"context_window": 9000, "deadline_seconds": 45})
    config = load_config(file)
    assert config.targets["local"].context_window == 9000
    assert config.routes["assistant"].deadline_seconds == 45
    assert not any(call.body for call in backend.calls)


async def test_the_next_commands_name_an_unset_key_and_the_file(init, flags):
    output = await init(flags | {"capable": "openrouter", "config": "my gate.toml"})
    assert output.endswith(
        "  export OPENROUTER_API_KEY=...\n  vouchgate serve --config 'my gate.toml'\n"
    )


async def test_questions(init, file, backend):
    local = ["no such server", "", backend.url, "", "2"]
    capable = ["", "sk-pasted-by-mistake", "", "big"]
    output = await init({"capable_url": backend.url}, typed=[*local, *capable, "y"])
    assert "   1. big\n   2. small:latest\n" in output
    assert "not the key itself" in output
    config = load_config(file)
    assert [target.id for target in config.targets.values()] == ["small:latest", "big", "*"]
    keys = [client.api_key_env for client in config.clients.values()]
    assert keys == [None, "OPENAI_API_KEY", "OPENAI_API_KEY"]
    assert config.routes["assistant"].agentic_handoff


@pytest.mark.parametrize(("deadline", "budget"), [(30, 600), (200, 1000)])
async def test_agents_get_the_handoff_and_a_budget(init, flags, file, deadline, budget):
    await init(flags | {"agents": True, "deadline_seconds": deadline}, typed=[])
    route = load_config(file).routes["assistant"]
    assert (route.agentic_handoff, route.compact_handoff, route.turn_budget) == (True, True, budget)
    assert (route.guard_steps, route.review_final, route.digest_if_cheaper) == (True, True, True)


@pytest.mark.parametrize(
    ("flag", "typed"),
    [({"no_agents": True}, []), ({}, [""]), ({}, None)],
    ids=["flag", "default answer", "no terminal"],
)
async def test_otherwise_those_keys_are_only_comments(init, flags, file, flag, typed):
    await init(flags | flag, typed=typed)
    route = load_config(file).routes["assistant"]
    assert (route.agentic_handoff, route.compact_handoff, route.turn_budget) == (False, False, None)
    assert "\n# agentic_handoff = true" in file.read_text()


@pytest.mark.parametrize(
    ("typed", "chosen"), [(["zeta", ""], "zeta-1"), (["99", "n", "new", "y"], "new")]
)
async def test_a_long_list_can_be_searched_or_overruled(init, flags, file, backend, typed, chosen):
    offer(backend, "small", "zeta-1", *(f"model-{number}" for number in range(30)))
    assert "and 12 more" in await init(flags | {"capable_model": None}, typed=[*typed, "n"])
    assert load_config(file).targets["capable"].id == chosen


async def test_leaving_the_questions_writes_nothing(init, file):
    await init({}, typed=[], status=1)
    assert not file.exists()


async def test_without_a_terminal_missing_servers_are_named_first(init, flags, backend):
    assert "Give --capable (one of" in await init(flags | {"capable": None}, status=2)
    assert not backend.calls


async def test_without_a_terminal_a_missing_model_gets_the_list(init, flags):
    output = await init(flags | {"local_model": None}, status=2)
    assert "2. small:latest" in output
    assert "Give --local-model" in output


async def test_an_unlisted_model_gets_a_warning(init, flags):
    assert 'does not list "smal"' in await init(flags | {"local_model": "smal"})


async def test_a_lone_model_is_taken_and_escaped(init, flags, file, backend):
    name = 'C:\\models\\"é" 🙂.gguf # x'
    offer(backend, name, "line\nbreak", "\x1b]0;title\x07")
    output = await init(flags | {"local_model": None})
    assert load_config(file).targets["local"].id == name
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("flag", "secret"),
    [
        ("capable_key_env", "sk-proj-abcdefghijklmnopqrstuvwxyz"),
        ("capable_key_env", "q7Zr4mKx9TbW2nVc8LpY5sHd3FgJ6aEu"),
        ("capable_key_env", "A1B2C3D4E5F60718293A4B5C6D7E8F90"),
        ("capable_model", "sk-proj-abcdefghijklmnopqrstuvwxyz"),
        ("capable", "sk-proj-abcdefghijklmnopqrstuvwxyz"),
        ("local_url", "{url}/v1?key=secret"),
        ("local_url", "http://user:secret@{host}/v1"),
    ],
)
async def test_a_pasted_key_is_neither_stored_nor_shown(init, flags, file, backend, flag, secret):
    secret = secret.format(url=backend.url, host=backend.url.removeprefix("http://"))
    output = await init(flags | {flag: secret}, status=2)
    assert f"--{flag.replace('_', '-')}: " in output
    assert secret not in output
    assert not file.exists()


async def test_a_config_that_would_not_load_is_not_written(init, flags, file):
    assert "same model" in await init(flags | {"capable_model": "small"}, status=2)
    assert not file.exists()


async def test_an_existing_file_stops_it_before_any_question(init, file):
    file.write_text("mine")
    assert "exists already" in await init({}, typed=[], status=2)
    assert file.read_text() == "mine"


async def test_a_file_that_appears_meanwhile_is_kept(init, flags, file, backend):
    backend.on(probe=lambda call: str(file.write_text("mine")))
    assert "Cannot write" in await init(flags, status=2)
    assert file.read_text() == "mine"


async def test_a_missing_folder_stops_it_before_any_question(init):
    assert "folder is missing" in await init({"config": "no/gate.toml"}, typed=[], status=2)


@pytest.mark.parametrize(
    ("capable", "asked", "sent", "format"),
    [
        ("anthropic", "claude-haiku-5", "claude-haiku-5", "anthropic_messages"),
        ("anthropic", "gpt-6", "big", "anthropic_messages"),
        ("anthropic", "assistant", "big", "anthropic_messages"),
        ("openai", "gpt-6", "gpt-6", "openai_responses"),
        ("openai", "big", "big", "openai_responses"),
        ("openai", "claude-haiku-5", "big", "openai_responses"),
        ("vllm", "gpt-6", "big", "openai_chat"),
    ],
)
async def test_an_agents_model_name_goes_only_to_its_own_vendor(
    init, flags, file, backend, monkeypatch, capable, asked, sent, format
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    output = await init(flags | {"capable": capable, "agents": True, "deadline_seconds": 30})
    assert output.endswith(f"vouchgate run claude --config {file}\n")
    async with running_gateway(load_config(file)) as gateway:
        assert (await gateway.chat(model=asked)).reason == "learning"
    assert (backend.last("serve").body["model"], backend.last("serve").format) == (sent, format)


async def test_what_init_writes_counts_dollars_and_keeps_to_a_cheap_pick(
    init, flags, file, backend, tmp_path
):
    offer(backend, "gpt-5", "small:latest")
    await init(flags | {"capable_model": "gpt-5", "agents": True, "deadline_seconds": 30})
    assert "price" not in file.read_text()
    async with running_gateway(load_config(file), tmp_path) as gateway:
        assert (await gateway.chat(model="claude-3-haiku")).tier == "local"
        assert not backend.asked("serve")
        assert float((await gateway.chat(model="assistant")).headers["x-vouchgate-cost"]) > 0
        assert (await gateway.send("GET", "/v1/stats")).json["saved_usd"] > 0


@pytest.mark.parametrize(("agents", "again"), [(None, "regenerated"), (True, "verified")])
async def test_asking_again_escalates_in_chat_alone(init, flags, file, backend, agents, again):
    await init(flags | {"agents": agents, "no_max_loss": True, "deadline_seconds": 30})
    backend.on(readout=score(0.9))
    async with running_gateway(load_config(file)) as gateway:
        reasons = [(await gateway.chat(model="assistant")).reason for _ in range(2)]
    assert reasons == ["verified", again]


@pytest.mark.parametrize(
    ("client", "capable", "model", "pick", "sent"),
    [
        ("claude", "openai", "gpt-5", "claude-haiku-4-5", []),
        ("claude", "openai", "gpt-5", "opus", ["gpt-5"]),
        ("claude", "anthropic", "claude-opus-5", "sonnet", ["claude-sonnet-5"]),
        ("codex", "anthropic", "claude-opus-5", "gpt-5-mini", []),
        ("codex", "anthropic", "claude-opus-5", "o4-mini", []),
        ("codex", "openai", "gpt-5", "o4-mini", ["o4-mini"]),
    ],
)
async def test_a_run_never_escalates_past_the_users_pick(
    init, flags, file, backend, monkeypatch, client, capable, model, pick, sent
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    chosen = {"capable": capable, "capable_model": model, "agents": True, "deadline_seconds": 30}
    await init(flags | chosen)
    config, agent, folder = load_config(file), CLIENTS[client], file.parent
    (folder / "config.toml").write_text(f'model = "{pick}"')
    run = Run(
        id="one",
        link=Link("http://127.0.0.1:1"),
        choice=choose(route_summaries(config), None, agent.habits),
        arguments=[],
        environ={"HOME": str(folder), "CODEX_HOME": str(folder), "ANTHROPIC_MODEL": pick},
        status_options=[],
        folder=folder,
    )
    launch = agent.launch(run)
    is_replaced = "ANTHROPIC_MODEL" in launch.variables or "model=" in str(launch.arguments)
    name = {"opus": "claude-opus-5", "sonnet": "claude-sonnet-5"}.get(pick, pick)
    async with running_gateway(config) as gateway:
        result = await gateway.chat(model=run.choice.route.id if is_replaced else name)
    assert (result.status, [call.body["model"] for call in backend.asked("serve")]) == (200, sent)


@pytest.mark.operations
async def test_from_init_to_a_saving_in_dollars(init, flags, file, backend):
    """With every default, and the real commands."""
    await init(flags | {"capable_model": "gpt-5"})
    assert "price" not in file.read_text()
    agreeing(backend)
    async with serving("serve") as gateway:
        draining = asyncio.create_task(logged(gateway, "never"))  # or the log would fill its pipe
        for number in range(400):
            await gateway.chat(f"Question {number}?", model="assistant")
        draining.cancel()
        gateway.process.terminate()
        await gateway.process.wait()
    stats = json.loads((await finished("stats", "--json"))[1])
    assert (stats["unpriced_requests"], stats["saved_usd"] > 0) == (0, True)
    assert dollars(stats["saved_usd"]) in (await finished("stats"))[1]
    assert f"{dollars(stats['saved_usd'])} saved" in (await finished("status"))[1]


async def test_anthropic_is_asked_for_all_its_models(init, flags, backend, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    await init(flags | {"capable": "anthropic"})
    (listing,) = [call for call in backend.calls if call.headers.get("x-api-key") == KEY]
    assert listing.path == "/v1/models?limit=1000"
    assert "anthropic-version" in listing.headers


async def test_a_judge_that_cannot_score_gets_a_warning(init, flags):
    assert "gives no score" in await init(flags | {"local": "anthropic"})


async def test_azure_has_no_usual_address(init, flags):
    output = await init(flags | {"capable": "azure", "capable_url": None}, status=2)
    assert "Give --capable-url" in output
