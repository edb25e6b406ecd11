"""OpenAI Responses."""

from vouchgate.wire.openai import encode_error, headers
from vouchgate.wire.responses.client_stream import client_stream
from vouchgate.wire.responses.mend_reply import mender
from vouchgate.wire.responses.patch_request import HISTORY, INVALID_ID, patch_request
from vouchgate.wire.responses.read_reply import (
    decode_reply,
    ends_stream,
    read_usage,
    signatures_in,
    stream_decoder,
)
from vouchgate.wire.responses.read_request import NAME, decode_request
from vouchgate.wire.responses.write_reply import encode_reply, replay, stream_encoder
from vouchgate.wire.responses.write_request import (
    CLIENT_HEADERS,
    DEFAULT_LIMIT,
    PATH,
    THINKING_OFF,
    encode_request,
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
