"""What a turn has changed, and the short record of it that a reviewer reads."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from vouchgate.conversation import tool_roles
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
from vouchgate.policy.tool_names import named_effect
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
# Commands that are known to change nothing. Any other may, unless it is a check.
_LOOKING = re.compile(
    r"(?:ls|dir|cat|head|tail|less|nl|wc|[ef]?grep|rg|ag|fd|tree|stat|file|diff|cmp|cut|tr|uniq|jq"
    r"|cd|pushd|popd|pwd|echo|printf|which|type|command|whoami|uname|date|printenv|ps|df|du|sleep"
    r"|basename|dirname|realpath|readlink|export|set|test|\[\[?|true|false|exit|for|done|fi|\}"
    r"|submit|(?:ba|z)?sh -l?c|(?:Get|Select|Test)-\w+|\S+ --(?:version|help)"
    r"|git (?:--no-pager |-C \S+ )?(?:status|diff|log|show|blame|grep|ls-files|rev-parse"
    r"|(?:branch|remote)(?= -[avr]+$| --show-current$|$))"
    r"|(?:pip3?|npm|docker|kubectl|gh \w+) (?:list|ls|show|view|ps|logs|get|describe)"
    r"|(?:sed|awk)(?!.* (?:-[a-zA-Z]{0,3}i|--in-place))|sort(?!.* -o)|curl(?!.* -[a-zA-Z]{0,5}[oO])"
    r"|find(?!.* -(?:exec|execdir|ok) (?!grep |cat |wc |ls )))(?: |$)"
)
# Words in the name of a tool that runs code or another agent, or whose verb the guard lacks.
_OPAQUE = frozenset(
    "python ipython code run exec execute eval task agent commit format rewrite click".split()  # noqa: SIM905
)
_WRITES = re.compile(r"\.write\w*+\(|writeFile|\.dump\(|\bshutil\.|\bsed -i")
_WRITES_WHOLE = re.compile(r"cat (?:<<\S+ )?> ?([\w./-]+)(?: <<-? ?\S+)?\n")


def has_changed_something(
    request: Request, turn: Turn, attempt: Reply, guarded: Sequence[str] = ()
) -> bool:
    """In doubt, it has. The command that ends the work may make a change too."""
    tools = {tool.name: tool for tool in request.tools}
    calls = (action.call for step in reversed(turn.steps) for action in step.actions)
    return any(
        _is_change(call, tools.get(call.name), guarded) or _may_change(call)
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
    unclear = _unclear(actions[:-1], changes)  # the last one stands with the checks
    other_room = budget // (8 if changes else 2)  # most scripts only try something out
    others = newest(_change_entries(quoter, unclear, other_room), other_room)
    room = budget - _TAG_ROOM - len(earlier) - len(checks) - len(others)
    task_room, claim_room, change_room = fair_shares(room, [len(task), len(claim), wanted])
    return quoter.fence(
        earlier=earlier,
        task=clip(task, task_room),
        changes=newest(_change_entries(quoter, net, change_room), change_room),
        possible_changes=others,
        last_checks=checks or "none",
        claim=clip(claim, claim_room),
    ) + _CUT * (attempt.stop is Stop.LENGTH)


def _is_change(call: ToolCall, tool: Tool | None, guarded: Sequence[str]) -> bool:
    effect = effect_of(call, tool, guarded)
    if effect is Effect.READ:
        return any(_UPKEEP.match(" ".join(command.words)) for command in commands_of(call))
    return effect is Effect.CONSEQUENTIAL or not _PLANNING.fullmatch(call.name)


def _may_change(call: ToolCall) -> bool:
    """Whether it runs something that cannot be seen into, such as a script."""
    if not (commands := commands_of(call)):
        is_opaque = not _OPAQUE.isdisjoint(name_words(call.name))
        return is_opaque and named_effect(call.name) is None and not runs_check(call)
    if not tool_roles.runs_shell(call.name) and named_effect(call.name) is not None:
        return False  # its `command` or `action` is a word like "view"
    return not all(
        _LOOKING.match(line) or runs_check(ToolCall("", "", json.dumps({"command": line})))
        for line in (" ".join(command.words) for command in commands)
    )


def _unclear(actions: list[Action], changes: list[Action]) -> list[Action]:
    known = set(map(id, changes))
    return [one for one in actions if id(one) not in known and _may_change(one.call)]


def _net(changes: list[Action]) -> list[Action]:
    """Without the writing of a file that was later written anew, or deleted."""
    gone: set[str] = set()
    kept = []
    for action in reversed(changes):
        path = _file_written(action)
        # A script that edits other files is the only trace of those edits.
        if path not in gone or _WRITES.search(action.call.arguments):
            kept.append(action)
        if action.result and not failed(action.result):
            gone.update(filter(None, [path]))
            for program, *words in (c.words for c in reversed(commands_of(action.call))):
                if program == "rm":
                    gone.update(words)
                elif program in ("mv", "cp") or (program, *words[:1]) == ("git", "mv"):
                    gone.difference_update(words)  # its text lives on under another name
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
