"""Does an agent's turn end on a passing test, build or lint command?"""

import re
from collections.abc import Sequence

import msgspec

from vouchgate.conversation.calls import changes_files, simple_commands
from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import ToolCall
from vouchgate.conversation.turns import Action, Step
from vouchgate.policy.evidence import LastCheck

_LAUNCHER = re.compile(
    r"""(?>(?:[({\s"']|\w+=\S*+\s|(?:ba|z)?sh -l?c |timeout (?>(?:-\S+ )*)\S+ |xvfb-run (?:-a )?"""
    r"|(?:sudo|env|time|nice|npx|bunx|uvx|do|then|if) "
    r"|(?:uv|poetry|pdm|pipenv|hatch|bundle|pnpm|coverage) (?:run|exec) (?>(?:--\S+ )*))*)"
)
_INTERPRETER = re.compile(
    r"(?:\S*/)?(?:python[\d.]*|node|ruby|bash|sh) (?>(?:-[WX] ?\S+ |-[A-Za-bd-z]+ )*)|-m "
)
_CHECK = re.compile(
    r"(?:\S*/)?(?:py\.?test|unittest|doctest|tox|nox|nosetests|jest|vitest|mocha|rspec|phpunit"
    r"|ctest|mypy|pyright|flake8|pylint|eslint|tsc|rubocop|shellcheck|golangci-lint|py_compile"
    r"|compileall|sphinx-build|make|ninja|mvnw?|gradlew?|gcc|g\+\+|clang|javac|rustc"
    r"|ruff(?! format(?!.* --check))|(?:black|prettier|isort)(?=.* --check)|pre-commit run"
    r"|cmake --build|(?:cargo|go|dotnet|swift|mix|deno|bazel|zig|rake|playwright)"
    r" (?:test|nextest|build|check|clippy|vet|lint|compile)"
    r"|(?:npm|pnpm|yarn|bun) (?:run )?(?:t|test|build|lint|check|typecheck)(?:[:-]\S+)?"
    r"|(?:manage\.py|setup\.py|django-admin|django) (?:test|check|build\w*)"
    r"|(?<=/)(?:test|doctest)|(?:run_?tests?|test\w*|\w+[_.]test|repro\w*)\.(?:py|sh|js|rb)"
    r""")(?:["')]|\s|$)(?!clean\b|install\b)"""
)
_ONLY_ASKS = re.compile(r" --(?:version|help|co|collect-only|list|listTests|dry-run)(?!\S)")
_FORMATTER = re.compile(
    r"(?:\S*/)?(?:(?:ruff format|black|isort|(?:cargo|go) fmt)(?!\S)(?!.*--(?:check|diff))"
    r"|prettier .*--write|gofmt -w|clang-format -i|(?:npm|pnpm|yarn) (?:run )?format$)"
)
_QUOTED = re.compile(r"""(?<!\S)#.*|\\.|(sh -l?c )?(?:'[^']*+'|"(?>(?:[^"\\]|\\[\s\S])*)")""")
_CHECKING_TOOL = re.compile(r"(?:^|_)(?:run_?(?:tests?|build|lint\w*)|tests?|pytest|build|lint)$")
_RED_SUMMARY = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?|errors?)\b"
    r"|(?:^|\\n)(?:FAILED|FAILURES!|FAIL\b|Traceback \(most|\S fail [1-9])"
    r"|test result: FAILED|\berror(?: TS\d+|\[E\d+\]):|make(?:\[\d+\])?: \*\*\*|BUILD FAIL",
    re.MULTILINE,
)


def last_check(steps: Sequence[Step], pending: Sequence[ToolCall] = ()) -> LastCheck | None:
    """How the turn's last test, build or lint command ended, or None if it ran none.

    `pending` are the answer's own calls.
    """
    changed = any(map(_edits, pending))
    for step in reversed(steps):
        outcomes: list[bool] = []
        for action in reversed(step.actions):
            later = _commands_after_check(action.call)
            if later is not None:
                changed = changed or (not outcomes and _change_files(later))
                outcomes.append(_is_red(action, masked=bool(later)))
            elif not outcomes:
                changed = changed or _edits(action.call)
        if any(outcomes):  # calls of one step run side by side, so each of them is the last
            return LastCheck.FAILED
        if outcomes:
            return LastCheck.OUTDATED if changed else LastCheck.PASSED
    return None


def runs_check(call: ToolCall) -> bool:
    return _commands_after_check(call) is not None


def _commands_after_check(call: ToolCall) -> list[str] | None:
    """The commands that follow the check in a call. None if the call runs no check."""
    commands = _commands(call)
    for index in reversed(range(len(commands))):
        if _is_check(commands[index]):
            return commands[index + 1 :]
    return [] if _CHECKING_TOOL.search(call.name.lower()) else None


def _commands(call: ToolCall) -> list[str]:
    """Split a call into its commands.

    Text in quotes, as in `grep "jest|pytest"`, starts no command unless a shell is given it.
    """
    script = "\n".join(simple_commands(call))
    joined = _QUOTED.sub(lambda text: text[0] if text[1] else text[0].replace("\n", " "), script)
    return joined.split("\n")


def _from_program(command: str) -> str:
    for prefix in (_LAUNCHER, _INTERPRETER):
        if found := prefix.match(command):
            command = command[found.end() :]
    return command


def _is_check(command: str) -> bool:
    return bool(_CHECK.match(_from_program(command))) and not _ONLY_ASKS.search(command)


def _edits(call: ToolCall) -> bool:
    return changes_files(call) or any(map(_FORMATTER.match, map(_from_program, _commands(call))))


def _change_files(commands: list[str]) -> bool:
    script = "\n".join(command for command in commands if not command.startswith("tee "))
    return _edits(ToolCall("", "", msgspec.json.encode({"command": script}).decode()))


def _is_red(action: Action, *, masked: bool) -> bool:
    """Whether a check failed.

    `masked` means that the exit status is not the check's, as after `pytest | tail` or `pytest;
    ls`, so the output is read too.
    """
    result = action.result
    return result is None or failed(result) or (masked and bool(_RED_SUMMARY.search(result.text)))
