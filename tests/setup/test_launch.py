"""`vouchgate run` with a stand-in for the client. The real ones are in tests/clients."""

import asyncio
import json
import os
import shlex
import signal
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.gateway import ENVIRON, GUARDED, KEY, config_text
from tests.support.script import error, score
from vouchgate.config import parse_config
from vouchgate.errors import SetupError
from vouchgate.observe.run_status import Count
from vouchgate.server.route_summaries import route_summaries
from vouchgate.setup.launch.client_process import _past_any_proxy
from vouchgate.setup.launch.client_route import choose, who_pays
from vouchgate.setup.launch.clients import CLIENTS, Link, Run
from vouchgate.setup.launch.running_gateway import running_gateway
from vouchgate.setup.launch.tally import tally

STAND_IN = f"""#!{sys.executable} -IS
import http.client, json, os, signal, sys

def ask(question):
    connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"][len("http://"):])
    messages = [dict(role="user", content=question)]
    body = dict(model=os.environ["ANTHROPIC_MODEL"], max_tokens=9, messages=messages)
    headers = dict(authorization="Bearer " + os.environ["ANTHROPIC_AUTH_TOKEN"])
    for line in os.environ["ANTHROPIC_CUSTOM_HEADERS"].splitlines():
        headers.update([line.split(": ")])
    connection.request("POST", "/v1/messages", json.dumps(body), headers)
    reply = json.load(connection.getresponse())
    print(reply.get("content", [dict(text="")])[0]["text"], flush=True)

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
for word in sys.argv[3:]:
    signal.sigwait([signal.SIGINT]) if word == "--wait" else ask(word)
sys.exit(7)
"""
FORWARDED = {"format": "anthropic_messages", "forward_auth": True, "api_key_env": None}
SOURCE = {"PYTHONPATH": str(Path(__file__).parents[2] / "src")}
OWN_MODELS = {"aliases": ["claude-*"], "cloud": {"id": "*"}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    """Start `vouchgate run claude` in a folder that has no config yet."""
    (tmp_path / "claude").write_text(STAND_IN)
    (tmp_path / "claude").chmod(0o755)

    async def run(*arguments, port=0, **variables):
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "vouchgate", "run", "claude", f"--port={port}", *arguments),
            cwd=tmp_path,
            env={"PATH": str(tmp_path), "VOUCHGATE_DATA_DIR": str(tmp_path / "data")}
            | SOURCE
            | variables,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )

    return run


async def ended(process):
    stdout, stderr = await asyncio.wait_for(process.communicate(), 60)
    return process.returncode, stdout.decode(), stderr.decode().splitlines()


def port_of(server):
    return urlsplit(server.url).port


@pytest.mark.slow
async def test_a_gateway_of_its_own(run, backend, gateway, tmp_path):
    """The one that is running has another capable model, so it would have another payer."""
    file = tmp_path / "gate.toml"
    file.write_text(config_text(backend.url, cloud={"id": "bigger"}, tables=GUARDED))
    backend.on(readout=[score(0.9), score(0.1)])
    variables = ENVIRON | {"VOUCHGATE_CONFIG": str(file)}
    process = await run("--", "One?", "Two?", "--help", port=port_of(gateway), **variables)
    status, stdout, (payer, whereabouts, served) = await ended(process)
    assert (status, stdout) == (7, "local answer\n" + "capable answer\n" * 2)
    host = urlsplit(backend.url).netloc
    assert payer.endswith(f"go to bigger at {host}, paid by the gateway's key in CLOUD_KEY.")
    assert f"{gateway.url} has other routes" in whereabouts
    assert "1 request by the local model (commonest reason: verified, 1)" in served
    assert "2 requests by the capable model (commonest reason: unverified, 2)" in served
    assert (tmp_path / "data/run.log").read_text().count(" gw -> ") == 3
    assert not gateway.decisions


@pytest.mark.parametrize("has_file", [False, True])
@pytest.mark.slow
async def test_a_running_gateway_needs_only_its_own_key(run, backend, start, tmp_path, has_file):
    gateway = await start(tmp_path / "its data", tables=GUARDED)
    await gateway.chat(headers={"x-vouchgate-key": "first-key"})
    variables = {"VOUCHGATE_KEY": "first-key"}
    if has_file:
        (tmp_path / "vouchgate.toml").write_text(config_text(backend.url, tables=GUARDED))
        variables = {"TEAM_KEYS": ENVIRON["TEAM_KEYS"]}
    status, stdout, said = await ended(await run("--", "Hi", port=port_of(gateway), **variables))
    assert (status, stdout, len(gateway.decisions)) == (7, "capable answer\n", 2)
    assert "CLOUD_KEY" in said[0]
    assert "1 request by the capable model (commonest reason: unverified, 1)" in said[-1]


@pytest.mark.slow
async def test_the_client_decides_what_a_signal_means(run, backend, tmp_path):
    (tmp_path / "vouchgate.toml").write_text(config_text(backend.url))
    process = await run("--", "One?", "--wait", "Two?", "--wait", **ENVIRON)
    assert await process.stdout.readline() == b"capable answer\n"
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    assert await process.stdout.readline() == b"capable answer\n"
    process.terminate()
    await process.stderr.readuntil(b"2 requests")
    process.send_signal(signal.SIGINT)
    assert (await ended(process))[0] == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    ("variables", "cause"),
    [({"PATH": "/nowhere"}, "npm install --global @anthropic-ai"), ({}, "`vouchgate init`")],
)
@pytest.mark.slow
async def test_what_is_missing_is_named(run, variables, cause):
    status, _, (said,) = await ended(await run(**variables))
    assert status == 2
    assert cause in said


@pytest.mark.parametrize(("key", "cause"), [(None, "needs a key"), ("wrong", "refuses the key")])
async def test_a_guarded_gateway_says_what_it_wants(start, key, cause):
    with pytest.raises(SetupError, match=f"{cause}.*VOUCHGATE_KEY"):
        await running_gateway(port_of(await start(tables=GUARDED)), key)


@pytest.mark.parametrize("page", [None, {"routes": []}, {"routes": ["/login"]}])
async def test_another_program_on_the_port_gets_no_key(backend, page):
    if page:
        backend.pages["/v1/routes"] = page
    assert await running_gateway(port_of(backend), "first-key") is None
    assert "first-key" not in str([call.headers for call in backend.calls])


async def test_the_routes_page_holds_no_secret(start):
    gateway = await start(far={"extra_headers": {"x-token": "header-secret"}})
    page = await gateway.send("GET", "/v1/routes")
    assert [route["capable"]["variable"] for route in page.json["routes"]] == ["CLOUD_KEY"] * 2
    assert KEY.encode() not in page.raw
    assert b"header-secret" not in page.raw


def chosen(client, requested_id=None, **options):
    config = parse_config(config_text("http://far.test", **options), "test.toml", ENVIRON)
    return choose(route_summaries(config), requested_id, CLIENTS[client].habits)


def launch(client, key=None, environ=(), arguments=(), **options):
    run = Run(
        id="one",
        link=Link("http://127.0.0.1:1", key),
        choice=chosen(client, **options),
        arguments=list(arguments),
        environ={"HOME": str(Path.cwd() / "home")} | dict(environ),
        status_options=["--data-dir", "it's $mine"],
        folder=Path.cwd(),
    )
    return CLIENTS[client].launch(run)


def claude_settings(**options):
    return json.loads(Path(launch("claude", **options).arguments[1]).read_text())


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize(
    ("options", "start", "end"),
    [
        ({"mode": "shadow"}, "All requests", "paid by the gateway's key in CLOUD_KEY."),
        ({"requested_id": "direct"}, 'All requests on the route "direct"', "key in CLOUD_KEY."),
        ({"far": FORWARDED}, "Escalations", "paid by Claude Code's own login or key."),
        ({"far": {"api_key_env": None}}, "Escalations", "big at far.test, with no credential."),
        (OWN_MODELS, 'Escalations on the route "gw" go to the model that Claude Code asks', "."),
    ],
)
def test_who_pays(options, start, end):
    (line,) = who_pays(chosen("claude", **options), CLIENTS["claude"].habits)
    assert line.startswith(start)
    assert line.endswith(end)


def test_a_second_route_that_the_client_reaches_is_announced():
    cheap = {"id": "cheap", "type": "passthrough", "target": "local", "aliases": ["*haiku*"]}
    options = {"tables": {"routes.cheap": cheap}}
    lines = who_pays(chosen("claude", **options), CLIENTS["claude"].habits)
    assert lines[1].startswith('All requests on the route "cheap" go to small')
    variables = launch("claude", **options).variables
    assert "ANTHROPIC_DEFAULT_HAIKU_MODEL" not in variables
    assert variables["ANTHROPIC_DEFAULT_SONNET_MODEL"] == "gw"
    named = launch("claude", requested_id="gw", **options).variables
    assert named["ANTHROPIC_DEFAULT_HAIKU_MODEL"] == "gw"


def test_only_the_vendors_own_client_keeps_its_model():
    assert "ANTHROPIC_MODEL" not in launch("claude", **OWN_MODELS).variables
    assert launch("claude", aliases=["claude-*"]).variables["ANTHROPIC_MODEL"] == "gw"
    assert 'model="gw"' in launch("codex", **OWN_MODELS).arguments


@pytest.mark.parametrize(
    ("client", "format"),
    [("codex", "anthropic_messages"), ("claude", "openai_responses"), ("opencode", "openai_chat")],
)
def test_a_login_is_not_forwarded_to_another_vendor(client, format):
    with pytest.raises(SetupError, match="has none for that server"):
        chosen(client, far=FORWARDED | {"format": format})


def test_an_unknown_route_lists_the_routes():
    with pytest.raises(SetupError, match="The routes are: gw, direct"):
        chosen("codex", "gateway")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_key_is_never_an_argument(client):
    launched = launch(client, "first-key")
    assert "first-key" in launched.variables.values()
    assert "first-key" not in str(launched.arguments)


def test_the_users_own_variables_are_kept():
    own = {"ANTHROPIC_CUSTOM_HEADERS": "x-team: a\n"}
    headers = launch("claude", "k", own).variables["ANTHROPIC_CUSTOM_HEADERS"]
    assert headers == "x-team: a\nx-vouchgate-run: one\nx-vouchgate-key: k"
    own = {"OPENCODE_CONFIG_CONTENT": '{"permission": "ask", "provider": {"mine": {}}}'}
    settings = json.loads(launch("opencode", environ=own).variables["OPENCODE_CONFIG_CONTENT"])
    assert (settings["permission"], [*settings["provider"]]) == ("ask", ["mine", "vouchgate"])


@pytest.mark.parametrize("text", ["{} // mine", "[]", '{"provider": 1}', "\udcff"])
def test_settings_that_cannot_be_kept_stop_the_run(text):
    with pytest.raises(SetupError, match="OPENCODE_CONFIG_CONTENT must be a JSON object"):
        launch("opencode", environ={"OPENCODE_CONFIG_CONTENT": text})


@pytest.mark.parametrize(
    ("environ", "hosts"),
    [
        ({}, None),
        ({"HTTP_PROXY": "p"}, "127.0.0.1"),
        ({"http_proxy": "p", "NO_PROXY": ".corp"}, ".corp,127.0.0.1"),
        ({"http_proxy": "p", "no_proxy": "*"}, None),
    ],
)
def test_the_client_goes_past_a_proxy(environ, hosts):
    assert _past_any_proxy(environ).get("no_proxy") == hosts


def test_the_commonest_reason_is_one_that_explains():
    reasons = {"held": 9, "stuck": 2, "coding": 1}
    assert tally([Count("served", "capable", *pair) for pair in reasons.items()]) == (
        "Served 0 requests by the local model, "
        "and 12 requests by the capable model (commonest reason: stuck, 2, then 9 held)."
    )
    assert tally([]) == "No request reached the gateway."


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("exec -c a.b=1 Fix", "-c a.b=1 exec Fix"),
        ("-c a=1 exec resume --config a=2 --last", "-c a=1 --config a=2 exec resume --last"),
        ("exec -ca=1 -c=b=2 --config=c=3", "-ca=1 -c=b=2 --config=c=3 exec"),
        ("exec --cd a=b -- -c a=1", "exec --cd a=b -- -c a=1"),
        ("sandbox sh -c ls", "sandbox sh -c ls"),
        ("exec -c", "exec -c"),
    ],
)
def test_codexs_own_settings_join_the_gateways_before_any_subcommand(given, passed):
    assert launch("codex", arguments=given.split()).arguments == [
        *launch("codex").arguments,
        *passed.split(),
    ]
    assert launch("claude", arguments=given.split()).arguments[2:] == given.split()


@pytest.mark.slow
async def test_named_keys_a_local_passthrough_and_a_failure(run, backend, tmp_path):
    tables = {
        "routes.near": {"id": "near", "type": "passthrough", "target": "local"},
        "keys.ann": {"key_env": "ANN", "routes": ["gw"]},
        "keys.bob": {"key_env": "BOB", "routes": ["near"]},
    }
    (tmp_path / "vouchgate.toml").write_text(config_text(backend.url, tables=tables))
    backend.on(serve=["Fine.", error(500)])
    process = await run("--route=near", "--", "One?", "Two?", ANN="a", BOB="b", **ENVIRON)
    assert (await ended(process))[2][-1].endswith(
        "1 request by the local model (commonest reason: passthrough, 1), "
        "and 0 requests by the capable model. 1 request failed."
    )


async def test_a_named_key_is_offered_only_its_own_routes(start):
    gateway = await start(tables={"keys.ann": {"key_env": "ADMIN_KEYS", "routes": ["direct"]}})
    running = await running_gateway(port_of(gateway), "admin-key")
    assert [route.id for route in running.routes] == ["direct"]


@pytest.mark.parametrize(
    "place", ["home/.claude/settings.json", ".claude/settings.json", ".claude/settings.local.json"]
)
def test_the_users_own_status_line_and_headers_stay(place):
    assert shlex.split(claude_settings()["statusLine"]["command"])[-1] == "it's $mine"
    own = {"statusLine": {"command": "mine"}, "env": {"ANTHROPIC_CUSTOM_HEADERS": "x-team: a"}}
    given = claude_settings(arguments=[f"--settings={json.dumps(own)}"])
    assert given["statusLine"] == own["statusLine"]
    write(place, json.dumps(own))
    beside = claude_settings(requested_id="gw")
    assert "statusLine" not in beside
    headers = beside["env"]["ANTHROPIC_CUSTOM_HEADERS"].splitlines()
    assert {"x-team: a", "x-vouchgate-route: gw"} < set(headers)


def test_a_given_files_rules_keep_their_meaning(tmp_path):
    write("team/own.json", '{"permissions": {"deny": ["Read(/keys/**)", "Read(//etc/**)"]}}')
    rules = claude_settings(arguments=["--settings", "team/own.json"])["permissions"]["deny"]
    assert rules == [f"Read(/{tmp_path.resolve()}/team/keys/**)", "Read(//etc/**)"]
    with pytest.raises(SetupError, match="--settings must be"):
        claude_settings(arguments=["--settings", "absent.json"])


def test_a_model_that_the_user_picked_is_not_replaced():
    write("home/.claude/settings.json", '{"model": "haiku"}')
    write("home/.codex/config.toml", 'model = "gpt-5-mini"')
    variables = launch("claude", requested_id="gw", cloud={"id": "claude-opus-5"}).variables
    assert not [name for name in variables if name.endswith("_MODEL")]
    assert 'model="gw"' not in launch("codex", requested_id="gw", cloud={"id": "gpt-6"}).arguments
    tier = {"ANTHROPIC_MODEL": "gw:local"}
    assert "ANTHROPIC_MODEL" not in launch("claude", environ=tier).variables


@pytest.mark.parametrize(("rule", "is_kept"), [("allow", False), ("local", True), ("error", True)])
@pytest.mark.parametrize("requested_id", [None, "gw"])
def test_a_pick_reaches_a_route_that_compares_prices(rule, is_kept, requested_id):
    options = {"aliases": ["claude-*", "o4-*"], "dearer_than_picked": rule}

    def is_replaced(picked):
        environ = {"ANTHROPIC_MODEL": picked}
        launched = launch("claude", environ=environ, requested_id=requested_id, **options)
        return "ANTHROPIC_MODEL" in launched.variables

    for picked in ("sonnet", "sonnet[1m]", "opusplan", "claude-haiku-4-5"):
        assert is_replaced(picked) is not is_kept
    assert is_replaced("") and is_replaced("qwen3")
    write("home/.codex/config.toml", 'model = "o4-mini"')
    arguments = launch("codex", requested_id=requested_id, **options).arguments
    assert ('model="gw"' in arguments) is not is_kept


@pytest.mark.parametrize("file", ["managed-settings.json", "managed-settings.d/10-team.json"])
@pytest.mark.parametrize("variable", ["ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"])
def test_managed_settings_that_outrank_a_route_stop_the_run(tmp_path, monkeypatch, file, variable):
    folders = "vouchgate.setup.launch.claude_settings._MANAGED_FOLDERS"
    monkeypatch.setattr(folders, [tmp_path / "managed"])
    write(f"managed/{file}", json.dumps({"env": {"OTHER": "x"}}))
    assert "x-vouchgate-route: gw" in str(launch("claude", requested_id="gw").variables)
    write(f"managed/{file}", json.dumps({"env": {variable: "x"}}))
    with pytest.raises(SetupError, match="--route cannot confine Claude Code"):
        launch("claude", requested_id="gw")
    assert "x-vouchgate-route" not in str(launch("claude").variables)


@pytest.mark.operations
async def test_a_gateway_too_old_to_confine_stops_the_run(run, backend, gateway):
    """It has a page of routes, and none for runs."""
    backend.pages["/v1/routes"] = (await gateway.send("GET", "/v1/routes")).json
    status, stdout, (said,) = await ended(
        await run("--route=gw", "--", "Hi", port=port_of(backend))
    )
    assert (status, stdout) == (2, "")
    assert "cannot confine a client. Upgrade it" in said
    assert not any(call.raw for call in backend.calls)


@pytest.mark.operations
async def test_a_key_for_some_routes_reuses_the_running_gateway(run, backend, start, tmp_path):
    tables = {"keys.ann": {"key_env": "ADMIN_KEYS", "routes": ["gw"]}}
    gateway = await start(tables=tables)
    (tmp_path / "vouchgate.toml").write_text(config_text(backend.url, tables=tables))
    process = await run("--route=gw", "--", "Hi", port=port_of(gateway), ADMIN_KEYS="admin-key")
    assert ((await ended(process))[1], len(gateway.decisions)) == ("capable answer\n", 1)
