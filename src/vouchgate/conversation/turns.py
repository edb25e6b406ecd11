"""Split a history into user turns, and a turn into tool steps."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct
from propcache.api import cached_property

from vouchgate.conversation.churn import unqueued
from vouchgate.conversation.injected import after_client_blocks, written_by_person
from vouchgate.conversation.messages import Media, Message, Text, ToolCall, ToolResult
from vouchgate.conversation.request import Request
from vouchgate.conversation.text_results import persons_words
from vouchgate.conversation.text_steps import with_text_steps
from vouchgate.conversation.tool_roles import addresses_user

# Right after a result, a block with a name like this is the client's, whichever client that is.
_CLIENT_BLOCK = re.compile(r"<((?!user)[a-z]{1,30}[_-][a-z_-]{1,40})>(?s:.*)</\1>")


class Action(Struct, gc=False):
    """A tool call with its result, if the client sent one."""

    call: ToolCall
    result: ToolResult | None = None


class Step(Struct, frozen=True, gc=False):
    """One assistant reply that called tools."""

    texts: list[str]
    actions: list[Action]

    @property
    def narration(self) -> str:
        return "\n".join(self.texts)

    @property
    def results(self) -> list[ToolResult]:
        return [action.result for action in self.actions if action.result]


@dataclass(frozen=True)
class Turn:
    """`messages[start:end]`: a task, and all that follows it until the next one.

    What stands before the first task is a turn with an empty task, and a `start` of -1.
    `read` is `messages` with the calls and results that are written as text made native.
    """

    messages: Sequence[Message]
    start: int
    end: int
    task: str
    previous: "Turn | None"
    read: Sequence[Message]

    @property
    def after_task(self) -> Sequence[Message]:
        return self.messages[self.start + 1 : self.end]

    @property
    def _work(self) -> Sequence[Message]:
        return self.read[self.start + 1 : self.end]

    @cached_property
    def steps(self) -> list[Step]:
        return steps_in(self._work)

    @property
    def has_steps(self) -> bool:
        """Whether the turn has tool steps. A tool message settles that without pairing calls."""
        return any(message.role == "tool" for message in self._work) or bool(self.steps)

    @cached_property
    def first_step_end(self) -> int | None:
        """Just past the first sign that the turn is under way: a result, or a harness's reply."""
        answered = False
        briefed = self.start >= 0  # with no task, an agent's opening message stands for one
        for end, message in enumerate(self._work, self.start + 2):
            answered = answered or message.role == "assistant"
            speaks = message.role == "user" and (answered or after_client_blocks(message.text))
            if message.role == "tool" or (speaks and (briefed or answered)):
                return end
            briefed = briefed or bool(speaks)
        return None

    def earlier(self) -> Iterator["Turn"]:
        """The turns before this one, newest first."""
        turn = self.previous
        while turn:
            yield turn
            turn = turn.previous


def current_turn(
    messages: Sequence[Message],
    route_prefixes: tuple[str, ...] = (),
    settled: Mapping[int, bool] = {},
    read: Sequence[Message] | None = None,
) -> Turn:
    """Find the newest turn.

    `settled` says, of the messages where that is known, whether a person wrote them.
    """
    read = with_text_steps(Request(tuple(messages))) if read is None else read
    turn, start, task = None, -1, ""
    for index, message in enumerate(messages):
        if message.role != "user" or settled.get(index) is False:
            continue
        text = task_in(read, index, route_prefixes)
        if text is not None or settled.get(index):
            turn = Turn(messages, start, index, task, turn, read)
            start, task = index, message.text if text is None else text
    return Turn(messages, start, len(messages), task, turn, read)


def task_in(messages: Sequence[Message], index: int, route_prefixes: tuple[str, ...]) -> str | None:
    """What a person wrote in a user message, or None if all of it is the client's."""
    parts = messages[index].parts
    if messages[index].role != "user":
        return None
    after_result = index > 0 and messages[index - 1].role == "tool"
    texts = [p.text if after_result else unqueued(p.text) for p in parts if type(p) is Text]
    blocks = [written_by_person(text, route_prefixes) for text in texts]
    # Clients put a tool's screenshot into a user message right after the tool's result.
    if after_result and all(not block or _CLIENT_BLOCK.fullmatch(block) for block in blocks):
        return _reply_in_result(messages, index - 1)
    shows_media = any(type(part) is Media for part in parts)
    return "\n\n".join(filter(None, blocks)) if any(blocks) or shows_media else None


def _reply_in_result(messages: Sequence[Message], index: int) -> str | None:
    """Cline and Roo Code send a person's reply as the result of the call that asked for it."""
    result = messages[index].parts[-1] if messages[index].parts else None
    if type(result) is not ToolResult or not (text := result.text).endswith(">"):
        return None
    calls = (part for part in messages[index - 1].parts if type(part) is ToolCall)
    return persons_words(text, is_expected=any(addresses_user(call.name) for call in calls))


def newest_user_message(messages: Sequence[Message]) -> int | None:
    """The index of the last message, instructions aside, if that is a user message."""
    for index in range(len(messages) - 1, -1, -1):
        if not messages[index].is_instruction:
            return index if messages[index].role == "user" else None
    return None


def steps_in(messages: Sequence[Message]) -> list[Step]:
    """Pair calls with results by id. Some servers reuse ids, so the newest open call wins."""
    replies = [reply := Step([], [])]
    awaited: dict[str, list[Action]] = {}
    asked: dict[str, list[Action]] = {}  # by the newest reply
    role = None
    for message in messages:
        if message.role == "assistant" and role != "assistant":
            replies.append(reply := Step([], []))
            asked = {}
        role = message.role
        for part in message.parts:
            if type(part) is ToolResult:
                if waiting := awaited.get(part.call_id):
                    waiting.pop(0).result = part
                else:  # a result without a call still counts: it may be a failure
                    reply.actions.append(Action(ToolCall(part.call_id, "unknown", ""), part))
            elif role != "assistant":
                if type(part) is ToolCall:  # a text call, read from one message with its result
                    awaited[part.id] = [action := Action(part)]
                    replies.append(reply := Step([], [action]))
            elif type(part) is Text:
                reply.texts.append(part.text)
            elif type(part) is ToolCall:
                reply.actions.append(action := Action(part))
                waiting = awaited[part.id] = asked.setdefault(part.id, [])
                waiting.append(action)
    return [reply for reply in replies if reply.actions]
