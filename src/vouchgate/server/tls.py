"""The certificate that the gateway presents."""

import ssl
from pathlib import Path
from typing import NoReturn

from vouchgate.config import Config
from vouchgate.errors import SetupError

_CERT, _KEY = "`server.tls_cert` or --tls-cert", "`server.tls_key` or --tls-key"


def tls_context(config: Config) -> ssl.SSLContext | None:
    """None for plain HTTP. Raises `SetupError`."""
    if not config.server.tls_cert:
        if config.server.tls_key:
            raise SetupError(f"A TLS key needs its certificate. Name that with {_CERT}.")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _load(context, config)
    return context


def renew(context: ssl.SSLContext, config: Config) -> None:
    """New connections get the files as they now stand. Raises `SetupError`, and changes nothing."""
    if tls_context(config):  # a failed load would leave the live context without a key
        _load(context, config)


def _load(context: ssl.SSLContext, config: Config) -> None:
    assert config.server.tls_cert
    cert = _readable(config, config.server.tls_cert, _CERT)
    key = _readable(config, config.server.tls_key, _KEY) if config.server.tls_key else cert

    def no_password() -> NoReturn:
        """Or OpenSSL would ask on the terminal."""
        fix = f"Decrypt it: openssl pkey -in {key} -out plain.key"
        raise SetupError(f"{key}: the TLS key is encrypted. {fix}")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(cert)
    except ssl.SSLError:
        raise SetupError(f"{cert}: holds no PEM certificate. Correct {_CERT}.") from None
    try:
        context.load_cert_chain(cert, key, no_password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            problem = f"is not the key of the first certificate in {cert}"
        elif error.reason in (None, "PEM_LIB"):
            problem = "holds no PEM private key"
        else:
            problem = f"OpenSSL refuses it with {cert}: {error.reason}"
        raise SetupError(f"{key}: {problem}. Name the right one with {_KEY}.") from None


def _readable(config: Config, name: str, setting: str) -> Path:
    if "-----BEGIN" in name:
        raise SetupError(f"{setting} takes the name of a file, not what is in it.")
    path = config.file.parent / Path(name).expanduser()
    try:
        path.open("rb").close()
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}. Correct {setting}.") from None
    return path
