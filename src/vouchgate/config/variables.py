"""`${NAME}` in a config's URLs and headers. No message quotes a value."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import structs

from vouchgate.config.keys import read_variable
from vouchgate.config.settings import Client
from vouchgate.config.tables import BadKeyError, key_path

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")
# Shorter words are also ordinary ones, which an error needs to make sense.
_SECRET_IN_HEADER = re.compile(r"\S{8,}")
_SECRET_IN_URL = re.compile(r"[^/?&=]{16,}")


class ExpandedClient(Client, frozen=True, kw_only=True):
    """A client that took something from variables."""

    hides_path: bool
    secrets: tuple[str, ...]  # to be cut from what its server says


class Variables:
    def __init__(self, environ: Mapping[str, str], warnings: list[str]) -> None:
        self._environ = environ
        self._warnings = warnings

    def expand(self, text: str, where: str) -> str:
        """Any other `$` is itself, and a value is not expanded again."""

        def value(found: re.Match[str]) -> str:
            if found[1]:
                return found[0][1:]
            if not (given := read_variable(found[2], where, self._environ)).isprintable():
                problem = f"{found[2]} holds a line break or a control character. Set it again."
                raise BadKeyError(where, problem)
            return given

        if "${" in _REFERENCE.sub("", text):
            self._warnings.append(
                f"{where} has a `${{` that is kept as it is. "
                "For a variable, write `${NAME}`, with no spaces and no default."
            )
        return _REFERENCE.sub(value, text)

    def in_client(self, client: Client, where: str) -> Client:
        urls = tuple(self.expand(url, f"{where}.base_url") for url in client.urls)
        headers = {
            name: self.expand(text, key_path(f"{where}.extra_headers", name))
            for name, text in client.extra_headers.items()
        }
        if (urls, headers) == (client.urls, client.extra_headers):
            return client
        words = _SECRET_IN_HEADER.findall(" ".join(headers.values()))
        words += (word for url in urls for word in _SECRET_IN_URL.findall(_after_host(url)))
        written = " ".join((*client.urls, *client.extra_headers.values()))
        return ExpandedClient(
            **structs.asdict(structs.replace(client, base_url=urls, extra_headers=headers)),
            hides_path=urls != client.urls,
            secrets=tuple(word for word in words if word not in written),
        )


def secrets_of(client: Client) -> tuple[str, ...]:
    return client.secrets if isinstance(client, ExpandedClient) else ()


def shown_url(client: Client, url: str) -> str:
    """A query may hold a key, and so may a path that came from a variable."""
    parts = urlsplit(url)._replace(query="", fragment="")
    hides_path = isinstance(client, ExpandedClient) and client.hides_path
    return (parts._replace(path="") if hides_path else parts).geturl()


def _after_host(url: str) -> str:
    return url.partition("://")[2].partition("/")[2]
