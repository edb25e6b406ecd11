"""Logprobs that the gateway asks for, and that the client must not get."""

from vouchgate.conversation.messages import Json
from vouchgate.conversation.request import Request
from vouchgate.wire import sse
from vouchgate.wire.documents import Fields, dump, load_reply
from vouchgate.wire.mending import objects_in

# llama.cpp lists twenty alternatives for each token, unless it is given a number.
ASKING: Fields = {"logprobs": True, "top_logprobs": 1}


def may_ask(request: Request) -> bool:
    """llama.cpp refuses them in a stream that offers tools."""
    return request.top_logprobs is None and not (request.stream and request.tools)


def without_logprobs(sent: bytes | list[sse.Frame]) -> bytes | list[sse.Frame]:
    if isinstance(sent, bytes):
        return _stripped(sent)
    frames = []
    for frame in sent:
        data = _stripped(frame.data)
        frames.append(frame if data is frame.data else sse.Frame(data, sse.frame(data)))
    return frames


def _stripped(data: bytes) -> bytes:
    if b'"logprobs"' not in data:
        return data
    reply = load_reply(data, Json)
    for choice in objects_in(reply.get("choices")):
        choice["logprobs"] = None
    return dump(reply)
