"""A portable request into Responses."""

from collections.abc import Iterator

from vouchgate.conversation.messages import (
    Json,
    Media,
    Message,
    Part,
    Text,
    ToolCall,
    ToolResult,
    media_in,
    text_of,
)
from vouchgate.conversation.request import JsonOutput, Request, Tool, ToolChoice
from vouchgate.wire import openai
from vouchgate.wire.attachments import inline, is_link, unsupported
from vouchgate.wire.documents import Fields, optional, without_none
from vouchgate.wire.responses.read_request import LOGPROBS, NAME

PATH = "/responses"
DEFAULT_LIMIT: int | None = None
CLIENT_HEADERS: tuple[str, ...] = (
    "openai-beta",
    "x-openai-",
    "x-codex-",
    "session-id",
    "thread-id",
    "originator",
    "user-agent",
)
THINKING_OFF: Fields = {"reasoning": {"effort": "none"}}
_SMALLEST_LIMIT = 16


def with_effort(fields: Fields, effort: str) -> Fields:
    config = fields.get("reasoning")
    config = config if isinstance(config, dict) else optional(fields, "reasoning", Json) or {}
    return fields | {"reasoning": config | {"effort": effort}}


def limit_of(request: Request) -> int | None:
    return request.max_tokens and max(request.max_tokens, _SMALLEST_LIMIT)


def encode_request(request: Request) -> Fields:
    text = {"format": request.output and _format(request.output), "verbosity": request.verbosity}
    return without_none(
        {
            "instructions": text_of(request.system) or None,
            "input": [item for message in request.messages for item in _items(message, request)],
            "tools": [_tool(tool) for tool in request.tools] or None,
            "tool_choice": _tool_choice(request.tool_choice),
            "parallel_tool_calls": request.tool_choice.parallel,
            "stream": request.stream or None,
            "store": False,  # no client of another format could refer to the reply
            "max_output_tokens": limit_of(request),
            "temperature": request.temperature,
            "top_p": request.top_p,
            "include": [LOGPROBS] if request.top_logprobs is not None else None,
            "top_logprobs": request.top_logprobs or None,
            "reasoning": {"effort": request.effort} if request.effort else None,
            "text": without_none(text) or None,
            "prompt_cache_key": request.cache_key,
        }
    )


def _items(message: Message, request: Request) -> Iterator[Json]:
    if message.role == "assistant":
        if message.text:
            content = [{"type": "output_text", "text": message.text, "annotations": []}]
            yield {"type": "message", "role": "assistant", "content": content}
    elif message.role != "tool":
        parts = [_part(part, request) for part in message.parts]
        yield {"type": "message", "role": message.role, "content": parts}
    for part in message.parts:
        if isinstance(part, ToolCall):
            call = {"call_id": part.id, "name": part.name, "arguments": part.arguments}
            yield {"type": "function_call", **call}
        elif isinstance(part, ToolResult):
            has_media = any(media_in(part.content))
            output = [_part(each, request) for each in part.content] if has_media else part.text
            yield {"type": "function_call_output", "call_id": part.call_id, "output": output}


def _part(part: Part, request: Request) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    assert isinstance(part, Media)
    is_placed = inline(part) or is_link(part) or openai.knows_file(part, request)
    if part.kind not in ("image", "file") or not is_placed:
        raise unsupported(part, NAME)
    if part.kind == "image":
        place = {"image_url": part.url} if part.url else {"file_id": part.file_id}
        return {"type": "input_image", **place, "detail": part.detail or "auto"}
    if data := inline(part):
        return {
            "type": "input_file",
            "filename": part.name or "document.pdf",
            "file_data": data.url,
        }
    return {
        "type": "input_file",
        **({"file_url": part.url} if part.url else {"file_id": part.file_id}),
    }


def _tool(tool: Tool) -> Json:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        "strict": tool.strict,  # here, unlike elsewhere, the default is true
    }


def _tool_choice(choice: ToolChoice) -> Json | str | None:
    if choice.name:
        return {"type": "function", "name": choice.name}
    return None if choice.mode == "auto" else choice.mode


def _format(output: JsonOutput) -> Json:
    if output.schema is None:
        return {"type": "json_object"}
    return {"type": "json_schema", **openai.named_schema(output)}
