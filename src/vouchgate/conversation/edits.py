"""Changes that fit a request to one target."""

from itertools import takewhile

from msgspec import structs

from vouchgate.conversation.messages import Message, Text, say, text_of
from vouchgate.conversation.request import Request


def with_system_prompt(request: Request, prompt: str | None) -> Request:
    if not prompt:
        return request
    return structs.replace(request, system=(Text(prompt), *request.system))


def with_one_system_message(request: Request) -> Request:
    """Merge the leading instructions and make later ones user text, as chat templates need."""
    leading = list(takewhile(lambda message: message.is_instruction, request.messages))
    rest = request.messages[len(leading) :]
    already_one = not leading or (
        len(leading) == 1 and leading[0].role == "system" and not request.system
    )
    if already_one and not any(message.is_instruction for message in rest):
        return request
    merged = text_of([*request.system, *(part for message in leading for part in message.parts)])
    messages = [say("system", merged)] if merged else []
    # User text may not stand between a call and its result, so it waits for the results.
    waiting: list[Message] = []
    for message in rest:
        if message.is_instruction:
            waiting += [say("user", message.text)] if message.text.strip() else []
            continue
        if message.role != "tool":
            messages += waiting
            waiting = []
        messages.append(message)
    return structs.replace(request, system=(), messages=(*messages, *waiting))
