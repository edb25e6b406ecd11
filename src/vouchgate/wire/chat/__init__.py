"""OpenAI Chat Completions."""

from vouchgate.wire.chat.mend_reply import mender
from vouchgate.wire.chat.patch_request import HISTORY, INVALID_ID, patch_request
from vouchgate.wire.chat.read_reply import (
    decode_reply,
    ends_stream,
    read_usage,
    signatures_in,
    stream_decoder,
)
from vouchgate.wire.chat.read_request import NAME, decode_request
from vouchgate.wire.chat.write_reply import client_stream, encode_reply, replay, stream_encoder
from vouchgate.wire.chat.write_request import (
    CLIENT_HEADERS,
    DEFAULT_LIMIT,
    PATH,
    THINKING_OFF,
    encode_request,
    with_effort,
)
from vouchgate.wire.openai import encode_error, headers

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
