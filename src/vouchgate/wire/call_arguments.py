"""Tool calls' arguments are JSON inside strings, which the count of a body's values passes over."""

from vouchgate.conversation.json_values import ALWAYS_FEW_BYTES, has_too_many_values
from vouchgate.conversation.messages import ToolCall, parts_in
from vouchgate.conversation.request import Request
from vouchgate.wire.documents import Fields, too_many_values


def check_arguments(request: Request, fields: Fields) -> None:
    """They share one limit, as a translation holds all of them decoded at once."""
    if sum(map(len, fields.values())) <= ALWAYS_FEW_BYTES:
        return
    texts = (part.arguments for part in parts_in(request.messages) if type(part) is ToolCall)
    if has_too_many_values(*(text for text in texts if text.lstrip().startswith("{"))):
        raise too_many_values("the arguments of the request's tool calls")
