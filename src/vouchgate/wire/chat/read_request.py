"""A Chat request into the neutral model."""

from itertools import count
from typing import Any, Literal

from msgspec import Struct, structs

from vouchgate.conversation.messages import (
    Json,
    Media,
    Message,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
)
from vouchgate.conversation.request import JsonOutput, Origin, Request, Tool, ToolChoice
from vouchgate.errors import RequestError
from vouchgate.wire.documents import Fields, dump, optional, required, salvage, shaped
from vouchgate.wire.openai import grammar_note
from vouchgate.wire.resent import AFRESH, Recall

NAME = "openai_chat"
_UNTRANSLATABLE = ("functions", "logit_bias")
_SEARCH_FIELDS = (
    "web_search_options",
    "plugins",
    "data_sources",
    "search_parameters",
    "enable_search",
)


class Function(Struct, gc=False):
    name: str
    arguments: str | Json | None = None

    @property
    def arguments_text(self) -> str:
        """A call's arguments as JSON text. Some servers and clients send an object instead."""
        if isinstance(self.arguments, dict):
            return dump(self.arguments).decode()
        return self.arguments or ""


class _CustomCall(Struct):
    name: str
    input: str = ""


class Call(Struct, gc=False):
    id: str | None = None
    function: Function | None = None
    custom: _CustomCall | None = None

    def neutral(self) -> ToolCall:
        if self.custom:
            return ToolCall(self.id or "", self.custom.name, self.custom.input)
        function = self.function or Function("")
        return ToolCall(self.id or "", function.name, function.arguments_text)


class _Message(Struct, gc=False):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Json] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    audio: Json | None = None
    tool_calls: list[Call] | None = None
    function_call: Function | None = None
    tool_call_id: str | None = None
    name: str | None = None
    is_error: bool | None = None


class _Grammar(Struct):
    syntax: str = ""
    definition: str = ""


class _InputFormat(Struct):
    grammar: _Grammar | None = None


class _Definition(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    format: _InputFormat | None = None

    @property
    def about(self) -> str:
        grammar = (self.format and self.format.grammar) or _Grammar()
        notes = (self.description, grammar_note(grammar.syntax, grammar.definition))
        return "\n\n".join(filter(None, notes))


class _Tool(Struct):
    type: str = "function"
    function: _Definition | None = None
    custom: _Definition | None = None


class _AllowedTools(Struct):
    tools: list[_Tool]
    mode: Literal["auto", "required"] = "auto"


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Schema(Struct):
    name: str | None = None
    schema: Json | None = None
    strict: bool | None = None
    description: str | None = None


class _ResponseFormat(Struct):
    type: str
    json_schema: _Schema | None = None
    schema: Json | None = None  # llama.cpp's own spelling


def decode_request(fields: Fields, recall: Recall = AFRESH) -> Request:
    messages = recall.items(fields, "messages", _history)
    if not messages:
        raise RequestError("`messages` is empty. Send at least one message.")
    stream_options = optional(fields, "stream_options", _StreamOptions) or _StreamOptions()
    limit = optional(fields, "max_completion_tokens", int) or optional(fields, "max_tokens", int)
    stop: Any = optional(fields, "stop", object) or []
    choices = optional(fields, "n", int) or 1
    wants_audio = "audio" in (optional(fields, "modalities", list[str]) or ())
    wants_logprobs = optional(fields, "logprobs", object)
    chat_only = [name for name in _UNTRANSLATABLE if optional(fields, name, object)]
    tools = recall.items(fields, "tools", _offered)
    chat_only += [tool.type for tool in tools if not (tool.function or tool.custom)]
    request = Request(
        messages=tuple(messages),
        tools=_tools(tools, fields),
        hosted_tools="web_search_options" in fields,
        wants_search=_wants_search(fields),
        tool_choice=structs.replace(
            _tool_choice(fields), parallel=optional(fields, "parallel_tool_calls", bool)
        ),
        stream=bool(optional(fields, "stream", bool)),
        stream_usage=bool(stream_options.include_usage),
        # llama.cpp's clients send -1 for no limit.
        max_tokens=limit if limit and limit > 0 else None,
        temperature=optional(fields, "temperature", float),
        top_p=optional(fields, "top_p", float),
        top_logprobs=optional(fields, "top_logprobs", int) or 0 if wants_logprobs else None,
        stop=shaped([stop] if isinstance(stop, str) else stop, tuple[str, ...], "stop"),
        effort=optional(fields, "reasoning_effort", str),
        verbosity=optional(fields, "verbosity", str),
        output=_output(optional(fields, "response_format", _ResponseFormat)),
        cache_key=optional(fields, "prompt_cache_key", str),
        choices=choices,
        wants_audio=wants_audio,
        untranslatable=(*chat_only, *["n"] * (choices > 1), *["modalities"] * wants_audio),
    )
    return structs.replace(request, origin=Origin(NAME, fields, request))


def _history(fields: Fields) -> list[Message]:
    sources = required(fields, "messages", list)
    return list(map(_message, shaped(sources, list[_Message], "messages"), sources, count()))


def _offered(fields: Fields) -> list[_Tool]:
    return optional(fields, "tools", list[_Tool]) or []


def _wants_search(fields: Fields) -> bool:
    """As OpenAI, OpenRouter, Azure, xAI or Qwen is asked for one."""
    if fields.keys().isdisjoint(_SEARCH_FIELDS):
        return False
    options, plugins, sources, parameters, switch = (
        optional(fields, name, object) for name in _SEARCH_FIELDS
    )
    has_plugin = any(one.get("id") == "web" for one in salvage(plugins, list[Json]) or ())
    is_on = isinstance(parameters, dict) and parameters.get("mode") != "off"
    return options is not None or has_plugin or is_on or bool(sources or switch)


def _output(response_format: _ResponseFormat | None) -> JsonOutput | None:
    if response_format is None or response_format.type not in ("json_object", "json_schema"):
        return None
    named = response_format.json_schema or _Schema(schema=response_format.schema)
    return JsonOutput(named.schema, named.name, bool(named.strict), named.description)


def _message(message: _Message, source: Json, index: int) -> Message:
    role, content = message.role, message.content
    parts: tuple[Any, ...] = (Text(content),) if content and type(content) is str else ()
    if type(content) is list:
        parts = _content(content, index, is_result=role in ("tool", "function"))
    if role == "tool" or role == "function":
        call_id = message.tool_call_id if role == "tool" else message.name
        if call_id is None:
            problem = "a tool result needs its `tool_call_id`"
            raise RequestError(f"Invalid `messages[{index}]`: {problem}.")
        return Message("tool", (ToolResult(call_id, parts, message.is_error),), source=source)
    if type(reasoning := message.reasoning_content or message.reasoning) is str:
        parts = (Reasoning(reasoning), *parts)
    if message.refusal:
        parts += (Refusal(message.refusal),)
    if message.audio:
        parts += (Media("audio"),)
    if message.tool_calls:
        parts += tuple(map(Call.neutral, message.tool_calls))
    if message.function_call:
        parts += (Call(message.function_call.name, message.function_call).neutral(),)
    return Message(role, parts, source=source)


def _content(content: list[Json], index: int, *, is_result: bool) -> tuple[Part, ...]:
    parts = [_part(part, f"messages[{index}].content[{n}]") for n, part in enumerate(content)]
    return tuple(part for part in parts if not (is_result and type(part) in (Refusal, Reasoning)))


class _Attachment(Struct):
    url: str | None = None
    detail: str | None = None
    data: str | None = None
    format: str | None = None
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


def _part(part: Json, where: str) -> Text | Media | Refusal | Reasoning:
    kind = shaped(part.get("type"), str, f"{where}.type")
    value, where = part.get(kind), f"{where}.{kind}"
    match kind:
        case "text":
            return Text(shaped(value, str, where), source=part)
        case "refusal":
            return Refusal(shaped(value, str, where), source=part)
        case "thinking":  # as Mistral's replies have it
            return Reasoning("", source=part)
        case "image_url":
            image = shaped({"url": value} if isinstance(value, str) else value, _Attachment, where)
            return Media("image", image.url, detail=image.detail, source=part)
        case "input_audio":
            audio = shaped(value, _Attachment, where)
            return Media("audio", f"data:audio/{audio.format};base64,{audio.data}", source=part)
        case "file":
            file = shaped(value, _Attachment, where)
            return Media("file", file.file_data, file.file_id, file.filename, source=part)
    return Media("other", name=kind, source=part)


def _tools(tools: list[_Tool], fields: Fields) -> tuple[Tool, ...]:
    for index, tool in enumerate(tools):
        if tool.type in ("function", "custom") and not (tool.function or tool.custom):
            raise RequestError(f"Invalid `tools[{index}]`: its `name` belongs in `{tool.type}`.")
    older = [_Tool(function=old) for old in optional(fields, "functions", list[_Definition]) or ()]
    return tuple(
        Tool(
            named.name,
            named.about,
            named.parameters,
            freeform=tool.custom is not None,
            strict=bool(named.strict),
        )
        for tool in tools + older
        for named in [tool.function or tool.custom or _Definition(tool.type)]
    )


def _tool_choice(fields: Fields) -> ToolChoice:
    old: Any = optional(fields, "function_call", object)
    old = {"function": old} if isinstance(old, dict) else old
    choice: Any = optional(fields, "tool_choice", object) or old or "auto"
    if choice in ("auto", "none", "required"):
        return ToolChoice(choice)
    if not isinstance(choice, dict):
        raise RequestError('`tool_choice` must be "auto", "none", "required" or an object.')
    if allowed := choice.get("allowed_tools"):
        subset = shaped(allowed, _AllowedTools, "tool_choice.allowed_tools")
        names = tuple(one.name for tool in subset.tools if (one := tool.function or tool.custom))
        return ToolChoice(subset.mode, allowed=names)
    named = shaped(choice, _Tool, "tool_choice")
    if definition := named.function or named.custom:
        return ToolChoice("required", definition.name)
    raise RequestError("`tool_choice` names no tool.")
