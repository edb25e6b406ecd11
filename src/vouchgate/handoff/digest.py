"""The digest: a short, deterministic record of all that followed the first task."""

from collections.abc import Iterator, Sequence
from itertools import islice

from vouchgate import prompts
from vouchgate.conversation.clipping import clip
from vouchgate.conversation.injected import written_by_person
from vouchgate.conversation.messages import Media, Message, Text, media_in
from vouchgate.conversation.turns import Turn
from vouchgate.handoff.quoting import block, inline
from vouchgate.handoff.step_summaries import describe

_USER_BLOCKS = 2
_USER_BLOCK = 1_000
_LAST_REPLY = 2_000
_MOST_MEDIA_NAMED = 20


def first_task(turn: Turn) -> Turn:
    return [turn, *(earlier for earlier in turn.earlier() if earlier.start >= 0)][-1]


def write_digest(turn: Turn, end: int) -> str:
    """Write the digest that replaces the history up to `end`."""
    first = first_task(turn)
    turns = [each for each in (turn, *turn.earlier()) if each.start >= first.start][::-1]
    steps = iter(describe([step for each in turns for step in each.steps]))
    requests = _last_requests(turns[1:])
    lines = [prompts.DIGEST]
    for each in turns:
        if each is turn and each is not first:
            lines += _current_task(turn, first)
        else:
            lines += [f"The user wrote:\n{text}" for start, text in requests if start == each.start]
        lines += islice(steps, len(each.steps))
    return "\n".join([*_with_gaps_counted(lines), *_dropped_media(turn, end)])


def kept_media(turn: Turn, end: int) -> list[Media]:
    """The media of the current task, unless that stays in place, and of the last step."""
    task = [] if turn is first_task(turn) else [turn.messages[turn.start]]
    return _media([*task, *turn.messages[_last_step_start(turn, end) : end]])


def _last_requests(turns: Sequence[Turn]) -> list[tuple[int, str]]:
    blocks = [
        (turn.start, clip(text, _USER_BLOCK))
        for turn in turns[-_USER_BLOCKS:]
        for part in turn.read[turn.start].parts
        if isinstance(part, Text) and (text := written_by_person(part.text))
        if text in turn.task  # which leaves out what the route's own prefixes mark
    ]
    return blocks[-_USER_BLOCKS:]


def _current_task(turn: Turn, first: Turn) -> Iterator[str]:
    before = reversed(turn.messages[first.start + 1 : turn.start])
    if reply := next((m.text for m in before if m.role == "assistant" and m.text.strip()), None):
        yield f"The assistant's last message before the current task:\n{block(reply, _LAST_REPLY)}"
    task = turn.messages[turn.start].text
    if not written_by_person(task) and turn.task not in task:  # it came inside a tool's result
        task = turn.task
    yield f"The user then gave the CURRENT TASK, shown whole:\n{task}\n(End of the current task.)"


def _with_gaps_counted(lines: list[str]) -> Iterator[str]:
    """Yield the step lines, then a count of those left out.

    The steps' numbers show where the gaps are, so one count is enough.
    """
    yield from filter(None, lines)
    if missing := lines.count(""):
        yield f"Steps left out for lack of room: {missing}."


def _dropped_media(turn: Turn, end: int) -> Iterator[str]:
    span = range(first_task(turn).start + 1, _last_step_start(turn, end))
    dropped = _media([turn.messages[index] for index in span if index != turn.start])
    if dropped:
        names = "\n".join(map(_name, dropped[-_MOST_MEDIA_NAMED:]))
        yield f"Attachments left out: {len(dropped)}.\n{block(names, len(names))}"
    if kept := kept_media(turn, end):
        yield f"Attachments of the current task, then of the last step, follow: {len(kept)}."


def _name(media: Media) -> str:
    place = (media.url or "").partition(";base64")[0].removeprefix("data:")
    return f"{media.kind} {inline(media.name or media.file_id or place, 80)}"


def _last_step_start(turn: Turn, end: int) -> int:
    index = max(i for i in range(turn.start + 1, end) if turn.read[i].role == "tool")
    while index > turn.start + 1 and turn.messages[index - 1].role != "assistant":
        index -= 1
    return index


def _media(messages: Sequence[Message]) -> list[Media]:
    return [media for message in messages for media in media_in(message.parts)]
