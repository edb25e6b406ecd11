"""JSON as clients and models write it."""

import re
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw

T = TypeVar("T")

_SURROGATES = re.compile(
    rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)


def load(data: bytes | Raw, shape: type[T]) -> T:
    decode: Callable[[bytes | Raw], T] = _decoder(cast(Hashable, shape))
    try:
        return decode(data)
    except msgspec.DecodeError:
        # JavaScript clients clip strings in the middle of an emoji.
        return decode(_with_whole_characters(bytes(data)))


def _with_whole_characters(data: bytes) -> bytes:
    """In place, as `sub` would hold over a hundred bytes for each escape."""
    whole = bytearray(data)
    for found in _SURROGATES.finditer(data):
        if found[1]:
            whole[found.start() : found.end()] = rb"\ufffd"
    return bytes(whole)


@cache
def _decoder(shape: Any) -> Callable[[bytes | Raw], Any]:
    """A cached decoder: making one takes ten times as long as decoding a small document."""
    return msgspec.json.Decoder(shape).decode
