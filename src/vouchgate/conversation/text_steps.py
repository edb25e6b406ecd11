"""Read a history whose calls and results are text as one with native calls."""

from collections.abc import Sequence

from vouchgate.conversation import tool_roles
from vouchgate.conversation.call_forms import Form, Written
from vouchgate.conversation.calls import simple_commands
from vouchgate.conversation.injected import RESUMED_TASK, written_by_person
from vouchgate.conversation.messages import Message, Text, ToolCall, ToolResult, media_in
from vouchgate.conversation.request import Request
from vouchgate.conversation.teaching import Teaching, taught_by
from vouchgate.conversation.text_calls import answered_by, as_parts, written_in
from vouchgate.conversation.text_results import header_of, outputs_in, own_blocks, persons_words

_SUBMITTING = ("submit", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")


def with_text_steps(request: Request) -> Sequence[Message]:
    """The messages, each at its own index. This is for reading: none of it goes upstream."""
    messages = request.messages
    if request.tools or len(messages) < 2:
        return messages
    read, teaching, has_headers = list(messages), taught_by(request), False
    for index, message in enumerate(messages[1:], 1):
        said = messages[index - 1]
        if Form.ACTION in teaching.forms and _is_unanswered_reply(messages, index):
            read[index] = _with_own_result(message, teaching)
        if message.role != "user" or read[index - 1].role == "tool" or said.role != "assistant":
            continue
        header = header_of(message)
        if not (header or teaching.forms):
            continue
        calls = written_in(said.text, teaching)
        if header:
            calls = calls or answered_by(header, said.text)
            if not calls and (header["loose"] or not teaching.forms):
                continue
            has_headers = True
        parts = as_parts(said.text, calls)
        made = [part for part in parts if type(part) is ToolCall]
        named = header["named"] if header else None
        if words := _persons_words(message, named or (made[0].name if made and header else None)):
            read[index] = Message("user", (Text(words), *media_in(message.parts)))
        elif header or _is_bare_result(message, calls, made, teaching, has_headers=has_headers):
            read[index - 1] = Message("assistant", parts)
            read[index] = _results(message, made)
    return read


def _is_unanswered_reply(messages: Sequence[Message], index: int) -> bool:
    """Where a result follows, any observation in the reply is the model's invention."""
    return messages[index].role == "assistant" and not any(
        after.role == "user" and header_of(after) for after in messages[index + 1 : index + 2]
    )


def _with_own_result(message: Message, teaching: Teaching) -> Message:
    """CrewAI appends the result to the reply that made the call. That becomes one whole step."""
    said, mark, output = message.text.partition("\nObservation:")
    calls = written_in(said, teaching) if mark else []
    if not calls or not teaching.names(calls[0]):
        return message
    call = next(part for part in as_parts(said, calls) if type(part) is ToolCall)
    return Message("tool", (call, ToolResult(call.id, (Text(output.strip()),))))


def _persons_words(message: Message, tool: str | None) -> str | None:
    is_expected = tool is None or tool_roles.addresses_user(tool)
    # The first two blocks may be a header and an output. Any later one stands for itself.
    blocks = own_blocks(message)[2:]
    blocks += [p.text for p in message.parts if type(p) is Text and p.text.startswith(RESUMED_TASK)]
    later = (persons_words(block, is_expected=True) for block in blocks)
    words = persons_words(outputs_in(message, 1)[0], is_expected=is_expected)
    return words or next(filter(None, later), None)


def _is_bare_result(
    message: Message,
    calls: list[Written],
    made: list[ToolCall],
    teaching: Teaching,
    *,
    has_headers: bool,
) -> bool:
    """Some agents send the output alone. Only its place tells it from a person's message."""
    if not calls or not teaching.names(calls[0]) or any(map(_ends_exchange, made)):
        return False
    if message.text.strip() and not written_by_person(message.text):
        return False  # a complaint about the call's form
    form = calls[0].form
    return form is Form.FENCE or not (has_headers or form is Form.FUNCTION)


def _ends_exchange(call: ToolCall) -> bool:
    submits = any(command in _SUBMITTING for command in simple_commands(call))
    return submits or tool_roles.addresses_user(call.name)


def _results(message: Message, calls: list[ToolCall]) -> Message:
    ids, media = [call.id for call in calls] or [""], media_in(message.parts)
    outputs = outputs_in(message, len(ids))
    results = (
        ToolResult(ids[number], (Text(output), *(() if number else media)))
        for number, output in enumerate(outputs)
    )
    return Message("tool", tuple(results))
