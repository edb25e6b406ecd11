"""Does a request have anything in it that must stay local?"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse, islice

import msgspec
from msgspec import Raw

from vouchgate.conversation.json_values import MOST_VALUES, has_too_many_values
from vouchgate.conversation.redaction import holds_secret

_MOST_REMEMBERED = 2**15  # in each of two generations
_UNREADABLE = (msgspec.DecodeError, RecursionError, UnicodeError, OverflowError)
_NAMES_A_SECRET = re.compile("key|token|secret|pass|pwd|auth", re.IGNORECASE)
_INLINE_FILE = re.compile(r"(?:data:[\w/+.-]{1,100};base64,)?[A-Za-z0-9+/=]{2000,}+")
_ESCAPES = re.compile(r'(?:\\{1,4}(?:u[0-9a-fA-F]{4}|[nrt"/]))+')


class Scanner:
    """Remembers which items of a history were clean, so that only the new ones are read."""

    def __init__(self, patterns: Sequence[str], *, finds_secrets: bool) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._finds_secrets = finds_secrets
        self._young: set[bytes] = set()
        self._old: set[bytes] = set()

    def cause(self, fields: Mapping[str, Raw], caller: str) -> str | None:
        """In words that quote nothing. Callers share no memory, so timing leaks nothing."""
        salted = hashlib.sha256(caller.encode())
        for item in (item for raw in fields.values() for item in _items(raw)):
            (digest := salted.copy()).update(item)
            name = digest.digest()[:16]
            if name in self._young:
                continue
            if name not in self._old and (found := self._cause_in(item)):
                return found
            if len(self._young) >= _MOST_REMEMBERED:
                self._young, self._old = set(), self._young
            self._young.add(name)
        return self._cause_among([*fields])

    def _cause_in(self, item: Raw) -> str | None:
        try:
            texts = [*islice(_texts(msgspec.json.decode(item)), MOST_VALUES + 1)]
            if len(texts) > MOST_VALUES:
                raise OverflowError
            return self._cause_among(texts)
        except _UNREADABLE:
            return "a part of it cannot be read"

    def _cause_among(self, texts: list[str]) -> str | None:
        # JSON also comes cut short, line by line, or inside a tool's other output.
        plain = [_ESCAPES.sub(_unescaped, one) for one in texts if self._patterns and "\\" in one]
        for number, pattern in enumerate(self._patterns, 1):
            if any(map(pattern.search, texts + plain)):
                return f"it matches pattern {number} of `keep_local`"
        if self._finds_secrets and holds_secret(
            "\n".join(filterfalse(_INLINE_FILE.fullmatch, texts))
        ):
            return "it holds a secret"
        return None


def _unescaped(escapes: re.Match[str]) -> str:
    once = re.sub(r"\\+", r"\\", escapes[0])
    return str(json.loads(f'"{once}"'))


def _items(raw: Raw) -> list[Raw]:
    with suppress(*_UNREADABLE):
        return msgspec.json.decode(raw, type=list[Raw])
    return [raw]


def _texts(value: object, key: str = "") -> Iterator[str]:
    """Every key and value, also inside text that is JSON, as a call's arguments are."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield name
            yield from _texts(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, key)
    elif isinstance(value, str):
        yield value
        if _NAMES_A_SECRET.search(key):
            yield f'{key}: "{value}"'  # a password is known by its name
        if value.startswith(("{", "[")):
            with suppress(msgspec.DecodeError):
                if has_too_many_values(value):
                    msgspec.json.decode(value, type=Raw)  # or it is only text, and was read above
                    raise OverflowError
                yield from _texts(msgspec.json.decode(value))
    elif value is not None:
        yield str(value)
