"""The asserts and doctests that a task holds, fenced or not."""

import ast
import re
from collections.abc import Iterator
from typing import TypeGuard

from msgspec import Struct

from vouchgate.conversation.memo import memoized
from vouchgate.policy.doctests import PROMPT, Example, example_at, examples_in, states_a_result
from vouchgate.policy.python_text import (
    Piece,
    line_end,
    logical_end,
    names_in,
    parse,
    statement_at,
    unix_lines,
)

LONGEST_TEXT = 64_000

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef
_ASSERT_IN_PROSE = re.compile(
    r"(?<![\w.])assert(?:(?:[ \xa0]++(?:not ++)?\(*+| *+\(++)[\w.]++[(\[]"
    r"|(?=[ \xa0(][^\n`]{0,300}?[=!<>]=))"
)
_PROMPT_IN_PROSE = re.compile(r">>> *+[\w.]++\(")
_CLAUSE_END = re.compile(r"[.,;:!?*]++(?=\s|$)|\s(?=(?:and +)?assert\b)")
_TEST_NAME = re.compile(r"test|Test|.*Test(?:s|Case)?$|check$")
_MOST_CLAUSES = 40


class Step(Struct, frozen=True):
    """A statement; or with `want`, a doctest example; or with `test`, a definition to call."""

    source: str
    want: str | None = None
    test: str | None = None
    takes_candidate: bool = False


class TaskChecks(Struct, frozen=True):
    given: tuple[str, ...]  # the task's imports and helpers, which run before the attempt
    steps: tuple[Step, ...]  # these run after it
    stubs: dict[str, str]  # the functions that the task leaves to be written, with their source


@memoized(2**18)  # one request asks up to three times
def find_checks(task: str) -> TaskChecks | None:
    """Find the task's checks.

    None if there is none, or if one cannot be read: passing the rest would not be enough.
    """
    if len(task) > LONGEST_TEXT or not ("assert" in task or ">>>" in task):
        return None
    found = list(_scan(unix_lines(task)))
    statements = [(item.text, item.node) for item in found if isinstance(item, Piece) and item.node]
    if None in found or not any(map(_is_check, filter(None, found))):
        return None
    stubs = {node.name: text for text, node in statements if _is_stub(node)}
    steps, names = _steps(list(filter(None, found)))
    if stubs and not names & stubs.keys() and not any(step.takes_candidate for step in steps):
        return None  # only helpers are checked
    given = [text for text, node in statements if _is_given(node) and not _is_stub(node)]
    return TaskChecks(tuple(given), tuple(steps), stubs)


def _scan(text: str) -> Iterator[Piece | Example | None]:
    """Statements and examples in their order, with None for a check that cannot be read."""
    start = 0
    while start < len(text):
        found: list[Piece | Example | None] = []
        if PROMPT.match(text, start):
            example, end = example_at(text, start)
            found += [example] if example else []
        else:
            statements, end = statement_at(text, start)
            for piece in statements:
                found.append(piece)
                if isinstance(piece.node, _Definition):
                    found += examples_in(piece.text, piece.node)
            if not statements or text.startswith("`", end):
                asserts, end = _asserts_in_prose(text, end if statements else start)
                found += asserts
                if prompt := _PROMPT_IN_PROSE.search(text, end, line_end(text, end)):
                    example, end = example_at(text, prompt.start())
                    found += [example] if example else []
        yield from (None if _is_unreadable(item) else item for item in found)
        start = line_end(text, end) + 1


def _asserts_in_prose(text: str, start: int) -> tuple[list[Piece | None], int]:
    found: list[Piece | None] = []
    if text[start : line_end(text, start)].lstrip().startswith("# assert"):
        return found, start
    while keyword := _ASSERT_IN_PROSE.search(text, start, line_end(text, start)):
        source = text[keyword.start() : logical_end(text, keyword.start())]
        cuts = [clause.start() for clause in _CLAUSE_END.finditer(source)][-_MOST_CLAUSES:]
        for cut in [len(source), *reversed(cuts)]:
            if (nodes := parse(source[:cut])) and len(nodes) == 1:
                found.append(Piece(source[:cut], nodes[0]))
                start = keyword.start() + cut
                break
        else:
            return [None], start
    return found, start


def _is_unreadable(item: Piece | Example | None) -> bool:
    if isinstance(item, Example):
        return item.nodes is None or any(map(_cannot_fail, item.nodes))
    if item is None or (node := item.node) is None:
        return False
    # A test with fixtures or parameters needs pytest.
    return _cannot_fail(node) or (_is_test(node) and _parameters(node) > (node.name == "check"))


def _cannot_fail(node: ast.stmt) -> bool:
    """Whether an assert is always true, as `assert(a == b, "message")` is of its tuple."""
    return any(
        isinstance(child, ast.Assert) and isinstance(child.test, ast.Tuple)
        for child in ast.walk(node)
    )


def _parameters(node: _Definition) -> int:
    if isinstance(node, ast.ClassDef):
        return 0
    return len(node.args.posonlyargs + node.args.args) - len(node.args.defaults)


def _asserts(node: ast.AST) -> bool:
    return any(
        isinstance(child, ast.Assert)
        or (isinstance(child, ast.Attribute) and child.attr.startswith(("assert", "raises")))
        for child in ast.walk(node)
    )


def _is_test(node: ast.stmt | None) -> TypeGuard[_Definition]:
    if not (isinstance(node, _Definition) and _TEST_NAME.match(node.name)):
        return False
    # One that takes nothing is a test even where it leaves the asserting to a helper.
    is_plain = node.name.startswith("test_") and not _parameters(node) and not _is_stub(node)
    return is_plain or _asserts(node)


def _is_check(item: Piece | Example) -> bool:
    if isinstance(item, Example):
        return states_a_result(item)
    # An assert in any other function guards that function's input.
    node = item.node
    return _is_test(node) if isinstance(node, _Definition | None) else _asserts(node)


def _is_stub(node: ast.stmt) -> TypeGuard[_Function]:
    return isinstance(node, _Function) and all(
        isinstance(line, ast.Pass | ast.Import | ast.ImportFrom)
        or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        or (isinstance(line, ast.Raise) and "NotImplementedError" in names_in(line))
        for line in node.body
    )


def _is_given(node: ast.stmt) -> bool:
    return isinstance(node, _Definition | ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign)


def _steps(found: list[Piece | Example]) -> tuple[list[Step], set[str]]:
    """The checks, with the statements that prepare their variables or call what asserts."""
    nodes = [item.node for item in found if isinstance(item, Piece) and item.node]
    asserting = {node.name for node in nodes if isinstance(node, _Function) and _asserts(node)}
    tests = asserting | {node.name for node in nodes if _is_test(node)}
    plain = [node for node in nodes if not isinstance(node, _Definition)]
    called = tests & {name for node in plain for name in names_in(node)}
    variables = {
        child.id
        for node in plain
        for child in ast.walk(node)
        if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store)
    }
    steps: list[Step] = []
    names = {name for node in nodes if _is_test(node) for name in names_in(node)}
    for item in reversed(found):
        if isinstance(item, Example):
            steps.append(Step(item.source, item.want))
            names.update(*map(names_in, item.nodes or ()))
        elif item.node and not isinstance(item.node, _Definition):
            used = names_in(item.node)
            if _is_check(item) or used & called or used & variables & names:
                steps.append(Step(item.text))
                names |= used
    # The task's tests are defined again, in case the attempt has some of the same name.
    defined, calls = [], []
    for item in found:
        if isinstance(item, Piece) and _is_test(node := item.node):
            defined.append(Step(item.text))
            if node.name != "check" or node.name not in called:
                calls.append(Step(item.text, None, node.name, _parameters(node) == 1))
    return [*defined, *reversed(steps), *calls], names
