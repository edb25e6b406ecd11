"""Replies and errors for a Chat client."""

from collections.abc import Sequence

from vouchgate.conversation.request import Request
from vouchgate.errors import BackendError, RequestError
from vouchgate.wire import sse
from vouchgate.wire.chat.read_reply import DONE, Completion
from vouchgate.wire.documents import dump, load_reply

KEEPALIVE = b": keep-alive\n\n"


def replay(frames: Sequence[sse.Frame], request: Request) -> bytes:
    # A client that did not ask for usage may index `choices[0]` of every chunk.
    return b"".join(
        frame.raw
        for frame in frames
        if request.stream_usage or frame.data == DONE or load_reply(frame.data, Completion).choices
    )


def encode_error(error: RequestError | BackendError) -> bytes:
    if isinstance(error, RequestError):
        kind = "invalid_request_error"
    elif error.body:
        return error.body
    else:
        kind = error.type or "upstream_error"
    return dump({"error": {"message": str(error), "type": kind, "param": None, "code": error.code}})


def error_frame(error: RequestError | BackendError) -> bytes:
    return sse.frame(b" ".join(encode_error(error).splitlines()))
