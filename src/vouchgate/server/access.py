"""Who may call the gateway, and from where."""

import hashlib
import hmac
import ipaddress
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from aiohttp import web

from vouchgate.config import Config
from vouchgate.config.origins import origin_pattern
from vouchgate.errors import RequestError
from vouchgate.wire.headers import CREDENTIALS, GATEWAY_KEY, caller_of

# Whose figures a request may see: a caller's hash, or None for everyone's.
VIEWER = web.RequestKey[str | None]("viewer")
# A request's headers, with its gateway key moved to `GATEWAY_KEY`, which no backend is sent.
HEADERS = web.RequestKey[Mapping[str, str]]("headers")

# Names that no stranger's DNS can point at this machine.
_PRIVATE_NAMES = ("localhost", "*.localhost", "host.docker.internal", "host.containers.internal")
_KEY_HEADERS = (GATEWAY_KEY, *CREDENTIALS)


class Access:
    def __init__(self, config: Config) -> None:
        self._callers = [_digest(key) for key in config.caller_keys]
        self._admins = [_digest(key) for key in config.admin_keys]
        self._hosts = (*_PRIVATE_NAMES, *map(_without_port, config.server.allowed_hosts))
        self._origins = origin_pattern(config)

    def allowed_origin(self, http: web.Request) -> str | None:
        """The request's `Origin`, if `server.allowed_origins` has it."""
        origin = http.headers.get("origin", "")
        return origin if self._origins and self._origins.fullmatch(origin) else None

    def admit(self, http: web.Request) -> None:
        """Set the request's `VIEWER` and `HEADERS`. Raises `RequestError`."""
        self.check_browser(http)
        if not self._callers and not self._admins:
            http[VIEWER], http[HEADERS] = None, http.headers
            return
        headers, is_admin, known = http.headers.copy(), False, None
        for name in _KEY_HEADERS:
            for value in http.headers.getall(name, ()):
                digest = _digest(key := value.rpartition(" ")[2])
                admin, caller = _is_among(digest, self._admins), _is_among(digest, self._callers)
                if admin or caller:
                    headers.popall(name, None)
                    known, is_admin = known or key, is_admin or admin
        if known:
            headers[GATEWAY_KEY] = known
        elif self._callers:
            message = "This gateway needs one of its keys. Send it as `Authorization: Bearer KEY`."
            raise RequestError(message, status=401, code="invalid_api_key")
        http[HEADERS] = headers
        http[VIEWER] = None if is_admin else caller_of(headers)

    def check_browser(self, http: web.Request) -> None:
        host, origin = http.headers.get("host", "").lower(), http.headers.get("origin")
        is_own = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
        if not (is_own or self.allowed_origin(http)):
            message = (
                "A web page of another `Origin` may not call this gateway."
                " To admit it, add it to `server.allowed_origins`."
            )
            raise RequestError(message, status=403)
        # A page that points its own name at this machine still has no key.
        if not self._callers and not _is_allowed(host, self._hosts):
            message = "This `Host` is not in `server.allowed_hosts`. Add it, or use an IP address."
            raise RequestError(message, status=403)


def require_admin(http: web.Request) -> None:
    if http[VIEWER] is not None:
        raise RequestError(
            "This needs a key from `server.admin_keys_env`, or one with `admin = true`.", status=403
        )


def _digest(key: str) -> bytes:
    """Of one length, so that a comparison gives away no key's length."""
    return hashlib.sha256(key.encode(errors="surrogateescape")).digest()


def _is_among(digest: bytes, digests: list[bytes]) -> bool:
    return sum(hmac.compare_digest(digest, each) for each in digests) > 0


@lru_cache(64)
def _is_allowed(host: str, patterns: tuple[str, ...]) -> bool:
    name = _without_port(host)
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return not host or any(fnmatchcase(name, pattern) for pattern in patterns)
    return True


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if name and port.isdigit() else host).strip("[]").removesuffix(".").lower()
