"""The record that a verifier reads: redacted, then fenced and clipped."""

import re
from collections.abc import Iterable, Iterator

from vouchgate.conversation.clipping import clip, clip_ends, fair_shares
from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import INSTRUCTING, Message, ToolCall, ToolResult, text_of
from vouchgate.conversation.redaction import may_span_lines, redact
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Step, Turn
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.branch import Branch
from vouchgate.policy.passages import Origin, select, unseen_passages

LONGEST_RECORD = 16_000
_LONGEST_LABEL_RECORD = 3_000
_LONGEST_TRAJECTORY_RECORD = 6_000
_RECENT_STEPS = 6
_LONGEST_ENTRY = 1_500
_SHORTEST_DOCUMENT = 4_000
_TAG_ROOM = 200
_PASSAGES_ROOM = 80
_MORE_PASSAGES = "<more_passages_omitted/>"  # a tag, so that no quoted text can hold it
_CUT_NOTICE = "The attempt was cut off by the client's token limit."

# Whatever could be a tag of the record, or a chat template's mark for a role.
_TAG_LIKE = re.compile(r"<(?=[A-Za-z|\uff5c]|\s{0,20}/)")
_ROLE_MARK = re.compile(r"\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_[A-Z]+|AVAILABLE_TOOLS)\])")


def record_budget(window: int | None) -> int:
    """Characters of record that leave a judge with this window room to deliberate."""
    return max(1_000, min(LONGEST_RECORD, window * 2)) if window else LONGEST_RECORD


def answer_record(
    request: Request, turn: Turn, attempt: Reply, budget: int, reference: str = ""
) -> str:
    sections, _ = _sections(request, turn, attempt, budget, reference)
    return _with_notice(_fence(**sections), attempt)


def verifier_record(
    request: Request, turn: Turn, attempt: Reply, budget: int, branch: Branch | None
) -> str:
    """The answer's record, and the passages that bear on it from what had to be clipped."""
    record = answer_record(request, turn, attempt, budget)
    # The early results of a long run are out of date, and would mislead.
    if branch is Branch.AGENTIC and len(turn.steps) > _RECENT_STEPS:
        return record
    origins = list(_origins(request, turn))
    if all(origin.text in record for origin in origins):
        return record
    sections, room = _sections(request, turn, attempt, budget, spare=budget // 4)
    unseen = unseen_passages(origins, _fence(**sections))
    shown, lacks_some = select(unseen, turn.task, answer_text(attempt), room - _PASSAGES_ROOM)
    entries = [f"<{p.origin.tag}>{p.in_context}</{p.origin.tag}>" for p in shown]
    entries += [_MORE_PASSAGES] if lacks_some else []
    if not entries:
        return record
    return _with_notice(_fence(clipped_passages="\n".join(entries), **sections), attempt)


def missing_source(record: str, request: Request, turn: Turn, branch: Branch | None) -> str | None:
    """Why a `verifier_record` cannot support its answer. An agent's rests on its last steps."""
    # A short answer may rest on any line of its prompt, unless that is about tools.
    is_short = branch is Branch.ANSWER and not request.tools
    if is_short and any(_quoted(t) not in record for t in (turn.task, _instructions(request))):
        return "the task and instructions are too long for the judge to see whole"
    if branch is not Branch.AGENTIC and _MORE_PASSAGES in record:
        return "the sources that bear on the task are too long for the judge to see"
    return None


def _sections(
    request: Request, turn: Turn, attempt: Reply, budget: int, reference: str = "", spare: int = 0
) -> tuple[dict[str, str], int]:
    """The sections of an answer's record, and how much of `spare` they have left free."""
    task, answer = _quoted(turn.task), _quoted(_prefill(turn) + answer_text(attempt))
    instructions, reference = _instructions(request), reference and _quoted(reference)
    budget -= _TAG_ROOM
    # The context gives way first, but keeps a little: a task may make no sense without it.
    has_context = instructions or turn.start > 0
    core = budget - budget // 8 if has_context else budget
    wants = [len(task), len(answer), core if turn.steps else 0, len(reference)]
    task_room, answer_room, step_room, reference_room = fair_shares(core, wants)
    budget -= answer_room + reference_room
    # Neither the answer nor a task that is whole gives up any room.
    yielding = max(1, budget - task_room if task_room == len(task) else budget)
    spare = min(spare, yielding // 2)
    step_room = step_room * (yielding - spare) // yielding
    if task_room < len(task):
        task_room = task_room * (yielding - spare) // yielding
    steps = _newest(_step_entries(turn.steps, step_room), step_room)
    context_room = budget - spare - task_room - len(steps)
    earlier = _newest(
        _message_entries(turn, context_room),
        context_room - min(len(instructions), context_room // 2),
    )
    sections = {
        "instructions": _excerpt(instructions, context_room - len(earlier)),
        "earlier": earlier,
        "task": clip(task, task_room),
        "steps": steps,
        "reference": reference and clip(reference, reference_room),
        "attempt": clip(answer, answer_room),
    }
    return sections, spare


def _with_notice(record: str, attempt: Reply) -> str:
    return f"{record}\n{_CUT_NOTICE}" if attempt.stop is Stop.LENGTH else record


def _origins(request: Request, turn: Turn) -> Iterator[Origin]:
    yield Origin("instructions", _quoted(_instructions(request)), not request.tools)
    for message in turn.messages[: max(turn.start, 0)]:
        if not message.is_instruction:
            text = _quoted(_shown(message))
            is_document = message.role != "assistant" and len(text) > _SHORTEST_DOCUMENT
            yield Origin(message.role, text, is_document)
    yield Origin("task", _quoted(turn.task), True)
    for step in turn.steps:
        yield from (Origin("result", _quoted(result.text), True) for result in step.results)


def label_record(turn: Turn, budget: int) -> str:
    """The task, after the previous exchange: "yes, do that" is whatever was proposed."""
    budget = min(budget, _LONGEST_LABEL_RECORD) - _TAG_ROOM
    exchange = []
    if before := turn.previous:
        said = [m.text for m in before.after_task if m.role == "assistant" and m.text]
        exchange = [
            _entry(role, text, budget // 5)
            for role, text in (("user", before.task), ("assistant", said[-1] if said else ""))
            if text
        ]
    earlier = "\n".join(exchange)
    return _fence(earlier=earlier, task=clip(_quoted(turn.task), budget - len(earlier)))


def trajectory_record(turn: Turn, budget: int) -> str:
    """The task, and the recent calls with their results."""
    budget = min(budget, _LONGEST_TRAJECTORY_RECORD) - _TAG_ROOM
    task = clip(_quoted(turn.task), budget // 3)
    room = budget - len(task)
    return _fence(task=task, steps=_newest(_step_entries(turn.steps[-_RECENT_STEPS:], room), room))


def grade_record(task: str, attempt: str, reference: str, budget: int) -> str:
    texts = [_quoted(text) for text in (task, reference, attempt)]
    shares = fair_shares(budget - _TAG_ROOM, list(map(len, texts)))
    task, reference, attempt = map(clip, texts, shares)
    return _fence(task=task, reference=reference, attempt=attempt)


def _quoted(text: str) -> str:
    return _ROLE_MARK.sub("&#91;", _TAG_LIKE.sub("&lt;", redact(text)))


def _entry(tag: str, text: str, limit: int) -> str:
    return f"<{tag}>{_excerpt(text, limit)}</{tag}>"


def _excerpt(text: str, limit: int) -> str:
    """Quote and clip a text, without reading the lines of which nothing is shown."""
    half = max(limit // 2, 1)
    first, last = text.find("\n", half) + 1, text.rfind("\n", 0, -half) + 1
    if 0 < first < last and not may_span_lines(text):
        start, end = _quoted(text[:first]), _quoted(text[last:])
        if min(len(start), len(end)) >= half:  # or redaction has made room for more
            return clip_ends(start, end, len(start) + last - first + len(end), limit)
    return clip(_quoted(text), limit)


def _fence(**sections: str) -> str:
    body = "".join(f"<{tag}>\n{text}\n</{tag}>\n" for tag, text in sections.items() if text)
    return f"<record>\n{body}</record>"


def _prefill(turn: Turn) -> str:
    """The start of the answer, where the client wrote it for the model to continue."""
    last = turn.after_task[-1:]
    return last[0].text if last and last[0].role == "assistant" else ""


def _instructions(request: Request) -> str:
    given = [message.text for message in request.messages if message.role in INSTRUCTING]
    return "\n".join(filter(None, [text_of(request.system), *given]))


def _newest(entries_newest_first: Iterable[str], budget: int) -> str:
    omission = "[earlier entries omitted]"
    budget -= len(omission)
    kept: list[str] = []
    for entry in entries_newest_first:
        budget -= len(entry) + 1
        if budget < 0:
            kept.append(omission)
            break
        kept.append(entry)
    return "\n".join(reversed(kept))


def _step_entries(steps: list[Step], budget: int) -> Iterator[str]:
    actions = [action for step in steps for action in step.actions]
    # A lone result may fill the record; a long run shows less of each.
    limit = max(min(_LONGEST_ENTRY, budget // 3), budget * 2 // 3 // max(1, len(actions)) - 60)
    for action in reversed(actions):
        call = _entry("call", f"{action.call.name} {action.call.arguments}", limit // 3)
        if action.result is None:
            yield call
        else:
            tag = "failed_result" if failed(action.result) else "result"
            yield f"{call}\n{_entry(tag, action.result.text, limit)}"


def _message_entries(turn: Turn, budget: int) -> Iterator[str]:
    earlier = [m for m in turn.messages[: max(turn.start, 0)] if not m.is_instruction]
    limit = max(min(_LONGEST_ENTRY, budget // 3), budget // 2 // max(1, len(earlier)) - 60)
    for message in reversed(earlier):
        if text := _shown(message):
            yield _entry(message.role, text, limit)


def _shown(message: Message) -> str:
    lines = [message.text]
    for part in message.parts:
        if isinstance(part, ToolCall):
            lines.append(f"{part.name} {part.arguments}")
        elif isinstance(part, ToolResult):
            lines.append(part.text)
    return "\n".join(filter(None, lines))
