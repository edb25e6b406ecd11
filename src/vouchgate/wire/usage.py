"""Find the token counts in a reply's bytes, without decoding the rest."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from vouchgate.wire import sse

Counts = dict[str, Any]
MODEL = "model"  # among the counts: the name that stood beside them

_COUNT = b'_tokens"'  # how the name of every format's counts ends
_ERROR = re.compile(rb'"error"\s*:\s*[{"]|"type"\s*:\s*"(?:error|response\.failed)"')
_MEDIA = re.compile(rb"[A-Za-z0-9+/\\]{2000,}")
_BYTES_PER_TOKEN = 4
_BYTES_PER_ATTACHMENT = 1600 * _BYTES_PER_TOKEN


class _Holder(Struct):
    usage: Counts | None = None
    model: Any = None


class _Document(_Holder):
    message: _Holder | None = None  # Messages opens a stream with it
    response: _Holder | None = None  # Responses ends one with it


_decode = msgspec.json.Decoder(_Document).decode


def counts_in(document: bytes) -> Counts | None:
    """Find the token counts in one JSON document, for a format's `read_usage`."""
    try:
        found = _decode(document)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    holder = found if found.usage else found.message or found.response or found
    if holder.usage and holder.model:
        holder.usage[MODEL] = holder.model
    return holder.usage


def counts_after(block: bytes, earlier: Counts | None) -> Counts | None:
    """A stream's running totals, after one more block of whole frames."""
    end = 0
    while (found := block.find(_COUNT, end)) >= 0:
        start = max(end, block.rfind(b"\n\n", end, found))
        end = block.find(b"\n\n", found)
        end = len(block) if end < 0 else end
        for frame in sse.frames(block[start:end]):
            if counts := counts_in(frame.data):
                given = {name: count for name, count in counts.items() if count is not None}
                earlier = earlier | given if earlier else given
    return earlier


def reports_error(last_block: bytes) -> bool:
    return (b'"error"' in last_block or b'.failed"' in last_block) and bool(
        _ERROR.search(last_block)
    )


def estimated_tokens(document: bytes) -> int:
    """Estimate the tokens of a request or a reply that nobody counted."""
    size = len(document)
    if b"base64" in document:
        size -= sum(max(0, len(run) - _BYTES_PER_ATTACHMENT) for run in _MEDIA.findall(document))
    return size // _BYTES_PER_TOKEN
