"""`server.allowed_origins`, as patterns for the `Origin` that a browser sends."""

import re
from collections.abc import Iterator

from vouchgate.config.settings import Config
from vouchgate.config.tables import BadKeyError

_KEY = "server.allowed_origins"
_ENTRY = re.compile(r"([a-z][a-z0-9+.-]*)://(\[[0-9a-f:]+\]|[^/?#:]*)(?::([0-9]+|\*))?(.*)")
_USUAL_PORTS = {"http": "80", "https": "443"}
_NAME = "[a-z0-9_.-]+"
_ANY_SITE = rf"[a-z][a-z0-9+.-]*://(?:{_NAME}|\[[0-9a-f:]+\])(?::[0-9]+)?"
_EXAMPLES = '"https://app.example.com", "http://localhost:5173" or "app://obsidian.md"'


def origin_pattern(config: Config) -> re.Pattern[str] | None:
    """Raises `BadKeyError`."""
    patterns = [_pattern(entry) for entry in config.server.allowed_origins]
    if _ANY_SITE in patterns and not config.caller_keys:
        problem = '"*" would let every web site spend your API keys.'
        raise BadKeyError(_KEY, f"{problem} List the origins, or set `server.api_keys_env`.")
    return re.compile("|".join(patterns), re.IGNORECASE | re.ASCII) if patterns else None


def check_origins(config: Config) -> Iterator[str]:
    """The warnings. Raises `BadKeyError`."""
    if (pattern := origin_pattern(config)) and pattern.fullmatch("null") and not config.caller_keys:
        yield f'{_KEY}: any web site can send "null", from a frame. Set `server.api_keys_env`.'


def _pattern(entry: str) -> str:
    text = entry.strip().lower()
    if text in ("*", "null"):
        return _ANY_SITE if text == "*" else text
    if re.search(r"[,\s]", text):
        raise _wrong(entry, 'has a comma or a space. Put each origin in its own quotes: ["A", "B"]')
    if "@" in text:
        raise BadKeyError(_KEY, "an origin has no user or password. Remove them.")
    if not (parts := _ENTRY.fullmatch(text)):
        raise _wrong(entry, f"has no scheme. Write it like {_EXAMPLES}")
    scheme, host, port, rest = parts.groups()
    if rest.startswith(":"):
        raise _wrong(entry, "has a port that is no number")
    if rest not in ("", "/"):
        origin = text[: parts.start(4)]
        raise _wrong(entry, f'has a path, and a browser sends none. Write "{origin}"')
    if scheme == "file" and not host:
        return "file://"
    name = _host_pattern(entry, scheme, host)
    if port == "*":
        return f"{re.escape(scheme)}://{name}(?::[0-9]+)?"
    is_usual = port in (None, _USUAL_PORTS.get(scheme))
    return f"{re.escape(scheme)}://{name}{'' if is_usual else f':{port}'}"


def _host_pattern(entry: str, scheme: str, host: str) -> str:
    if host == "*" and scheme not in _USUAL_PORTS:  # such as an editor's random webview ids
        return _NAME
    domain = host.removeprefix("*.")
    if "*" in domain or (domain != host and "." not in domain.strip(".")):
        fix = 'Use * as in "https://*.example.com" or "http://localhost:*"'
        raise _wrong(entry, f"is too wide. {fix}")
    if not re.fullmatch(rf"{_NAME}|\[.*\]", domain):
        raise _wrong(entry, f"has no valid host. Write it in ASCII (xn--), like {_EXAMPLES}")
    return (rf"{_NAME}\." if domain != host else "") + re.escape(domain)


def _wrong(entry: str, problem: str) -> BadKeyError:
    return BadKeyError(_KEY, f'"{entry}" {problem}.')
