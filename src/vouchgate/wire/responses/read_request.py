"""A Responses request into the neutral model. Each item becomes one message."""

from typing import Any, Literal

from msgspec import Struct, structs

from vouchgate.conversation.messages import (
    Json,
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Refusal,
    Role,
    Text,
    ToolCall,
    ToolResult,
)
from vouchgate.conversation.request import JsonOutput, Origin, Request, ToolChoice
from vouchgate.errors import RequestError
from vouchgate.wire.documents import Fields, dump, optional, shaped
from vouchgate.wire.resent import AFRESH, Recall
from vouchgate.wire.responses.ids import OUR_ID
from vouchgate.wire.responses.missing import missing_reply
from vouchgate.wire.responses.read_tools import Definition, Toolbox

NAME = "openai_responses"
LOGPROBS = "message.output_text.logprobs"
_STORED_FIELDS = ("previous_response_id", "conversation", "prompt", "background")
_HOSTED_ITEMS = ("program", "program_output", "clock_call", "clock_call_output")
_STORED_ITEMS = ("item_reference", "compaction", "compaction_trigger")


class _Item(Struct):
    type: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: str | list[Json] | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    operation: Any = None
    output: Any = None
    status: str | None = None
    encrypted_content: str | None = None
    tools: Any = None
    reasoning: Any = None
    text: Any = None

    @property
    def kind(self) -> str:
        return self.type or ("message" if self.role else "item_reference")


class _Content(Struct):
    type: str
    text: str | None = None
    refusal: str = ""
    image_url: str | None = None
    detail: str | None = None
    file_id: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    filename: str | None = None


class _Format(Struct):
    type: str = "text"
    name: str | None = None
    schema: Json | None = None
    strict: bool | None = None
    description: str | None = None


class _TextConfig(Struct):
    format: _Format | None = None
    verbosity: str | None = None


class _ReasoningConfig(Struct):
    effort: str | None = None


class _Choice(Struct):
    type: str
    name: str = ""
    namespace: str | None = None
    mode: Literal["auto", "required"] = "auto"
    tools: list["_Choice"] = []


def decode_request(fields: Fields, recall: Recall = AFRESH) -> Request:
    stored = [name for name in _STORED_FIELDS if optional(fields, name, object)]
    if (previous := optional(fields, "previous_response_id", str) or "").startswith(OUR_ID):
        raise missing_reply(previous)  # a gated route has put the history in its place
    history = recall.items(fields, "input", _history)
    if not history and not stored:
        raise RequestError("`input` is empty. Send at least one message.")
    items = [item for item, _ in history]
    stored += [item.kind for item in items if item.kind in _STORED_ITEMS]
    updates = [item for item in items if item.type == "configuration_update"]
    stored += ["configuration_update" for item in updates if item.tools or item.text]
    box = _toolbox(recall.items(fields, "tools", _offered), items)
    choice = _tool_choice(optional(fields, "tool_choice", object) or "auto", box)
    stored += [] if choice else ["tool_choice"]
    text = optional(fields, "text", _TextConfig) or _TextConfig()
    output = text.format if text.format and text.format.type != "text" else None
    top = optional(fields, "top_logprobs", int)
    wants_logprobs = top or LOGPROBS in (optional(fields, "include", list[str]) or ())
    instructions = optional(fields, "instructions", str)
    request = Request(
        messages=tuple(
            _message(item, source, box, f"input[{index}]")
            for index, (item, source) in enumerate(history)
        ),
        system=(Text(instructions),) if instructions else (),
        tools=tuple(box.tools.values()),
        hosted_tools=box.has_hosted,
        tool_choice=structs.replace(
            choice or ToolChoice(), parallel=optional(fields, "parallel_tool_calls", bool)
        ),
        stream=bool(optional(fields, "stream", bool)),
        max_tokens=max(0, optional(fields, "max_output_tokens", int) or 0) or None,
        temperature=optional(fields, "temperature", float),
        top_p=optional(fields, "top_p", float),
        top_logprobs=top or 0 if wants_logprobs else None,
        effort=_effort(fields, updates),
        verbosity=text.verbosity,
        output=JsonOutput(output.schema, output.name, bool(output.strict), output.description)
        if output
        else None,
        cache_key=optional(fields, "prompt_cache_key", str),
        untranslatable=(*stored, *box.built_in),
        stored_elsewhere=bool(stored or box.built_in),
    )
    return structs.replace(request, origin=Origin(NAME, fields, request))


def _history(fields: Fields) -> list[tuple[_Item, Json]]:
    given = optional(fields, "input", object) or []
    given = [{"role": "user", "content": given}] if isinstance(given, str) else given
    sources = shaped(given, list[Json], "input")
    return list(zip(shaped(sources, list[_Item], "input"), sources, strict=True))


def _effort(fields: Fields, updates: list[_Item]) -> str | None:
    configs = [
        optional(fields, "reasoning", _ReasoningConfig),
        *(shaped(item.reasoning or {}, _ReasoningConfig, "input.reasoning") for item in updates),
    ]
    return next((config.effort for config in reversed(configs) if config and config.effort), None)


def _offered(fields: Fields) -> list[Definition]:
    return optional(fields, "tools", list[Definition]) or []


def _toolbox(offered: list[Definition], items: list[_Item]) -> Toolbox:
    box = Toolbox()
    box.add(offered)
    for index, item in enumerate(items):
        if item.type in ("additional_tools", "tool_search_output"):
            box.add(shaped(item.tools, list[Definition], f"input[{index}].tools"))
    return box


def _tool_choice(given: Any, box: Toolbox) -> ToolChoice | None:
    """Read `tool_choice`. None where only a hosted tool can satisfy it."""
    if given in ("auto", "none", "required"):
        return None if given == "required" and not box.tools else ToolChoice(given)
    if not isinstance(given, dict):
        raise RequestError('`tool_choice` must be "auto", "none", "required" or an object.')
    choice = shaped(given, _Choice, "tool_choice")
    if choice.type == "allowed_tools":
        names = tuple(name for tool in choice.tools for name in _allowed(tool, box))
        return ToolChoice(choice.mode, allowed=names) if names or choice.mode == "auto" else None
    if choice.type in ("function", "custom"):
        return ToolChoice("required", box.name_of(choice.namespace, choice.name))
    return None


def _allowed(entry: _Choice, box: Toolbox) -> list[str]:
    """The client's tools that one entry of `allowed_tools` stands for."""
    if entry.type == "namespace":
        return [n for n, t in box.tools.items() if t.address and t.address.namespace == entry.name]
    name = box.name_of(entry.namespace, entry.name or entry.type)
    return [name] if name in box.tools else []


def _message(item: _Item, source: Json, box: Toolbox, where: str) -> Message:
    kind = item.kind
    if kind == "message":
        if item.role is None:
            raise RequestError(f"Invalid `{where}`: a message needs its `role`.")
        return Message(item.role, _parts(item.content, f"{where}.content"), source=source)
    if item.call_id is None and kind in (
        "function_call",
        "custom_tool_call",
        "custom_tool_call_output",
    ):
        raise RequestError(f"Invalid `{where}`: a `{kind}` needs its `call_id`.")
    role: Role = "assistant"
    part: Part = Opaque(kind, source=source)
    if kind in _HOSTED_ITEMS:  # these have a `call_id`, but the provider ran them
        return Message(role, (part,), source=source)
    if kind == "reasoning":
        part = Reasoning("", item.encrypted_content or "", source=source)
    elif item.call_id is None and kind == "function_call_output":  # an output with no call
        return Message("developer", (part, *_output(item, where)), source=source)
    elif item.call_id is not None and kind.endswith("_output"):
        is_error = True if item.status == "failed" else None
        role, part = "tool", ToolResult(item.call_id, _output(item, where), is_error)
    elif item.call_id is not None and kind.endswith("_call"):
        given = next(filter(None, (item.arguments, item.input, item.action, item.operation)), "")
        name = box.name_of(item.namespace, item.name or kind.removesuffix("_call"))
        arguments = given if isinstance(given, str) else dump(given).decode()
        part = ToolCall(item.call_id, name, arguments)
    elif not kind.endswith(("_call", "_output")):
        # Like instructions, it outlasts a digest. Another format gets whatever it has to say.
        return Message(
            "developer", (part, *_parts(item.content, f"{where}.content")), source=source
        )
    return Message(role, (part,), source=source)


def _output(item: _Item, where: str) -> tuple[Text | Media, ...]:
    if item.type == "tool_search_output":
        found = Toolbox()
        found.add(shaped(item.tools, list[Definition], where))
        return (Text(f"Tools found: {', '.join(found.tools) or 'none'}."),)
    if item.type in ("function_call_output", "custom_tool_call_output"):
        parts = _parts(item.output, f"{where}.output")
        return tuple(part for part in parts if not isinstance(part, Refusal))
    return (Text(item.output if isinstance(item.output, str) else dump(item.output).decode()),)


def _parts(content: object, where: str) -> tuple[Text | Media | Refusal, ...]:
    if not content or isinstance(content, str):
        return (Text(content),) if isinstance(content, str) and content else ()
    sources = shaped(content, list[Json], where)
    return tuple(map(_part, shaped(sources, list[_Content], where), sources))


def _part(part: _Content, source: Json) -> Text | Media | Refusal:
    match part.type:
        case "input_text" | "output_text" | "text":
            return Text(part.text or "", source=source)
        case "refusal":
            return Refusal(part.refusal, source=source)
        case "input_image":
            return Media("image", part.image_url, part.file_id, None, part.detail, source=source)
        case "input_file":
            url = part.file_data or part.file_url
            return Media("file", url, part.file_id, part.filename, source=source)
    return Media("other", name=part.type, source=source)
