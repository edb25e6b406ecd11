import pytest

from tests.support.gateway import ENVIRON, GUARDED, bearer, config_text
from vouchgate.config import parse_config
from vouchgate.config.origins import origin_pattern
from vouchgate.errors import ConfigError

PAGE = {"origin": "app://obsidian.md"}
ALLOW = "access-control-allow-origin"


def config(origin, **server):
    tables = {"server": {"allowed_origins": [origin], **server}}
    return parse_config(config_text("http://127.0.0.1", tables=tables), "test.toml", ENVIRON)


@pytest.mark.parametrize(
    ("entry", "admitted", "refused"),
    [
        ("HTTPS://App.test:443/", "https://app.test", "https://app.test.evil.test"),
        ("https://*.app.test", "https://a.b.app.test", "https://evilapp.test"),
        ("http://localhost:*", "http://localhost:5173", "http://localhost.evil.test"),
        ("http://[::1]:3000", "http://[::1]:3000", "http://[::1]:30000"),
        ("vscode-webview://*", "vscode-webview://1a2b", "https://1a2b"),
        ("app://.", "app://.", "app://a"),
        ("file://", "file://", "null"),
        ("null", "null", "file://"),
        ("*", "https://any.test", "null"),
    ],
)
def test_what_an_entry_admits(entry, admitted, refused):
    pattern = origin_pattern(config(entry, **GUARDED["server"]))
    assert pattern.fullmatch(admitted)
    assert not pattern.fullmatch(refused)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("https://app.test/chat", 'has a path.*Write "https://app.test"'),
        ("localhost:5173", "no scheme"),
        ("https://a.test,https://b.test", "comma"),
        ("https://*", "too wide"),
        ("https://*.com", "too wide"),
        ("*", "api_keys_env"),
    ],
)
def test_a_wrong_entry_is_explained(entry, cause):
    with pytest.raises(ConfigError, match=f"server.allowed_origins: .*{cause}"):
        config(entry)


def test_null_without_keys_is_warned_of():
    assert "null" in config("null").warnings[0]


async def test_a_listed_page_can_ask_and_read(start, stream):
    server = GUARDED["server"] | {"allowed_origins": [PAGE["origin"]]}
    gateway = await start(tables={"server": server})
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,x-stainless-os",
        "access-control-request-private-network": "true",
    }
    flight = await gateway.send("OPTIONS", "/v1/embeddings", headers=PAGE | asking)
    assert (flight.status, flight.headers[ALLOW]) == (204, PAGE["origin"])
    assert flight.headers["access-control-allow-headers"] == "authorization,x-stainless-os"
    assert flight.headers["access-control-allow-private-network"] == "true"
    served = await gateway.chat(headers=PAGE | bearer("first-key"), stream=stream)
    assert "x-vouchgate-reason" in served.headers["access-control-expose-headers"]
    keyless = await gateway.chat(headers=PAGE)
    assert (keyless.status, keyless.headers[ALLOW]) == (401, PAGE["origin"])
    other = await gateway.send("OPTIONS", "/v1/models", headers=asking | {"origin": "null"})
    assert (other.status, other.headers["vary"], ALLOW in other.headers) == (403, "Origin", False)
