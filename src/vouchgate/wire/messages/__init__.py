"""Anthropic Messages."""

from vouchgate.wire.messages.mend_reply import mender
from vouchgate.wire.messages.patch_request import HISTORY, INVALID_ID, patch_request
from vouchgate.wire.messages.read_reply import (
    decode_reply,
    ends_stream,
    read_usage,
    signatures_in,
    stream_decoder,
)
from vouchgate.wire.messages.read_request import NAME, decode_request
from vouchgate.wire.messages.write_reply import (
    client_stream,
    encode_error,
    encode_reply,
    replay,
    stream_encoder,
)
from vouchgate.wire.messages.write_request import (
    CLIENT_HEADERS,
    DEFAULT_LIMIT,
    PATH,
    THINKING_OFF,
    encode_request,
    headers,
    with_effort,
)

__all__ = [
    "CLIENT_HEADERS",
    "DEFAULT_LIMIT",
    "HISTORY",
    "INVALID_ID",
    "NAME",
    "PATH",
    "THINKING_OFF",
    "client_stream",
    "decode_reply",
    "decode_request",
    "encode_error",
    "encode_reply",
    "encode_request",
    "ends_stream",
    "headers",
    "mender",
    "patch_request",
    "read_usage",
    "replay",
    "signatures_in",
    "stream_decoder",
    "stream_encoder",
    "with_effort",
]
