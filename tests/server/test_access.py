import asyncio
import json

import pytest

from tests.support.agent import SESSION, Agent, long_run
from tests.support.gateway import GUARDED, KEY, bearer, config_text
from tests.support.process import finished, serving
from vouchgate.config import parse_config
from vouchgate.errors import ConfigError
from vouchgate.gate.gate import Gate
from vouchgate.server.app import create_app


async def every_endpoint(backend):
    gate = Gate(parse_config(config_text(backend.url), "test.toml", {"CLOUD_KEY": KEY}))
    routes = create_app(gate, None, None).router.routes()
    await gate.close()
    return {(route.method, route.resource.canonical) for route in routes if route.method != "HEAD"}


@pytest.mark.parametrize("headers", [{}, bearer("first"), bearer("first-key2"), bearer("é")])
async def test_every_endpoint_but_health_needs_a_key(start, backend, headers):
    gateway = await start(tables=GUARDED)
    statuses = {
        path: (await gateway.send(method, path, headers=headers, json={})).status
        for method, path in await every_endpoint(backend) | {("GET", "/nowhere")}
    }
    assert statuses.pop("/health") == 200
    assert set(statuses.values()) == {401}
    assert not backend.calls


@pytest.mark.parametrize("name", ["x-api-key", "api-key", "x-vouchgate-key"])
@pytest.mark.parametrize("key", ["first-key", "second-key", "admin-key"])
async def test_a_key_works_in_any_clients_header(start, name, key):
    gateway = await start(tables=GUARDED)
    assert (await gateway.chat(headers={name: key} | bearer("dummy"))).status == 200


@pytest.mark.parametrize("name", ["user-agent", "x-session-id", "traceparent", "x-api-key"])
async def test_a_header_in_latin_1_is_no_obstacle(start, name):
    gateway = await start(tables=GUARDED)
    body = json.dumps({"model": "gw", "messages": [{"role": "user", "content": "Hi"}]})
    head = f"Host: gate\r\nAuthorization: Bearer first-key\r\nContent-Length: {len(body)}"
    request = f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n{name}: José\r\n\r\n{body}"
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.url.rpartition(":")[2])
    writer.write(request.encode("latin-1"))
    status = await reader.readline()
    writer.close()
    assert b"200" in status


async def test_a_refusal_has_the_shape_of_its_protocol(start):
    result = await (await start(tables=GUARDED)).send("POST", "/v1/messages", json={})
    assert result.json["error"]["type"] == "authentication_error"


async def test_the_kill_switch_needs_an_admin_key(start):
    gateway = await start(tables=GUARDED)
    assert (await gateway.kill_switch(True, bearer("first-key"))).status == 403
    assert (await gateway.chat(headers=bearer("first-key"))).reason == "unverified"
    assert (await gateway.kill_switch(True, bearer("admin-key"))).json == {"engaged": True}
    assert (await gateway.chat(headers=bearer("first-key"))).reason == "kill_switch"


async def test_admin_keys_alone_guard_only_the_admins_endpoints(start):
    gateway = await start(tables={"server": {"admin_keys_env": "ADMIN_KEYS"}})
    assert (await gateway.chat()).status == 200
    assert (await gateway.kill_switch(True)).status == 403


async def test_callers_share_no_state_even_with_one_dummy_credential(start, backend):
    gateway, work = await start(tables=GUARDED), long_run()
    first, second = (
        Agent(gateway, backend, SESSION | bearer("dummy") | {"x-api-key": key})
        for key in ("first-key", "second-key")
    )
    await first.escalate(work)
    assert (await second.ask(work), await first.ask(work)) == ("tool_call", "held")


@pytest.mark.parametrize(
    ("headers", "forwarded"),
    [
        (bearer("first-key"), None),
        (bearer("own") | {"x-vouchgate-key": "first-key"}, "Bearer own"),
    ],
)
async def test_the_gateways_key_is_never_forwarded(start, backend, headers, forwarded):
    gateway = await start(tables=GUARDED, far={"api_key_env": None, "forward_auth": True})
    await gateway.chat(headers=headers)
    assert backend.last("serve").headers.get("authorization") == forwarded
    assert all("first-key" not in str(call.headers) for call in backend.calls)


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://page.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"host": "page.example:4000"},
        {"host": "localhost.page.example"},
        {"host": "127.0.0.1.page.example", "origin": "http://127.0.0.1.page.example"},
    ],
)
async def test_a_web_page_can_neither_spend_nor_read(gateway, backend, headers):
    statuses = {
        (await gateway.send(method, path, headers=headers, json={})).status
        for method, path in await every_endpoint(backend) - {("GET", "/health")}
    }
    assert (statuses, backend.calls) == ({403}, [])


@pytest.mark.parametrize(
    "host",
    ["LOCALHOST:4000", "[::1]:4000", "192.0.2.1", "host.docker.internal:4000", "gate.corp:80"],
)
async def test_hosts_that_no_stranger_controls_pass(start, host):
    gateway = await start(tables={"server": {"allowed_hosts": ["*.corp"]}})
    assert (await gateway.chat(headers={"host": host, "origin": f"http://{host}"})).status == 200


async def test_with_keys_any_host_passes_but_no_other_origin(start):
    gateway, headers = await start(tables=GUARDED), bearer("first-key") | {"host": "gate.example"}
    assert (await gateway.chat(headers=headers)).status == 200
    assert (await gateway.chat(headers=headers | {"origin": "https://page.example"})).status == 403


@pytest.mark.parametrize("value", ["", " , ", "secret-one secret-two", "secret\u200b"])
def test_keys_that_are_named_must_be_usable(value):
    text = config_text("http://127.0.0.1:1", tables={"server": {"api_keys_env": "KEYS"}})
    with pytest.raises(ConfigError, match=r"server\.api_keys_env: KEYS ") as raised:
        parse_config(text, "test.toml", {"CLOUD_KEY": KEY, "KEYS": value})
    assert "secret" not in str(raised.value)


@pytest.mark.slow
async def test_beyond_loopback_needs_keys_or_the_flag(backend, tmp_path):
    config = tmp_path / "gate.toml"
    config.write_text(config_text(backend.url))
    status, output = await finished("serve", "--config", config, "--host", "0.0.0.0", "--port", 0)
    assert status == 2
    assert "`server.api_keys_env`, or pass --allow-unauthenticated" in output
    config.write_text(config_text(backend.url, tables=GUARDED))
    async with serving("serve", "--config", config, "--host", "0.0.0.0") as gateway:
        gateway.url = gateway.url.replace("0.0.0.0", "127.0.0.1")
        assert (await gateway.chat()).status == 401
