"""A task's checks as steps to run: all of them, or none."""

import ast
import re

from msgspec import Struct

from vouchgate.conversation.memo import memoized
from vouchgate.policy.check_forms import (
    Definition,
    Function,
    NotUnderstoodError,
    bare_call,
    called_in,
    callee,
    compares,
    conditions,
    has_condition,
    is_assertion,
    is_miswritten,
    require,
)
from vouchgate.policy.check_probes import Prober
from vouchgate.policy.check_roles import (
    Roles,
    is_stub,
    is_test,
    parameters,
    roles_in,
    takes_candidate,
)
from vouchgate.policy.doctests import Example, states_a_result
from vouchgate.policy.python_text import Piece, names_in, unix_lines
from vouchgate.policy.result_flow import has_stray_check, require_results_are_checked
from vouchgate.policy.stated_results import states_other_results
from vouchgate.policy.task_text import scan

LONGEST_TEXT = 64_000

_MAY_CHECK = re.compile(r"assert|>>>|raise|exit\(")
_SURELY_CHECKS = re.compile(r"^[ \t]*+(?:assert\b|self\.assert|>>> )", re.MULTILINE)
_TABLE_OF_CASES = re.compile(r"(?:^|_)(?:case|test|example|expected)s?(?:_|$)", re.IGNORECASE)
_Import = ast.Import | ast.ImportFrom
_Statement = tuple[str, ast.stmt]


class Step(Struct, frozen=True):
    """A statement; or with `want`, a doctest example; or with `test`, a definition to call."""

    source: str
    probed: str  # as it is run
    want: str | None = None
    test: str | None = None
    takes_candidate: bool = False


class TaskChecks(Struct, frozen=True):
    given: tuple[str, ...]  # the task's imports and helpers, which run before the attempt
    steps: tuple[Step, ...]  # these run after it
    stubs: dict[str, str]  # the functions that the task leaves to be written, with their source
    helpers: tuple[str, ...]  # the checks must also pass on these, if the attempt has its own
    places: int  # how many places the steps have to reach


class Reading(Struct, frozen=True):
    has_checks: bool = False
    checks: TaskChecks | None = None  # None unless every one of them is understood
    stubs: dict[str, str] = {}


def find_checks(task: str) -> TaskChecks | None:
    """Find the task's checks.

    None if there is none, or if one is not understood: passing the rest would not be enough.
    """
    return read_task(task).checks


def read_task(task: str) -> Reading:
    if len(task) > LONGEST_TEXT:
        return Reading(_SURELY_CHECKS.search(task) is not None)
    try:
        return _read(task) if _MAY_CHECK.search(task) else Reading()
    except RecursionError:
        return Reading(has_checks=True)


@memoized(2**18)  # one request asks up to three times
def _read(task: str) -> Reading:
    text = unix_lines(task)
    scanned = list(scan(text))
    found = list(filter(None, scanned))
    nodes = [node for _, node in _statements(found)]
    examples = [item for item in found if isinstance(item, Example)]
    roles = roles_in(nodes, [node for item in examples for node in item.nodes or ()])
    stubs = {node.name: source for source, node in _statements(found) if is_stub(node)}
    if None in scanned or any(item.nodes is None for item in examples):
        return Reading(True, None, stubs)
    if not (any(map(states_a_result, examples)) or _checks_a_result(nodes, roles)):
        return Reading()
    try:
        return Reading(True, _understood(text, found, roles, stubs), stubs)
    except NotUnderstoodError:
        return Reading(True, None, stubs)


def _statements(found: list[Piece | Example]) -> list[_Statement]:
    return [(item.text, item.node) for item in found if isinstance(item, Piece) and item.node]


def _checks_a_result(nodes: list[ast.stmt], roles: Roles) -> bool:
    """Asserts in the code under test, and most conditions that raise, only guard an input."""
    used = {name for node in nodes for name in names_in(node)}
    raising = any(isinstance(node, Function) and has_condition(node) for node in nodes)
    for node in nodes:
        if isinstance(node, Definition) and not is_test(node):
            is_run = node.name in used or not parameters(node)
            if node.name not in roles.harness or not is_run:
                continue
        if is_test(node) or any(map(is_assertion, ast.walk(node))):
            return True
        compared = [each for each in conditions(node) if isinstance(each, ast.Compare)]
        is_equality = any(isinstance(each.ops[0], ast.Eq | ast.NotEq) for each in compared)
        handed = [call for each in ast.walk(node) if (call := bare_call(each))]
        helped = [call for call in handed if callee(call) in roles.harness]
        if called_in(*([node] if is_equality else helped if raising else [])) & roles.tested:
            return True
    return False


def _understood(
    text: str, found: list[Piece | Example], roles: Roles, stubs: dict[str, str]
) -> TaskChecks:
    statements = _statements(found)
    harness = [
        (source, node)
        for source, node in statements
        if isinstance(node, Definition) and node.name in roles.harness and not is_stub(node)
    ]
    script, names = _script(found, [node for _, node in harness], roles)
    checking = [node for _, node in harness + _statements(script)]
    examples = [item for item in script if isinstance(item, Example)]
    shown = [_as_assert(node) for item in examples for node in item.nodes or ()]
    require_results_are_checked(checking + shown, roles)
    require(not has_stray_check([node for _, node in statements], roles))
    read = [source for source, _ in statements]
    read += [part for item in examples for part in (item.source, item.want.partition("\n")[0])]
    require(not states_other_results(text, read, roles.tested | _methods_checked(checking)))
    prober = Prober(roles)
    defined = [(Step(source, prober.probed([node])), node) for source, node in harness]
    calls = [call for step, node in defined if (call := _call(step, node, names))]
    if stubs and not names & stubs.keys() and not any(step.takes_candidate for step in calls):
        raise NotUnderstoodError  # only helpers are checked
    steps = [*(step for step, _ in defined), *(_step(item, prober) for item in script), *calls]
    given = [source for source, node in statements if _is_given(node) and not is_stub(node)]
    helpers = [
        source
        for source, node in statements
        if isinstance(node, _Import)
        or (isinstance(node, Function) and node.name in roles.helpers and not is_stub(node))
    ]
    return TaskChecks(tuple(given), tuple(steps), stubs, tuple(helpers), prober.places)


def _as_assert(node: ast.stmt) -> ast.stmt:
    """An example's value is checked against its output."""
    return ast.Assert(node.value) if isinstance(node, ast.Expr) else node


def _methods_checked(nodes: list[ast.stmt]) -> set[str]:
    return {
        child.func.attr
        for condition in conditions(*nodes)
        for child in ast.walk(condition)
        if isinstance(child, ast.Call) and isinstance(child.func, ast.Attribute)
    }


def _is_given(node: ast.stmt) -> bool:
    return isinstance(node, Definition | _Import | ast.Assign | ast.AnnAssign)


def _script(
    found: list[Piece | Example], harness: list[ast.stmt], roles: Roles
) -> tuple[list[Piece | Example], set[str]]:
    """What checks, or prepares a check, outside any definition; and all names that checks use."""
    plain = [node for _, node in _statements(found) if not isinstance(node, Definition)]
    variables = {name for node in plain for name in _assigned(node)}
    names = {name for node in harness for name in names_in(node)}
    script: list[Piece | Example] = []
    watched = roles.tested | roles.harness
    for statement in plain:
        if names_in(statement) & watched:
            watched |= _assigned(statement)
    for item in reversed(found):
        if isinstance(item, Example):
            script.append(item)
            names.update(*map(names_in, item.nodes or ()))
        elif (node := item.node) and not isinstance(node, Definition):
            if isinstance(node, ast.Return | ast.Raise) or _is_signature(node, variables, roles):
                continue  # prose that happens to be Python
            used = names_in(node)
            is_needed = used & watched or used & variables & names
            may_check = has_condition(node) or (compares(node) and called_in(node))
            if is_needed or may_check or is_miswritten(node) or used & {"exec", "eval"}:
                script.append(item)
                names |= used
            elif _is_table_of_cases(node):
                raise NotUnderstoodError
    return script[::-1], names


def _assigned(node: ast.stmt) -> set[str]:
    names = (child for child in ast.walk(node) if isinstance(child, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _is_table_of_cases(node: ast.stmt) -> bool:
    match node:
        case ast.Assign(value=ast.List(elts=[ast.Tuple(), *_])):
            return True
    return any(map(_TABLE_OF_CASES.search, _assigned(node)))


def _is_signature(node: ast.stmt, variables: set[str], roles: Roles) -> bool:
    call = bare_call(node)
    if call is None or not call.args or callee(call) not in roles.tested:
        return False
    return all(isinstance(each, ast.Name) and each.id not in variables for each in call.args)


def _step(item: Piece | Example, prober: Prober) -> Step:
    if isinstance(item, Piece):
        return Step(item.text, prober.probed([item.node] if item.node else []))
    *first, last = item.nodes or []
    if isinstance(last, ast.Expr):  # the runner compares its value
        return Step(item.source, f"{prober.probed(first)}\n{ast.unparse(last)}", item.want)
    return Step(item.source, f"{prober.probed([*first, last])}\npass", item.want)


def _call(step: Step, node: Definition, names: set[str]) -> Step | None:
    """The step that runs a test, or any other part of the harness that the task never calls."""
    if takes_candidate(node):
        is_due = node.name not in names
    elif parameters(node):
        if node.name not in names:
            raise NotUnderstoodError  # such as a test with pytest's fixtures
        is_due = False
    else:
        is_due = node.name not in names or (is_test(node) and isinstance(node, ast.ClassDef))
        is_due |= node.name.startswith("test")
    return (
        Step(step.source, step.probed, None, node.name, takes_candidate(node)) if is_due else None
    )
