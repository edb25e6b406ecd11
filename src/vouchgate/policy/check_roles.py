"""Tell the code that a task checks from the code that does the checking."""

import ast
import builtins
import re
import sys
from collections.abc import Sequence
from typing import TypeGuard

from msgspec import Struct

from vouchgate.policy.check_forms import (
    Definition,
    Function,
    bare_call,
    called_in,
    callee,
    conditions,
    has_condition,
    is_assertion,
)
from vouchgate.policy.python_text import names_in

_STANDARD = sys.stdlib_module_names
_TEST_NAME = re.compile(r"test|Test|.*Test(?:s|Case)?$|check$")


class Roles(Struct, frozen=True):
    tested: set[str]  # what the checks call, apart from the harness
    missing: set[str]  # those of them that the task does not define
    harness: set[str]  # the tests, and what runs or asserts for them
    helpers: set[str]  # the task's other functions that are not the attempt's to change


def roles_in(statements: Sequence[ast.stmt], examples: Sequence[ast.stmt]) -> Roles:
    everything = [*statements, *examples]
    written = [node for node in statements if isinstance(node, Definition) and not is_stub(node)]
    defined = {node.name for node in written}
    stubs = {node.name for node in statements if is_stub(node)}
    missing = called_in(*everything) - _bound_in(everything) - set(dir(builtins)) | stubs
    if any(map(takes_candidate, statements)):
        missing.add("candidate")
    asserted = called_in(*conditions(*everything), *examples, *_results(everything))
    tested = missing | (asserted & defined)
    as_statements = {callee(bare_call(child)) for node in everything for child in ast.walk(node)}
    harness = {node.name for node in written if is_test(node)}
    waiting, uses = written, {node: names_in(node) for node in written}
    while more := {
        node.name
        for node in waiting
        if node.name not in harness and _is_harness(node, tested, harness, as_statements)
    }:
        harness |= more
        waiting = [node for node in written if uses[node] & more]
    checking = [node for node in everything if not isinstance(node, Definition)]
    checking += [node for node in written if node.name in harness]
    functions = {node.name for node in written if isinstance(node, Function)} - harness
    if not any(missing & names_in(node) for node in checking):  # the task's own code is to change
        judges = _judges(checking, functions)
        functions = judges if (tested - harness) - judges else set()
    return Roles(tested - harness, missing, harness, functions)


def parameters(node: Definition) -> int:
    if isinstance(node, ast.ClassDef):
        return 0
    return len(node.args.posonlyargs + node.args.args) - len(node.args.defaults)


def takes_candidate(node: ast.stmt) -> bool:
    return is_test(node) and node.name == "check" and parameters(node) == 1 and _calls_input(node)


def is_test(node: ast.AST | None) -> TypeGuard[Definition]:
    if isinstance(node, ast.ClassDef):
        methods = [each.name for each in node.body if isinstance(each, Function)]
        has_base = any(ast.unparse(base).endswith("TestCase") for base in node.bases)
        return has_base or any(name.startswith("test_") for name in methods) or _is_named(node)
    if not isinstance(node, Function):
        return False
    # One that takes nothing is a test even where it leaves the asserting to a helper.
    if node.name.startswith("test_") and not parameters(node) and not is_stub(node):
        return True
    return _is_named(node) and (node.name != "check" or not parameters(node) or _calls_input(node))


def is_stub(node: ast.AST) -> TypeGuard[Function]:
    return isinstance(node, Function) and all(
        isinstance(line, ast.Pass | ast.Import | ast.ImportFrom)
        or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        or (isinstance(line, ast.Raise) and "NotImplementedError" in names_in(line))
        for line in node.body
    )


def returns_a_value(node: ast.AST) -> bool:
    return any(
        isinstance(child, ast.Return | ast.Yield) and child.value for child in ast.walk(node)
    )


def _is_named(node: Definition) -> bool:
    return bool(_TEST_NAME.match(node.name)) and any(map(is_assertion, ast.walk(node)))


def _inputs(node: ast.AST) -> set[str]:
    return {child.arg for child in ast.walk(node) if isinstance(child, ast.arg)}


def _calls_input(node: Definition) -> bool:
    return bool(_inputs(node) & (called_in(node) | {"candidate"}))


def _bound_in(nodes: Sequence[ast.stmt]) -> set[str]:
    names = set()
    for child in (child for node in nodes for child in ast.walk(node)):
        match child:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(child.name)
            case ast.Import(names=aliases):
                names |= {alias.asname or alias.name for alias in aliases}
            case ast.ImportFrom(module=module) if (module or "").split(".")[0] in _STANDARD:
                names |= {alias.asname or alias.name for alias in child.names}
    return names


def _results(nodes: Sequence[ast.stmt]) -> list[ast.AST]:
    """What is handed to a check, by way of a variable or as an argument."""
    checked = {name for each in conditions(*nodes) for name in names_in(each)}
    found: list[ast.AST] = []
    for node in nodes:
        if not isinstance(node, Definition) or is_test(node) or not returns_a_value(node):
            for child in ast.walk(node):
                if isinstance(child, ast.Assign) and checked & names_in(child.targets[0]):
                    found.append(child.value)
                elif call := bare_call(child):
                    found += call.args
    return found


def _is_harness(
    node: Definition, tested: set[str], harness: set[str], as_statements: set[str]
) -> bool:
    others = tested - {node.name}
    if node.name not in tested and called_in(*conditions(node)) & others:
        return True
    if isinstance(node, ast.ClassDef):
        return any(names_in(base) & harness for base in node.bases)
    if not parameters(node) and any(map(is_assertion, ast.walk(node))):
        return True
    if _changes_input(node):
        return False
    # A condition in a function that works out a value guards that function's input.
    is_procedure = not returns_a_value(node) or node.name in as_statements or not parameters(node)
    checks = has_condition(node) or called_in(node) & (others | harness)
    return is_procedure and bool(checks) and (node.name not in tested or not returns_a_value(node))


def _changes_input(node: Function) -> bool:
    inputs = _inputs(node)
    for child in ast.walk(node):
        call = bare_call(child)
        is_stored = isinstance(getattr(child, "ctx", None), ast.Store)
        target = call.func if call and not is_assertion(call) else child if is_stored else None
        if isinstance(target, ast.Attribute | ast.Subscript) and names_in(target.value) & inputs:
            return True
    return False


def _judges(checking: Sequence[ast.stmt], functions: set[str]) -> set[str]:
    """The functions that look at another's result, or say what it should be."""
    judges = set()
    for child in (child for node in checking for child in ast.walk(node)):
        match child:
            case ast.Assert(test=ast.Call(args=[_, _, *_]) as call):
                judges.add(callee(call))
            case ast.Compare(comparators=expected):
                judges |= called_in(*expected)
            case ast.Call(args=arguments) if called_in(*arguments) & functions:
                judges.add(callee(child))
    return judges & functions
