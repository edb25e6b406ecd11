"""The record that a verifier reads: redacted, then fenced and clipped."""

from collections.abc import Iterator
from typing import NamedTuple

from vouchgate.conversation.clipping import clip, fair_shares
from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import INSTRUCTING, Message, ToolCall, ToolResult, text_of
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Step, Turn
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.branch import Branch
from vouchgate.policy.fencing import Quoter, newest
from vouchgate.policy.passages import Origin, Passage, select, unseen_passages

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


def record_budget(window: int | None) -> int:
    """Characters of record that leave a judge with this window room to deliberate."""
    return max(1_000, min(LONGEST_RECORD, window * 2)) if window else LONGEST_RECORD


def answer_record(
    request: Request, turn: Turn, attempt: Reply, budget: int, reference: str = ""
) -> str:
    quoter = Quoter()
    sections, _ = _sections(quoter, request, turn, attempt, budget, reference)
    return _with_notice(quoter.fence(**sections), attempt)


class VerifierRecord(NamedTuple):
    text: str
    missing_source: str | None  # why it cannot support its answer


def verifier_record(
    request: Request, turn: Turn, attempt: Reply, budget: int, branch: Branch | None
) -> VerifierRecord:
    """The answer's record, and the passages that bear on it from what had to be clipped."""
    quoter = Quoter()
    sections, _ = _sections(quoter, request, turn, attempt, budget)
    # The early results of a long run are out of date, and would mislead.
    if branch is not Branch.AGENTIC or len(turn.steps) <= _RECENT_STEPS:
        origins, seen = list(_origins(quoter, request, turn)), _joined(sections)
        if any(origin.text not in seen for origin in origins):
            tighter, room = _sections(quoter, request, turn, attempt, budget, spare=budget // 4)
            unseen = unseen_passages(origins, _joined(tighter))
            if passages := _passage_entries(unseen, turn, attempt, room):
                sections = {"clipped_passages": passages, **tighter}
    missing = _missing_source(quoter, _joined(sections), request, turn, branch)
    return VerifierRecord(_with_notice(quoter.fence(**sections), attempt), missing)


def _passage_entries(unseen: list[Passage], turn: Turn, attempt: Reply, room: int) -> str:
    shown, lacks_some = select(unseen, turn.task, answer_text(attempt), room - _PASSAGES_ROOM)
    entries = [f"<{p.origin.tag}>{p.in_context}</{p.origin.tag}>" for p in shown]
    return "\n".join([*entries, _MORE_PASSAGES] if lacks_some else entries)


def _joined(sections: dict[str, str]) -> str:
    return "\n".join(sections.values())


def _missing_source(
    quoter: Quoter, seen: str, request: Request, turn: Turn, branch: Branch | None
) -> str | None:
    """An agent's answer rests on its last steps."""
    # A short answer may rest on any line of its prompt, unless that is about tools.
    is_short = branch is Branch.ANSWER and not request.tools
    if is_short and any(quoter.quoted(t) not in seen for t in (turn.task, _instructions(request))):
        return "the task and instructions are too long for the judge to see whole"
    if branch is not Branch.AGENTIC and _MORE_PASSAGES in seen:
        return "the sources that bear on the task are too long for the judge to see"
    return None


def _sections(
    quoter: Quoter,
    request: Request,
    turn: Turn,
    attempt: Reply,
    budget: int,
    reference: str = "",
    spare: int = 0,
) -> tuple[dict[str, str], int]:
    """The sections of an answer's record, and how much of `spare` they have left free."""
    task, answer = quoter.quoted(turn.task), quoter.quoted(_prefill(turn) + answer_text(attempt))
    instructions, reference = _instructions(request), reference and quoter.quoted(reference)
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
    steps = newest(_step_entries(quoter, turn.steps, step_room), step_room)
    context_room = budget - spare - task_room - len(steps)
    earlier = newest(
        _message_entries(quoter, turn, context_room),
        context_room - min(len(instructions), context_room // 2),
    )
    sections = {
        "instructions": quoter.excerpt(instructions, context_room - len(earlier)),
        "earlier": earlier,
        "task": clip(task, task_room),
        "steps": steps,
        "reference": reference and clip(reference, reference_room),
        "attempt": clip(answer, answer_room),
    }
    return sections, spare


def _with_notice(record: str, attempt: Reply) -> str:
    return f"{record}\n{_CUT_NOTICE}" if attempt.stop is Stop.LENGTH else record


def _origins(quoter: Quoter, request: Request, turn: Turn) -> Iterator[Origin]:
    yield Origin("instructions", quoter.quoted(_instructions(request)), not request.tools)
    for message in turn.messages[: max(turn.start, 0)]:
        if not message.is_instruction:
            text = quoter.quoted(_shown(message))
            is_document = message.role != "assistant" and len(text) > _SHORTEST_DOCUMENT
            yield Origin(message.role, text, is_document)
    yield Origin("task", quoter.quoted(turn.task), True)
    for step in turn.steps:
        yield from (Origin("result", quoter.quoted(result.text), True) for result in step.results)


def label_record(turn: Turn, budget: int) -> str:
    """The task, after the previous exchange: "yes, do that" is whatever was proposed."""
    quoter = Quoter()
    budget = min(budget, _LONGEST_LABEL_RECORD) - _TAG_ROOM
    exchange = []
    if before := turn.previous:
        said = [m.text for m in before.after_task if m.role == "assistant" and m.text]
        exchange = [
            quoter.entry(role, text, budget // 5)
            for role, text in (("user", before.task), ("assistant", said[-1] if said else ""))
            if text
        ]
    earlier = "\n".join(exchange)
    return quoter.fence(earlier=earlier, task=clip(quoter.quoted(turn.task), budget - len(earlier)))


def trajectory_record(turn: Turn, budget: int) -> str:
    """The task, and the recent calls with their results."""
    quoter = Quoter()
    budget = min(budget, _LONGEST_TRAJECTORY_RECORD) - _TAG_ROOM
    task = clip(quoter.quoted(turn.task), budget // 3)
    room = budget - len(task)
    return quoter.fence(
        task=task, steps=newest(_step_entries(quoter, turn.steps[-_RECENT_STEPS:], room), room)
    )


def grade_record(task: str, attempt: str, reference: str, budget: int) -> str:
    quoter = Quoter()
    texts = [quoter.quoted(text) for text in (task, reference, attempt)]
    shares = fair_shares(budget - _TAG_ROOM, list(map(len, texts)))
    task, reference, attempt = map(clip, texts, shares)
    return quoter.fence(task=task, reference=reference, attempt=attempt)


def _prefill(turn: Turn) -> str:
    """The start of the answer, where the client wrote it for the model to continue."""
    last = turn.after_task[-1:]
    return last[0].text if last and last[0].role == "assistant" else ""


def _instructions(request: Request) -> str:
    given = [message.text for message in request.messages if message.role in INSTRUCTING]
    return "\n".join(filter(None, [text_of(request.system), *given]))


def _step_entries(quoter: Quoter, steps: list[Step], budget: int) -> Iterator[str]:
    actions = [action for step in steps for action in step.actions]
    # A lone result may fill the record; a long run shows less of each.
    limit = max(min(_LONGEST_ENTRY, budget // 3), budget * 2 // 3 // max(1, len(actions)) - 60)
    for action in reversed(actions):
        call = quoter.entry("call", f"{action.call.name} {action.call.arguments}", limit // 3)
        if action.result is None:
            yield call
        else:
            tag = "failed_result" if failed(action.result) else "result"
            yield f"{call}\n{quoter.entry(tag, action.result.text, limit)}"


def _message_entries(quoter: Quoter, turn: Turn, budget: int) -> Iterator[str]:
    earlier = [m for m in turn.messages[: max(turn.start, 0)] if not m.is_instruction]
    limit = max(min(_LONGEST_ENTRY, budget // 3), budget // 2 // max(1, len(earlier)) - 60)
    for message in reversed(earlier):
        if text := _shown(message):
            yield quoter.entry(message.role, text, limit)


def _shown(message: Message) -> str:
    lines = [message.text]
    for part in message.parts:
        if isinstance(part, ToolCall):
            lines.append(f"{part.name} {part.arguments}")
        elif isinstance(part, ToolResult):
            lines.append(part.text)
    return "\n".join(filter(None, lines))
