"""What the real clients do of their own accord, and what `run` has to get past."""

import json
from dataclasses import replace

import pytest

from tests.clients.real import Claude, Codex, OpenCode, in_order, with_tools
from tests.support.agent import COMPACTED
from tests.support.gateway import ENVIRON, GUARDED, KEY, config_text
from tests.support.script import Say, error, score

pytestmark = pytest.mark.clients
every_client = pytest.mark.parametrize("kind", [Claude, Codex, OpenCode])

OWN_KEY = "sk-the-users-own-dummy-key"


def reasons(exchanges):
    """Without those of title requests."""
    return [
        decision.reason
        for sent, decision in exchanges
        if sent.request.tools or decision.reason == "client_compaction"
    ]


def settings_for_elsewhere(client, url):
    if isinstance(client, Claude):
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_MODEL": "mine"}
        return client.write(".claude/settings.json", json.dumps({"env": variables}))
    if isinstance(client, Codex):
        own = 'model = "mine"\nmodel_provider = "mine"\n'
        own += f'model_providers.mine = {{ name = "mine", base_url = "{url}" }}\n'
        # Or Codex itself would add this line.
        own += f'projects."{client.project}".trust_level = "trusted"\n'
        return client.write(".codex/config.toml", client.settings + own)
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}}
    own = {"$schema": "https://opencode.ai/config.json", "model": "mine/mine"}
    own["provider"] = {"mine": provider | {"models": {"mine": {}}}}
    return client.write(".config/opencode/opencode.json", json.dumps(own))


@every_client
async def test_a_guarded_gateway_of_its_own_with_a_slow_model(backend, tmp_path, kind):
    client = kind(tmp_path)
    client.environ |= ENVIRON
    settings = settings_for_elsewhere(client, f"{backend.url}/elsewhere")
    before = settings.read_bytes()
    server = GUARDED["server"] | {"keepalive_seconds": 0.1}
    client.config.write_text(config_text(backend.url, tables={"server": server}))
    backend.on(attempt=Say("Kept waiting.", delay=0.5), readout=score(0.9))
    outcome = await client.turn("Say something.")

    assert "Kept waiting." in outcome.stdout
    assert len(with_tools(backend.asked("attempt"))) == 1
    assert all(call.purpose for call in backend.calls)
    assert settings.read_bytes() == before
    assert "CLOUD_KEY" in outcome.stderr.splitlines()[0]
    assert " gw -> local" in (tmp_path / "data/run.log").read_text()
    assert " gw -> " not in outcome.screen


@pytest.mark.parametrize(
    ("kind", "variable", "format"),
    [
        (Claude, "ANTHROPIC_API_KEY", "anthropic_messages"),
        (Codex, "OPENAI_API_KEY", "openai_responses"),
    ],
)
async def test_its_own_key_pays(serve, backend, tmp_path, kind, variable, format):
    client = kind(tmp_path)
    client.environ |= {variable: OWN_KEY, "VOUCHGATE_KEY": "second-key"}
    far = {"format": format, "forward_auth": True, "api_key_env": None}
    port = await serve(client, far=far, tables=GUARDED)
    outcome = await client.turn("Say something.", port=port)

    assert "own login or key" in outcome.stderr.splitlines()[0]
    assert "1 request by the capable model" in outcome.stderr.splitlines()[-1]
    assert [call.purpose for call in backend.calls if OWN_KEY in str(call.headers)] == ["serve"]
    assert not any(
        key in str(call.headers) for call in backend.calls for key in ("second-key", KEY)
    )


@every_client
async def test_the_hold_outlasts_its_own_compaction(serve, backend, exchanges, tmp_path, kind):
    client = kind(tmp_path)
    port = await serve(client, context_window=100_000, **COMPACTED)
    nearly_full = replace(client.shell("echo one"), prompt_tokens=95_000)
    script = in_order(nearly_full, "Finished.")

    def capable(call):
        is_summary = exchanges[-1][1].reason == "client_compaction"
        return "<summary>Half is done.</summary>" if is_summary else script(call)

    backend.on(attempt=in_order(client.read(), "Trust me."), serve=capable)
    assert "Finished." in (await client.turn("Fix it.", port=port)).stdout
    assert reasons(exchanges) == ["tool_call", "unverified", "client_compaction", "held"]


async def test_claude_codes_nudges_start_no_turn(serve, backend, exchanges, tmp_path):
    client = Claude(tmp_path)
    port = await serve(client, far={"format": "anthropic_messages"}, **COMPACTED)
    odd = (Say("It was cut", finish="length"), Say("No call.", finish="tool_calls"), Say(""))
    backend.on(attempt=in_order(client.read(), "Trust me."), serve=in_order(*odd, "Finished."))
    assert "Finished." in (await client.turn("Fix it.", port=port)).stdout
    assert reasons(exchanges) == ["tool_call", "unverified", "held", "held", "held"]


async def test_claude_code_knows_another_vendors_overflow(serve, backend, exchanges, tmp_path):
    client = Claude(tmp_path)
    port = await serve(client)
    overflow = error(400, "Your input exceeds the context window.", code="context_length_exceeded")
    backend.on(
        attempt=in_order(client.read(), client.shell("echo one"), "Trust me."),
        serve=[overflow, "<summary>Half is done.</summary>", "Finished."],
    )
    assert "Finished." in (await client.turn("Fix it.", port=port)).stdout
    assert reasons(exchanges)[-3:] == ["unverified", "client_compaction", "held"]
