"""Replies for a Chat client."""

from collections.abc import Sequence

from vouchgate.conversation.messages import Json, Reasoning, Refusal, Text, ToolCall
from vouchgate.conversation.reply import (
    CallDelta,
    CallStart,
    Delta,
    Event,
    Finish,
    Reply,
    Stop,
    TokenLogprob,
    Usage,
    events_of,
)
from vouchgate.conversation.request import Request
from vouchgate.wire import openai, sse
from vouchgate.wire.chat.read_reply import DONE, Completion
from vouchgate.wire.documents import dump, load_reply
from vouchgate.wire.format import Stamp
from vouchgate.wire.plain_stream import PlainStream

_KEYS = {Text: "content", Reasoning: "reasoning_content", Refusal: "refusal"}
_FINISH_REASONS = {Stop.LENGTH: "length", Stop.UNKNOWN: "length", Stop.REFUSAL: "content_filter"}


def replay(sent: bytes | Sequence[sse.Frame], reply: Reply, request: Request) -> bytes | None:
    if isinstance(sent, bytes):
        return sent
    # A client that did not ask for usage may index `choices[0]` of every chunk.
    return b"".join(
        frame.raw
        for frame in sent
        if request.stream_usage or frame.data == DONE or load_reply(frame.data, Completion).choices
    )


def client_stream(stamp: Stamp) -> PlainStream:
    return PlainStream(b": keep-alive\n\n", lambda error: sse.frame(openai.encode_error(error)))


def encode_reply(reply: Reply, request: Request, stamp: Stamp) -> bytes:
    message: Json = {"role": "assistant", "content": None if reply.calls else "", "refusal": None}
    for kind, key in _KEYS.items():
        texts = [e.text for e in events_of(reply) if isinstance(e, Delta) and e.kind is kind]
        if any(texts):
            message[key] = "".join(texts)
    if reply.calls:
        message["tool_calls"] = [_call(call, request) for call in reply.calls]
    choice = {
        "index": 0,
        "message": message,
        "logprobs": _logprobs(reply.logprobs),
        "finish_reason": _finish_reason(reply.stop, has_calls=bool(reply.calls)),
    }
    body = _head(stamp, "chat.completion") | {"choices": [choice], "usage": _usage(reply.usage)}
    return dump(body)


class _StreamEncoder:
    def __init__(self, request: Request, stamp: Stamp) -> None:
        self._request = request
        self._head = _head(stamp, "chat.completion.chunk")
        self._opening: Json = {"role": "assistant"}
        self._call: Json | None = None
        self._position = -1

    def feed(self, event: Event) -> bytes:
        match event:
            case Delta():
                delta = {_KEYS[event.kind]: event.text}
                return self._chunk(delta, logprobs=_logprobs(event.logprobs))
            case CallStart():
                self._call = _call(ToolCall(event.id, event.name, ""), self._request)
                self._position += 1
                return self._chunk({"tool_calls": [{"index": self._position, **self._call}]})
            case CallDelta():
                kind = (self._call or {})["type"]
                more = {kind: {"input" if kind == "custom" else "arguments": event.arguments}}
                return self._chunk({"tool_calls": [{"index": self._position, **more}]})
            case Finish():
                reason = _finish_reason(event.stop, has_calls=self._call is not None)
                frames = self._chunk({}, finish_reason=reason)
                if self._request.stream_usage and event.usage:
                    last: Json = self._head | {"choices": [], "usage": _usage(event.usage)}
                    frames += sse.frame(dump(last))
                return frames + sse.frame(DONE)

    def _chunk(self, delta: Json, **more: object) -> bytes:
        choice = {"index": 0, "delta": self._opening | delta, "finish_reason": None, **more}
        self._opening = {}
        return sse.frame(dump(self._head | {"choices": [choice]}))


def stream_encoder(request: Request, stamp: Stamp) -> _StreamEncoder:
    return _StreamEncoder(request, stamp)


def _head(stamp: Stamp, kind: str) -> Json:
    id = f"chatcmpl-{stamp.id}"
    return {"id": id, "object": kind, "created": stamp.created, "model": stamp.model}


def _call(call: ToolCall, request: Request) -> Json:
    if any(tool.freeform and tool.name == call.name for tool in request.tools):
        custom = {"name": call.name, "input": call.arguments}
        return {"id": call.id, "type": "custom", "custom": custom}
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _finish_reason(stop: Stop | None, *, has_calls: bool) -> str:
    return _FINISH_REASONS.get(stop or Stop.END, "tool_calls" if has_calls else "stop")


def _logprobs(tokens: tuple[TokenLogprob, ...]) -> Json | None:
    return {"content": openai.logprobs(tokens), "refusal": None} if tokens else None


def _usage(usage: Usage | None) -> Json | None:
    if usage is None:
        return None
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
