"""OpenAI Chat Completions."""

from vouchgate.wire.chat.read_reply import decode_reply, ends_stream, stream_decoder
from vouchgate.wire.chat.read_request import NAME, decode_request
from vouchgate.wire.chat.write_reply import KEEPALIVE, encode_error, error_frame, replay
from vouchgate.wire.chat.write_request import PATH, auth_headers, encode_request, with_effort

__all__ = [
    "KEEPALIVE",
    "NAME",
    "PATH",
    "auth_headers",
    "decode_reply",
    "decode_request",
    "encode_error",
    "encode_request",
    "ends_stream",
    "error_frame",
    "replay",
    "stream_decoder",
    "with_effort",
]
