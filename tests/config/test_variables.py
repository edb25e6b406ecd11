import pickle

import pytest

from tests.support.gateway import ENVIRON, config_text, running_gateway
from tests.support.script import error
from vouchgate.config import parse_config
from vouchgate.config.variables import shown_url
from vouchgate.errors import ConfigError


def load(value, **options):
    text = config_text("http://127.0.0.1", **options)
    return parse_config(text, "test.toml", ENVIRON | ({"V": value} if value else {}))


def test_urls_and_headers_take_variables():
    headers = {"a": "Key ${V}", "b": "$V $$ 5$", "c": "$${V}", "d": "${V:-x}"}
    near = {"base_url": ["http://${V}/${V}", "http://b.test"], "extra_headers": headers}
    config = load("a.test\n", near=near, tables={"state": {"url": "redis://${V}/0"}})
    client = pickle.loads(pickle.dumps(config)).clients["near"]
    assert client.urls == ("http://a.test/a.test", "http://b.test")
    assert [*client.extra_headers.values()] == ["Key a.test", "$V $$ 5$", "${V}", "${V:-x}"]
    assert config.state.url == "redis://a.test/0"
    assert shown_url(client, client.urls[0]) == "http://a.test"
    assert [warning.split()[0] for warning in config.warnings] == [
        "llm_clients.near.extra_headers.d"
    ]


@pytest.mark.parametrize(
    ("value", "options", "words"),
    [
        (None, {"near": {"base_url": "${V}"}}, "near.base_url: V is not set. Run `export V="),
        ("SECRET", {"near": {"base_url": "${V}"}}, "near.base_url: must be an http"),
        ("SECRET\r\nx: y", {"near": {"extra_headers": {"a": "${V}"}}}, "a: V holds a line break"),
        ("SECRET", {"tables": {"state": {"url": "${V}"}}}, "state.url: must be"),
        ("redis://a/SECRET", {"tables": {"state": {"url": "${V}"}}}, "state.url: must be"),
    ],
)
def test_a_wrong_value_is_not_quoted(value, options, words):
    with pytest.raises(ConfigError, match=words) as caught:
        load(value, **options)
    assert "SECRET" not in str(caught.value)


async def test_a_server_cannot_echo_a_value_to_a_client(backend):
    far = {"base_url": f"{backend.url}/v1", "extra_headers": {"x-token": "Key ${V}"}}
    backend.on(serve=error(401, "Unknown: SECRET-token"))
    async with running_gateway(load("SECRET-token", far=far)) as gateway:
        assert (await gateway.chat(model="direct")).json["error"][
            "message"
        ] == "Unknown: [redacted]"
    assert backend.last("serve").headers["x-token"] == "Key SECRET-token"
