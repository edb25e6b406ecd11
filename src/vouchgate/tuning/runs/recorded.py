"""Read recorded runs, each as the gateway would see it at its last reply."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from vouchgate.conversation.messages import Media, Part, ToolCall
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.errors import RequestError
from vouchgate.tuning.user_table import Row, read_rows
from vouchgate.wire import CHAT, MESSAGES
from vouchgate.wire.documents import dump, read_object

_COLUMNS = frozenset(("id", "messages", "tools", "system", "success", "cost", "model", "task"))
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result")


@dataclass(frozen=True)
class Labels:
    """What a file says about a run. None of it reaches the score."""

    id: str | int
    success: bool | None = None
    cost: float | None = None
    model: str | None = None
    task: str | None = None


@dataclass(frozen=True)
class RecordedRun:
    labels: Labels
    request: Request
    answer: Reply  # blank, if the model never replied


def read_runs(path: Path) -> Iterator[RecordedRun]:
    """Raises `DataError`."""
    for number, row in enumerate(read_rows(path, ["messages"], _COLUMNS), 1):
        yield RecordedRun(_labels(row, number), *_at_last_reply(_conversation(row)))


def _labels(row: Row, number: int) -> Labels:
    given = row.cells.get("id")
    return Labels(
        id=given if type(given) is int else row.text("id") or number,
        success=None if row.text("success") is None else row.flag("success"),
        cost=_cost(row),
        model=row.text("model"),
        task=row.text("task") or row.text("task_id"),
    )


def _cost(row: Row) -> float | None:
    if (text := row.text("cost")) is None:
        return None
    try:
        cost = float(text)
    except ValueError:
        cost = math.nan
    if not 0 <= cost < math.inf:
        raise row.error(f"`cost` is {text[:40]}. It must be a number such as 0.25, or empty.")
    return cost


def _conversation(row: Row) -> Request:
    messages = _listed(row, "messages")
    if messages is None:
        raise row.error("has no `messages`. Give the run's history as a list of chat messages.")
    if not messages:
        return Request(())
    body = {"messages": messages, "tools": _listed(row, "tools"), "system": row.cells.get("system")}
    wire = MESSAGES if any(map(_has_anthropic_blocks, messages)) else CHAT
    try:
        request = wire.decode_request(read_object(dump(body)))
    except RequestError as error:
        raise row.error(str(error)) from None
    except UnicodeEncodeError:
        raise row.error(r"has half of a character, such as \ud83d alone. Delete it.") from None
    if any(_is_unread_call(part) for message in request.messages for part in message.parts):
        raise row.error("has a tool call with no `function.name`. Write it as OpenAI Chat does.")
    return request


def _is_unread_call(part: Part) -> bool:
    """The wire passes on what it does not know, but a risk without the run's calls is wrong."""
    if isinstance(part, Media):
        return part.kind == "other" and "call" in (part.name or "").lower()
    return isinstance(part, ToolCall) and not part.name


def _listed(row: Row, column: str) -> list[Any] | None:
    """A list, which tables and data frames save as JSON text."""
    value = row.cells.get(column)
    if isinstance(value, list):
        return value
    try:
        text = "{}" if isinstance(value, dict) else row.text(column)
        return None if text is None else msgspec.json.decode(text, type=list)
    except (ValueError, RecursionError):
        raise row.error(f"`{column}` is not a JSON list.") from None


def _has_anthropic_blocks(message: object) -> bool:
    content = message.get("content") if isinstance(message, dict) else None
    return isinstance(content, list) and any(
        isinstance(block, dict) and block.get("type") in _ANTHROPIC_BLOCKS for block in content
    )


def _at_last_reply(whole: Request) -> tuple[Request, Reply]:
    """What follows the last reply is dropped: a user's thanks would give the outcome away."""
    for index, message in reversed([*enumerate(whole.messages)]):
        if message.role == "assistant":
            before = whole.messages[:index]
            return msgspec.structs.replace(whole, messages=before, origin=None), Reply(
                message.parts
            )
    return whole, Reply(())
