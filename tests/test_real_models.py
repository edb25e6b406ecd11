"""The gate on real models. These assert mechanics, never the quality of an answer."""

import asyncio
import json
import math
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.gateway import config_text, running_gateway
from tests.support.process import finished, serving
from vouchgate import embedded
from vouchgate.backends.http import Response
from vouchgate.cli.demo.config import ROUTE, demo_config
from vouchgate.config.settings import Server

CHECKOUT = Path(__file__).parents[1]
IN_REDIS = '\n[state]\nurl = "redis://127.0.0.1:9"\n'


@pytest.fixture(scope="module")
def servers():
    with (
        embedded.running(embedded.fetch("360M")) as local,
        embedded.running(embedded.fetch("135M")) as capable,
    ):
        yield local, capable


@pytest.fixture
def replies(monkeypatch):
    """Every whole reply that a model server really sent."""
    seen, read = [], Response.read

    async def watched(response):
        seen.append(json.loads(body := await read(response)))
        return body

    monkeypatch.setattr(Response, "read", watched)
    return seen


@pytest.mark.embedded
async def test_the_score_comes_from_real_logprobs_and_decides(
    servers, replies, stream, monkeypatch
):
    monkeypatch.setattr("vouchgate.policy.questions._DELIBERATION_TOKENS", 64)  # it would use all
    scored = 0
    # On a busy machine, a stream that opened early would carry no decision in its headers.
    config = replace(demo_config(*servers, 45), server=Server(keepalive_seconds=3600))
    async with running_gateway(config) as gateway:
        for question in ("What is the capital of France?", "What is 2 + 2?", "Say hello."):
            replies.clear()
            result = await gateway.chat(
                question, model=ROUTE, max_tokens=24, temperature=0, stream=stream
            )
            assert result.text
            assert result.headers["x-model-router-selected-model"] == (
                servers[result.tier == "capable"].model
            )
            if result.score is None:
                continue
            scored += 1
            (logprobs,) = filter(None, (reply["choices"][0].get("logprobs") for reply in replies))
            yes, no = (
                sum(
                    math.exp(alternative["logprob"])
                    for alternative in logprobs["content"][0]["top_logprobs"]
                    if alternative["token"].strip(" \n\"'.").lower() in words
                )
                for words in (("yes", "y", "true"), ("no", "n", "false"))
            )
            assert 0 < yes / (yes + no) == pytest.approx(float(result.score), abs=1e-6)
            passes = float(result.score) >= (0.3 if result.branch == "chat" else 0.7)
            deliberation = gateway.decisions[-1].signals.deliberation
            assert (result.tier == "local") == (passes or deliberation is True)
    assert scored


@pytest.mark.embedded
async def test_the_demo_can_stay_to_serve():
    async with serving("demo", "--small", "--serve", "Say hi.") as gateway:
        assert (await gateway.chat("Say hello.", model=ROUTE, max_tokens=8)).text
        assert (await gateway.send("GET", "/v1/stats")).json["requests"] == 2
        gateway.process.terminate()
        assert await asyncio.wait_for(gateway.process.wait(), 30) == 0


@pytest.mark.embedded
async def test_the_agent_demo_shows_a_handoff():
    status, output = await finished("demo", "--agent", "--small")
    assert status == 0, output
    step, _, handoff = " ".join(output.split()).partition("escalated: local_turn_budget")
    assert "served locally: tool_call" in step, output
    for shown in ("[vouchgate digest]", "Call to read_file", "test_refund", "[vouchgate handoff]"):
        assert shown in handoff, output


def installed(folder, requirement):
    """Run the demo from a fresh environment outside the checkout."""
    environ = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    options = {"cwd": folder, "env": environ, "capture_output": True, "text": True}
    for command in (["venv", "--allow-existing"], ["pip", "install", requirement]):
        done = subprocess.run(["uv", *command], **options)
        assert done.returncode == 0, done.stderr
    question = "What is [bold]2 + 2[/bold]?"
    return subprocess.run([folder / ".venv/bin/vouchgate", "demo", "--small", question], **options)


def assert_the_demo_ran(demo):
    assert demo.returncode == 0, demo.stderr
    for shown in ("poor judges", "[bold]2 + 2", "attempt", "branch", "evidence", "answered by"):
        assert shown in " ".join(demo.stdout.split())


@pytest.mark.install
def test_a_wheel_runs_the_demo_and_its_base_install_is_light(tmp_path):
    subprocess.run(["uv", "build", "-q", "--wheel", "-o", tmp_path, CHECKOUT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    base = installed(tmp_path, str(wheel))
    assert (base.returncode, "embedded" in base.stderr) == (2, True)
    packages = {path.name for path in tmp_path.glob(".venv/lib/*/site-packages/*")}
    assert "vouchgate" in packages
    page = "from vouchgate.server import dashboard; dashboard.page()"  # it reads all its files
    subprocess.run([tmp_path / ".venv/bin/python", "-c", page], cwd=tmp_path, check=True)
    assert not {"numpy", "xllamacpp", "gguf", "huggingface_hub", "redis"} & packages
    (tmp_path / "vouchgate.toml").write_text(
        config_text("http://127.0.0.1:9", far={"api_key_env": None}) + IN_REDIS
    )
    check = [tmp_path / ".venv/bin/vouchgate", "serve", "--dry-run"]
    refused = subprocess.run(check, cwd=tmp_path, capture_output=True, text=True)
    assert (refused.returncode, 'pip install "redis' in refused.stderr) == (2, True)
    assert_the_demo_ran(installed(tmp_path, f"{wheel}[embedded]"))


@pytest.mark.install
def test_a_git_url_runs_the_demo(tmp_path):
    assert_the_demo_ran(installed(tmp_path, f"vouchgate[embedded] @ git+{CHECKOUT.as_uri()}"))
