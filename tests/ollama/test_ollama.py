"""The gate on a real Ollama. These assert mechanics, never the quality of an answer."""

import json
import os
import socket
import subprocess
import time

import pytest

from tests.support.gateway import config_text, running_gateway
from tests.support.histories import step, user
from tests.support.process import finished, kill_family

pytestmark = pytest.mark.ollama

WINDOW = 1024
PATIENT = {"task_typing": False, "deadline_seconds": 300, "thresholds": {"default": 0}}
SHORT = {"max_tokens": 8, "temperature": 0}
# The model was not trained to call tools, so this template has it copy a call.
CALLER = """TEMPLATE \"\"\"{{ range .Messages }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}{{ end }}{{ range .Tools }}CALLS{{ end }}\"\"\"
PARAMETER stop "</tool_call>"
""".replace(
    "CALLS", '<tool_call>{"name": "{{ .Function.Name }}", "arguments": {}}</tool_call>\n' * 6
)


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    home, program = tmp_path_factory.mktemp("ollama"), os.environ["TEST_OLLAMA"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    environ = {
        "HOME": str(home),
        "OLLAMA_HOST": host,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(WINDOW),
    }

    def run(*arguments):
        return subprocess.run([program, *arguments], env=environ, capture_output=True, check=False)

    with subprocess.Popen([program, "serve"], env=environ) as server:
        try:
            while run("list").returncode:
                assert server.poll() is None
                time.sleep(0.1)
            for name, more in {
                "small": "",
                "caller": CALLER,
                "cold": "PARAMETER num_ctx 768",
            }.items():
                file = home / name
                file.write_text(f"FROM {os.environ['TEST_GGUF']}\nPARAMETER num_thread 1\n{more}")
                created = run("create", name, "--file", file)
                assert created.returncode == 0, created.stderr
            yield f"http://{host}/v1"
        finally:
            kill_family(server.pid)


@pytest.fixture
def config(ollama, backend):
    def config(discovery=None, **local):
        tables = {"server": {"keepalive_seconds": 3600}}
        near = {"base_url": ollama, "context_discovery": discovery}
        return config_text(backend.url, near=near, local=local, tables=tables, **PATIENT)

    return config


async def test_an_answer_is_scored_and_served(config, stream):
    async with running_gateway(config()) as gateway:
        result = await gateway.chat(stream=stream, **SHORT)
    assert (result.reason, bool(result.text)) == ("verified", True)
    assert 0 < float(result.score) < 1


async def test_a_tool_call_is_served(config, stream):
    tools = [{"type": "function", "function": {"name": "clock", "parameters": {"type": "object"}}}]
    async with running_gateway(config(id="caller")) as gateway:
        result = await gateway.chat(tools=tools, stream=stream, max_tokens=40, temperature=0)
    assert result.reason == "tool_call"
    assert '"name": "clock"' in json.dumps(result.events if stream else result.json)


@pytest.mark.parametrize("effort", ["low", "xhigh"])
async def test_a_refused_effort_is_left_out_of_the_attempt(config, effort):
    async with running_gateway(config()) as gateway:
        result = await gateway.chat(reasoning_effort=effort, **SHORT)
    assert result.reason == "verified"
    calls = gateway.finished[0].incoming.caller.meters
    *refused, last = [call.outcome for call in calls if call.purpose == "attempt"]
    assert ({*refused}, last) == ({"refused"}, "ok")


async def test_an_earlier_call_with_broken_arguments_is_mended(config):
    messages = [user("List the files."), *step("a", "Those arguments are no JSON.")]
    messages[1]["tool_calls"][0]["function"]["arguments"] = '{"command": "l'
    async with running_gateway(config()) as gateway:
        await gateway.chat(messages, **SHORT)
    calls = gateway.finished[0].incoming.caller.meters
    assert [call.outcome for call in calls if call.purpose == "attempt"] == ["refused", "ok"]


async def test_a_prompt_that_is_cut_to_the_window_escalates(config):
    """By its size it would fit, but each character is a token."""
    async with running_gateway(config(context_window=WINDOW)) as gateway:
        result = await gateway.chat("1,2,3\n" * 200, **SHORT)
    assert result.reason == "context_overflow"


async def test_a_message_that_is_dropped_whole_escalates(config):
    messages = [user("12,345,6\n" * 1400), {"role": "assistant", "content": "OK."}, user("Sum?")]
    async with running_gateway(config()) as gateway:
        assert (await gateway.chat(messages, **SHORT)).reason == "context_overflow"


@pytest.mark.parametrize(("model", "configured"), [("cold", None), ("small", 16384)])
async def test_the_running_gateway_learns_the_window(config, model, configured):
    """The first request loads the model, and only then does Ollama know its window."""
    async with running_gateway(config("ollama", id=model, context_window=configured)) as gateway:
        cut = await gateway.chat("1,2,3\n" * 200, **SHORT)
        too_long = await gateway.chat("A word. " * 1000, **SHORT)
        short = await gateway.chat(**SHORT)
    assert [r.reason for r in (cut, too_long, short)] == [*["context_overflow"] * 2, "verified"]
    assert [call.purpose for call in gateway.finished[1].incoming.caller.meters] == ["serve"]


async def test_doctor_finds_the_real_window(config, tmp_path):
    file = tmp_path / "gate.toml"
    file.write_text(config(context_window=16384))
    status, report = await finished("doctor", "--config", file)
    assert status == 1
    assert f"Set targets.local.context_window = {WINDOW}." in report
    assert "OLLAMA_CONTEXT_LENGTH" in report
