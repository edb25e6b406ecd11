"""The neutral model into a Chat request."""

from vouchgate.conversation.messages import Json, Message, Text, say, text_of
from vouchgate.conversation.request import Origin, Request
from vouchgate.wire.documents import Fields, optional, without_none

PATH = "/chat/completions"


def auth_headers(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"}


def with_effort(fields: Fields, effort: str) -> Fields:
    return {**fields, "reasoning_effort": effort}


def encode_request(request: Request) -> Fields:
    if request.origin:
        return _patched(request, request.origin)
    return without_none(
        {
            "messages": _messages(request),
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "logprobs": True if request.top_logprobs is not None else None,
            "top_logprobs": request.top_logprobs or None,
        }
    )


def _patched(request: Request, origin: Origin) -> Fields:
    fields, before = dict(origin.fields), origin.decoded
    if request.messages is not before.messages or request.system:
        fields["messages"] = _messages(request)
    if request.max_tokens != before.max_tokens:
        for name in ("max_tokens", "max_completion_tokens"):
            if name in fields:
                fields[name] = request.max_tokens
    if request.stream and request.stream_usage != before.stream_usage:
        options = optional(fields, "stream_options", Json) or {}
        fields["stream_options"] = {**options, "include_usage": request.stream_usage}
    return fields


def _messages(request: Request) -> list[Json]:
    messages = list(request.messages)
    if request.system:
        # Many chat templates take one system message only.
        own = messages.pop(0).parts if messages[0].role == "system" else ()
        messages.insert(0, say("system", text_of([*request.system, *own])))
    return [_message(message) for message in messages]


def _message(message: Message) -> Json:
    if message.source and not message.edited:
        return message.source
    content: str | list[Json] = message.text
    if not all(isinstance(part, Text) for part in message.parts):
        content = [
            {"type": "text", "text": part.text} if isinstance(part, Text) else part.source or {}
            for part in message.parts
        ]
    extras = sorted((message.source or {}).keys() - {"role", "content", "cache_control"})
    return {"role": message.role, "content": content} | {
        k: (message.source or {})[k] for k in extras
    }
