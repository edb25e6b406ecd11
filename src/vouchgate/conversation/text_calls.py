"""Read the calls that an agent's model writes as text, as if they were native ones."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from msgspec import structs

from vouchgate.conversation import call_forms, tool_roles
from vouchgate.conversation.call_forms import Form, Written
from vouchgate.conversation.messages import Message, Text, ToolCall
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request
from vouchgate.conversation.teaching import Teaching, taught_by
from vouchgate.conversation.text_results import header_of

_ID = "text call "  # no provider's id has a space
_MOST_CALLS = 50
_LONGEST_AFTERWORD = 200  # with more, the reply is about the call
_REMARKS = ("task_progress",)  # Cline's checklist, which may ride on any call
_ANSWERING_CODE = re.compile(r"(?<![\w.])final_answer\(")  # smolagents
_LANGUAGES = ("", "bash", "sh", "shell", "mswea_bash_command")
_ANY_FORM = Teaching(frozenset(Form), languages=frozenset(_LANGUAGES))


def with_text_calls(reply: Reply, request: Request) -> Reply:
    """The reply as the gate reads it: with `ToolCall` parts for the calls that it has as text.

    A call that is cut off, or names a tool that was not taught, gets arguments that are no JSON.
    Any other reply is returned itself.
    """
    if reply.calls or not (teaching := teaching_of(request)).forms:
        return reply
    text = reply.text
    calls = written_in(text, teaching)
    if not calls:
        return reply
    is_run_anyway = teaching.answers_by_call or calls[-1].form in (Form.FUNCTION, Form.LABELLED)
    if not is_run_anyway and len(text[calls[-1].end :].strip()) > _LONGEST_AFTERWORD:
        return reply
    stops = () if reply.stop is Stop.LENGTH else tuple(filter(None, map(str.strip, request.stop)))
    sound = [
        call if _is_sound(call, teaching, stops) else structs.replace(call, arguments=None)
        for call in calls
    ]
    others = (part for part in reply.parts if type(part) is not Text)
    return structs.replace(reply, parts=(*others, *as_parts(text, sound)))


def writes_calls_as_text(request: Request) -> bool:
    return bool(teaching_of(request).forms)


def was_text(call: ToolCall) -> bool:
    return call.id.startswith(_ID)


def teaching_of(request: Request) -> Teaching:
    """What the instructions teach, or else what the history shows to have been answered."""
    if request.tools or request.output or request.tool_choice.mode != "auto":
        return Teaching()
    teaching = taught_by(request)
    if teaching.forms or not (calls := [*_answered(request.messages)]):
        return teaching
    names = frozenset(call.name for call in calls)
    return Teaching(frozenset(call.form for call in calls), names, names)


def _answered(messages: Sequence[Message]) -> Iterator[Written]:
    for said, message in pairwise(messages):
        if message.role == "user" and said.role == "assistant" and (header := header_of(message)):
            yield from answered_by(header, said.text)


def answered_by(header: re.Match[str], text: str) -> list[Written]:
    """The calls in `text`, in any form, given that a result with this header follows."""
    named = frozenset(filter(None, header.group("named", "ran")))
    calls = written_in(text, structs.replace(_ANY_FORM, elements=named))
    return [call for call in calls if not (header["loose"] and call.form is Form.FENCE)]


def written_in(text: str, teaching: Teaching) -> list[Written]:
    """The calls in the form that comes first. One in another form is a part of its arguments."""
    readers = {
        Form.FUNCTION: call_forms.functions(text),
        Form.LABELLED: call_forms.labelled(text),
        Form.OBJECT: call_forms.objects(text),
        Form.ELEMENT: filter(_is_no_wrapper, call_forms.elements(text, teaching.is_element)),
        Form.ACTION: call_forms.actions(text),
        Form.FENCE: _only_fence(text, teaching),
    }
    found = ([*islice(readers[form], _MOST_CALLS)] for form in readers if form in teaching.forms)
    calls = min(filter(None, found), key=lambda calls: calls[0].start, default=[])
    if calls or not teaching.answers_by_call:
        return calls
    quoted = call_forms.elements(
        text, lambda name, has_children: has_children and name in teaching.elements, in_quotes=True
    )
    return [call for call in islice(quoted, _MOST_CALLS) if not call.lacks]


def _is_no_wrapper(element: Written) -> bool:
    return element.name != "tool_call" or bool(element.arguments and len(element.arguments) > 1)


def _only_fence(text: str, teaching: Teaching) -> Iterator[Written]:
    """Agents run one fence at a time. Several are the examples of an answer."""
    fences = [fence for fence in call_forms.fences(text) if fence.name in teaching.languages]
    yield from fences if len(fences) == 1 else ()


def _is_sound(call: Written, teaching: Teaching, stops: tuple[str, ...]) -> bool:
    # A client may stop the model at the closing mark, and add that itself.
    is_whole = not call.lacks or call.lacks.startswith(stops)
    return is_whole and (teaching.names(call) or not teaching.words)


def as_parts(text: str, calls: Sequence[Written]) -> tuple[Text | ToolCall, ...]:
    edges = [0, *(edge for call in calls for edge in (call.start, call.end)), len(text)]
    around = (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    narration = "\n".join(filter(None, around))
    made = (_as_call(call, f"{_ID}{number}") for number, call in enumerate(calls))
    return (Text(narration), *made) if narration else (*made,)


def _as_call(call: Written, call_id: str) -> ToolCall:
    name = call.name
    if call.form is Form.FENCE:
        name = "bash" if not name or tool_roles.runs_shell(name) else "python"
    if call.arguments is None:
        return ToolCall(call_id, name, "")
    arguments = {key: value for key, value in call.arguments.items() if key not in _REMARKS}
    if tool_roles.runs_shell(name) and "command" not in arguments:
        arguments = {"command" if k in ("cmd", "input") else k: v for k, v in arguments.items()}
    elif name in ("python", "code") and _ANSWERING_CODE.search(str(arguments.get("input"))):
        name = "final_answer"
    written = json.dumps(arguments, ensure_ascii=False)
    return ToolCall(call_id, name, written.encode(errors="replace").decode())
