import asyncio
import ssl

import aiohttp
import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from tests.support.gateway import ENVIRON, config_text
from tests.support.process import finished, serving
from vouchgate.config import load_config
from vouchgate.errors import SetupError
from vouchgate.server.tls import tls_context


def issue(folder):
    """Write a new certificate, and give a client's context that trusts only that one."""
    leaf = (authority := trustme.CA()).issue_cert("127.0.0.1")
    leaf.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    leaf.private_key_pem.write_to_path(folder / "key.pem")
    authority.private_key_pem.write_to_path(folder / "other.pem")
    key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    lock = serialization.BestAvailableEncryption(b"password")
    locked = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    (folder / "locked.pem").write_bytes(locked)
    authority.configure_trust(context := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    return context


def write_config(folder, cert, key):
    tables = {"server": {"tls_cert": cert, "tls_key": key}}
    (path := folder / "gate.toml").write_text(config_text("http://127.0.0.1", tables=tables))
    return path


@pytest.mark.parametrize(
    ("cert", "key", "cause"),
    [
        ("cert.pem", "gone.pem", "gone.pem: No such file"),
        ("cert.pem", "other.pem", "other.pem: is not the key of"),
        ("cert.pem", "locked.pem", "locked.pem: the TLS key is encrypted"),
        ("cert.pem", None, "cert.pem: holds no PEM private key"),
        ("key.pem", "cert.pem", "key.pem: holds no PEM certificate"),
        (None, "key.pem", "needs its certificate"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, cert, key, cause):
    issue(tmp_path)
    with pytest.raises(SetupError, match=cause):
        tls_context(load_config(write_config(tmp_path, cert, key), environ=ENVIRON))


@pytest.mark.operations
async def test_workers_serve_https_and_a_reload_renews_it(tmp_path):
    first, config = issue(tmp_path), write_config(tmp_path, "cert.pem", "gone.pem")
    assert (await finished("serve", "--config", config, "--dry-run"))[0] == 2
    flags = ("--config", config, "--tls-key", tmp_path / "key.pem", "--workers", 2)
    async with serving("serve", *flags) as gateway:

        async def status(method, path, trust):
            async with aiohttp.ClientSession() as session:
                return (await session.request(method, gateway.url + path, ssl=trust)).status

        (tmp_path / "key.pem").write_bytes((tmp_path / "other.pem").read_bytes())
        assert await status("POST", "/v1/reload", first) == 400
        second = issue(tmp_path)
        assert await status("POST", "/v1/reload", first) == 200
        await asyncio.sleep(2)  # an idle worker follows within a second
        assert [await status("GET", "/v1/models", second) for _ in range(8)] == [200] * 8
