"""What a turn has changed, and the short record of it that a reviewer reads."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from vouchgate.conversation.calls import arguments_of, name_words, readable_arguments, script_of
from vouchgate.conversation.clipping import clip, fair_shares
from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import ToolCall
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request, Tool
from vouchgate.conversation.turns import Action, Turn
from vouchgate.policy.actions import Effect, commands_of, effect_of
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.fencing import Quoter, newest
from vouchgate.policy.veto import runs_check

_LAST_CHECKS = 2
_SHORTEST_CHANGE = 300  # characters, under which older changes are left out instead
_RESULT = 300
_CHECK_OUTPUT = 1_200
_EARLIER = 1_500
_TAG_ROOM = 300
_ENTRY_ROOM = 60
_CUT = "\nThe claim was cut off by the client's token limit."
_PATH_KEYS = ("file_path", "filePath", "path", "filename")
_CONTENT_KEYS = ("content", "file_text")
_WRITING = frozenset(("write", "create"))  # other tools take a part of the file as `content`
_PLANNING = re.compile(r"(?i)todo_?write|update_(?:plan|todo_list)|Task(?:Create|Update)")
# Commands that change the project, though they name no file to write.
_UPKEEP = re.compile(
    r"(?:mkdir|chmod|chown|black|isort|git (?:commit|merge|rebase|cherry-pick)|ruff format"
    r"|(?:cargo|go) fmt|(?:npm|pnpm|yarn|pip3?|uv|poetry|cargo) (?:install|add|uninstall|remove)"
    r"|(?:ruff|eslint|prettier) .*--(?:fix|write))(?: |$)"
)
_WRITES_WHOLE = re.compile(r"cat (?:<<\S+ )?> ?([\w./-]+)(?: <<-? ?\S+)?\n")


def has_changed_something(
    request: Request, turn: Turn, attempt: Reply, guarded: Sequence[str] = ()
) -> bool:
    """The command that ends the work may make a change too."""
    tools = {tool.name: tool for tool in request.tools}
    calls = (action.call for step in reversed(turn.steps) for action in step.actions)
    return any(
        _is_change(call, tools.get(call.name), guarded)
        for call in chain(filter(script_of, attempt.calls), calls)
    )


def work_record(
    request: Request, turn: Turn, attempt: Reply, budget: int, guarded: Sequence[str] = ()
) -> str:
    """The task, the net changes, the last checks and the claim. What was read is left out."""
    quoter = Quoter()
    tools = {tool.name: tool for tool in request.tools}
    actions = [action for step in turn.steps for action in step.actions]
    changes = [one for one in actions if _is_change(one.call, tools.get(one.call.name), guarded)]
    earlier = newest(_earlier_entries(quoter, turn), min(_EARLIER, budget // 8))
    checks = clip("\n".join(_check_entries(quoter, actions, changes)), budget // 4)
    task, claim, net = quoter.quoted(turn.task), quoter.quoted(answer_text(attempt)), _net(changes)
    wanted = sum(len(action.call.arguments) + _RESULT + _ENTRY_ROOM for action in net)
    room = budget - _TAG_ROOM - len(earlier) - len(checks)
    task_room, claim_room, change_room = fair_shares(room, [len(task), len(claim), wanted])
    return quoter.fence(
        earlier=earlier,
        task=clip(task, task_room),
        changes=newest(_change_entries(quoter, net, change_room), change_room),
        last_checks=checks or "none",
        claim=clip(claim, claim_room),
    ) + _CUT * (attempt.stop is Stop.LENGTH)


def _is_change(call: ToolCall, tool: Tool | None, guarded: Sequence[str]) -> bool:
    effect = effect_of(call, tool, guarded)
    if effect is Effect.READ:
        return any(_UPKEEP.match(" ".join(command.words)) for command in commands_of(call))
    return effect is Effect.CONSEQUENTIAL or not _PLANNING.fullmatch(call.name)


def _net(changes: list[Action]) -> list[Action]:
    """Without the writing of a file that was later written anew, or deleted."""
    gone: set[str] = set()
    kept = []
    for action in reversed(changes):
        path = _file_written(action)
        if path not in gone:
            kept.append(action)
        if action.result and not failed(action.result):
            removals = (c.words[1:] for c in commands_of(action.call) if c.words[0] == "rm")
            gone.update(filter(None, [path]), *removals)
    return kept[::-1]


def _file_written(action: Action) -> str | None:
    """The file, if writing all of it is the call's only change."""
    arguments = arguments_of(action.call) or {}
    if any(key in arguments for key in _CONTENT_KEYS):
        verbs = name_words(f"{arguments.get('command') or action.call.name}")
        if _WRITING.isdisjoint(verbs) or arguments.get("append") or "append" in arguments.values():
            return None
        return next((str(arguments[key]) for key in _PATH_KEYS if key in arguments), None)
    written = _WRITES_WHOLE.match(script_of(action.call).lstrip())
    programs = [command.words[0] for command in commands_of(action.call)] if written else []
    is_alone = all(program.startswith(("python", "node")) for program in programs[1:])
    return written[1] if written and is_alone else None


def _change_entries(quoter: Quoter, changes: list[Action], room: int) -> Iterator[str]:
    calls = [_call_text(action) for action in changes]
    results = [_result_entry(quoter, action, _RESULT) for action in changes]
    spare = room - sum(map(len, results)) - _ENTRY_ROOM * (len(changes) + 1)
    limits = fair_shares(max(spare, 0), list(map(len, calls)))
    for call, limit, result in reversed([*zip(calls, limits, results, strict=True)]):
        yield f"{quoter.entry('call', call, max(limit, _SHORTEST_CHANGE))}\n{result}"


def _check_entries(quoter: Quoter, actions: list[Action], changes: list[Action]) -> Iterator[str]:
    """The last tests or builds, and whatever came last, which may be a diff."""
    checks = [action for action in actions if runs_check(action.call)][-_LAST_CHECKS:]
    last = [action for action in actions[-1:] if action not in (*checks, *changes)]
    for action in [*checks, *last]:
        yield quoter.entry("call", _call_text(action), _RESULT)
        yield _result_entry(quoter, action, _CHECK_OUTPUT)
    if checks:
        since = actions[max(i for i, one in enumerate(actions) if one is checks[-1]) + 1 :]
        yield f"Changes made since the last check: {sum(one in changes for one in since)}."


def _earlier_entries(quoter: Quoter, turn: Turn) -> Iterator[str]:
    """The task may be no more than "yes, go ahead"."""
    for message in reversed(turn.messages[: max(turn.start, 0)]):
        if (
            turn.previous
            and turn.previous.start >= 0
            and not message.is_instruction
            and message.text
        ):
            yield quoter.entry(message.role, message.text, _EARLIER // 3)


def _call_text(action: Action) -> str:
    return f"{action.call.name} {readable_arguments(action.call)}"


def _result_entry(quoter: Quoter, action: Action, limit: int) -> str:
    if action.result is None:
        return "<no_result/>"
    return quoter.entry(
        "failed_result" if failed(action.result) else "result", action.result.text, limit
    )
