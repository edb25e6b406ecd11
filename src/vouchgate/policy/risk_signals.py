"""The signals of an agent's record. Each is 0 or more, and more is never better."""

import math
import re
from collections.abc import Sequence

from msgspec import structs

from vouchgate.conversation.calls import changes_files, simple_commands
from vouchgate.conversation.messages import ToolCall
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Action, Step, Turn
from vouchgate.policy import risk_phrases as phrases
from vouchgate.policy.actions import Effect
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.evidence import LastCheck
from vouchgate.policy.identifiers import ungrounded
from vouchgate.policy.risk_history import Deed, bounded, recent_deeds, recent_turns
from vouchgate.policy.tool_calls import FINAL_CALLS, is_final
from vouchgate.policy.veto import last_check

_SHORT_TASK, _LONG_TASK = 200, 600  # characters. The fitted runs have few longer tasks
_USUAL_STEPS = 20
_USUAL_EDITS = 4
_CHECKED_STEPS = 40
_GROUNDED_CALLS = 3  # each costs a pass over the history
_MOST = 8  # of any count, so that no one signal settles the score
_NOTHING = frozenset(("[]", "{}", "none", "null"))
_TO_A_PERSON = re.compile(r"human|escalat|give_?up", re.IGNORECASE)
_SOURCE_FILE = re.compile(
    r"\w\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|swift|scala|cs|cc?|cpp|h|hpp|sh|lua|exs?)\b"
)


def signals_of(request: Request, turn: Turn, answer: Reply) -> dict[str, float]:
    turns = recent_turns(turn)
    deeds = recent_deeds(request, turns)
    return {
        **_of_answer(request, answer, deeds),
        **_of_tasks(turns, deeds),
        **_of_calls(request, deeds),
        **_of_code(turn),
    }


def _of_answer(request: Request, answer: Reply, deeds: list[Deed]) -> dict[str, float]:
    is_done = is_final(answer, request, FINAL_CALLS)
    said = phrases.plain(answer_text(answer) if is_done else answer.text)
    changed = any(deed.changed for deed in deeds)
    calls = [*(deed.call for deed in deeds), *answer.calls]
    return {
        "unfinished": not (is_done and said),
        "claim_without_work": not changed and bool(phrases.CLAIMS_A_CHANGE.search(said)),
        "gives_up": answer.refused or bool(phrases.GIVES_UP.search(said)),
        "asks_instead": not changed and bool(phrases.ASKS_FOR_HELP.search(said)),
        "promises": not answer.calls and bool(phrases.PROMISES.search(said[-300:])),
        "calls_a_person": any(_TO_A_PERSON.search(call.name) for call in calls),
    }


def _of_tasks(turns: list[Turn], deeds: list[Deed]) -> dict[str, float]:
    tasks = [phrases.plain(turn.task) for turn in turns]
    first = next(filter(None, tasks), "")
    changes = [deed.turn for deed in deeds if deed.changed]
    since_change = tasks[max(changes, default=0) + 1 :]
    return {
        "task_length": math.log1p(min(len(first), _LONG_TASK) / _SHORT_TASK),
        "changes_not_made": _count(len({*phrases.ASKS_FOR_A_CHANGE.findall(first)}) - len(changes)),
        "agreed_not_done": _count(sum(bool(phrases.AGREES.search(task)) for task in since_change)),
        "user_lacks_facts": _count(sum(bool(phrases.LACKS_A_FACT.search(task)) for task in tasks)),
        "idle_turns": _count(sum(not turn.has_steps for turn in turns[:-1])),
    }


def _of_calls(request: Request, deeds: list[Deed]) -> dict[str, float]:
    last = deeds[-1] if deeds else None
    acts = [deed for deed in deeds if deed.effect is Effect.CONSEQUENTIAL]
    suspects = {id(one.call): one.call for some in (deeds, acts) for one in some[-_GROUNDED_CALLS:]}
    return {
        "no_calls": not deeds,
        "repeats": _count(_repeats(deeds)),
        "last_call_failed": bool(last and last.failed),
        "found_nothing": bool(last and not last.changed and _is_nothing(last.output or "")),
        "tools_left_failing": _count(sum({deed.call.name: deed.failed for deed in deeds}.values())),
        "rework": math.log(min(max(sum(map(_edits_code, deeds)) / _USUAL_EDITS, 1), _MOST)),
        "further_actions": _count(sum(deed.changed for deed in acts) - 1),
        "acts_before_looking": bool(acts and acts[0] is deeds[0]),
        "ungrounded": any(ungrounded(call, _before(call, request)) for call in suspects.values()),
    }


def _of_code(turn: Turn) -> dict[str, float]:
    steps = [
        Step([], [action for action in map(bounded, step.actions) if not _only_tidies(action)])
        for step in turn.steps[-_CHECKED_STEPS:]
    ]
    check = last_check(steps)
    return {
        "last_check_failed": check is LastCheck.FAILED,
        "untested_edits": check is LastCheck.OUTDATED or (check is None and _edit_code(steps)),
        "long_run": math.log(min(max(len(turn.steps) / _USUAL_STEPS, 1), _MOST)),
    }


def _count(count: int) -> float:
    return math.log1p(min(max(count, 0), _MOST))


def _repeats(deeds: list[Deed]) -> int:
    """Calls that had the same result as before. To check again after a new change is no repeat."""
    seen: set[object] = set()
    changes: set[object] = set()
    count = 0
    for deed in deeds:
        key = (deed.call.name, deed.call.arguments, deed.output)
        count += key in seen or key in changes
        if deed.changed and key not in changes:
            changes.add(key)
            seen.clear()
        seen.add(key)
    return count


def _is_nothing(output: str) -> bool:
    return len(output) < 20 and output.strip().lower() in _NOTHING


def _before(call: ToolCall, request: Request) -> Request:
    """The request that led to a call. A later result may only echo what the call made up."""
    for index in reversed(range(len(request.messages))):
        if any(part is call for part in request.messages[index].parts):
            return structs.replace(request, messages=request.messages[:index])
    return request


def _only_tidies(action: Action) -> bool:
    """Agents delete their scratch files after the last test, and that needs no other."""
    commands = [*simple_commands(action.call)]
    return bool(commands) and all(command.startswith("rm ") for command in commands)


def _edits_code(deed: Deed) -> bool:
    return deed.effect is Effect.EDIT and bool(_SOURCE_FILE.search(deed.call.arguments))


def _edit_code(steps: Sequence[Step]) -> bool:
    calls = (action.call for step in steps for action in step.actions)
    return any(_SOURCE_FILE.search(call.arguments) and changes_files(call) for call in calls)
