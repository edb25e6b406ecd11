"""JSON as clients and models write it."""

import re
from typing import TypeVar

import msgspec
from msgspec import Raw

T = TypeVar("T")

_SURROGATES = re.compile(
    rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)


def load(data: bytes | Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.DecodeError:
        # JavaScript clients clip strings in the middle of an emoji.
        whole = _SURROGATES.sub(lambda found: rb"\ufffd" if found[1] else found[0], bytes(data))
        return msgspec.json.decode(whole, type=shape)
