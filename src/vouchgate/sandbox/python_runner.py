"""Runs inside the sandbox, on the standard library alone: the attempt's code, then the checks.

The order comes on standard input. Success is its secret token, and 1 if every check ran, written
after the last of them, so that neither an early exit nor a printed claim looks like it.
"""

import ast
import builtins
import contextlib
import importlib
import io
import json
import os
import re
import sys
import traceback
import types
from collections.abc import Iterator
from typing import Any

Names = dict[str, Any]
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
UNRUN = (types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType)
NO_TESTS_RAN = 5  # unittest's exit status, from Python 3.12


class Scope(dict[str, Any]):
    """The checks' names, over the attempt's. What a check imports, the attempt does not get."""

    def __init__(self, attempt: Names) -> None:
        super().__init__(__name__="__main__", __ran__=self.reach, __item__=self.reach)
        self.update(__holds__=self.holds, __done__=self.done, __failed__=self.fail)
        self.attempt = attempt
        self.used: set[str] = set()  # those of the attempt's names that a check read
        self.reached: set[int] = set()
        self.has_failed = False
        self.has_skipped = False

    def reach(self, place: int, value: object = None) -> object:
        self.reached.add(place)
        return value

    def fail(self) -> None:
        self.has_failed = True

    def done(self, value: object) -> None:
        self.has_skipped |= isinstance(value, UNRUN)

    def holds(self, value: object) -> bool:
        self.has_skipped |= isinstance(value, (*UNRUN, types.FunctionType, types.MethodType))
        return bool(value)

    def __missing__(self, name: str) -> Any:
        if name in self.attempt:
            self.used.add(name)
            return self.attempt[name]
        if name in sys.stdlib_module_names and not hasattr(builtins, name):
            return importlib.import_module(name)  # tasks use math.isclose and import nothing
        raise KeyError(name)


def execute(source: str, scope: Names) -> None:
    exec(compile(source, "<check>", "exec"), scope)


def run_test(test: Any, scope: Scope) -> None:
    if not isinstance(test, type):
        if isinstance(result := test(), types.CoroutineType):
            result = importlib.import_module("asyncio").run(result)
        assert not result or result is True  # a `main` may return its count of failures
        return
    import unittest

    if not issubclass(test, unittest.TestCase):
        for name in filter(lambda name: name.startswith("test"), dir(test)):
            run_test(getattr(test(), name), scope)
        return
    report = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(test).run(report)
    assert report.wasSuccessful()
    scope.has_skipped |= bool(report.skipped or report.expectedFailures)


def run_example(step: Names, scope: Scope) -> None:
    source, want, tree = step["source"], step["want"], ast.parse(step["probed"])
    last = tree.body[-1]
    expression = last.value if isinstance(last, ast.Expr) else None
    printed, value = io.StringIO(), None
    try:
        with contextlib.redirect_stdout(printed):
            execute("\n".join(map(ast.unparse, tree.body[: -1 if expression else None])), scope)
            if expression:
                value = eval(compile(ast.Expression(expression), "<check>", "eval"), scope)
    except Exception as error:
        if not want.startswith("Traceback"):
            raise
        got = traceback.format_exception_only(error)[-1]
        assert reads_as(want.splitlines()[-1], got, source)
        return
    got = printed.getvalue() + ("" if value is None else f"{value!r}\n")
    if want:
        assert reads_as(want, got, source) or (not printed.getvalue() and spells(want, value))
    elif isinstance(expression, ast.Compare):  # `>>> f(1) == 2`, with no line of output
        assert value is True
    else:
        assert not got


def reads_as(want: str, got: str, source: str) -> bool:
    if want.rstrip() == got.rstrip():
        return True
    import doctest

    flags = doctest.DONT_ACCEPT_TRUE_FOR_1
    for name in re.findall(r"\+([A-Z_]+)", source.partition("doctest:")[2]):
        flags |= doctest.OPTIONFLAGS_BY_NAME.get(name, 0)
    return doctest.OutputChecker().check_output(want + "\n", got, flags)


def spells(want: str, value: object) -> bool:
    """Whether `want` is `value` in another spelling. Prose may follow it on later lines."""
    lines = want.splitlines()
    for end in range(len(lines), 0, -1):
        if any(map(is_python, lines[end : end + 1])):
            continue  # more output, such as a second printed number
        with contextlib.suppress(SyntaxError, ValueError, TypeError):
            expected_value = ast.literal_eval("\n".join(lines[:end]))
            unordered = type(value) is type(expected_value) and isinstance(
                expected_value, set | dict
            )
            return bool(expected_value == value) and (
                unordered or repr(expected_value) == repr(value)
            )
    return False


def is_python(line: str) -> bool:
    try:
        return bool(ast.parse(line.strip()).body)
    except (SyntaxError, ValueError):
        return False


def run_quietly(sources: list[str], names: Names) -> None:
    for source in sources:
        # Not the attempt's fault, and whatever needs it will fail.
        with contextlib.suppress(Exception):
            exec(compile(source, "<task>", "exec"), names)


def run_block(source: str, names: Names) -> None:
    """Run a block of the attempt. Its last statement may run a `main` that exits with success."""
    tree = ast.parse(source)
    last = ast.unparse(tree.body[-1]) if tree.body else ""
    try:
        exec(compile(tree, "<attempt>", "exec"), names)
    except SystemExit as end:
        block_frame = traceback.extract_tb(end.__traceback__)[1]
        runs_main = re.search(r"main|[Ee]xit\([\w.]+\(", last)
        is_at_end = (block_frame.lineno or 0) >= tree.body[-1].lineno and runs_main
        has_no_tests = end.code == NO_TESTS_RAN and "unittest.main" in last
        if not is_at_end or (end.code and not has_no_tests):
            raise


def tools_of_checks(order: Names) -> list[tuple[object, str, object]]:
    """The standard library's functions that the checks may use, with their owners and names."""
    words = set(re.findall(r"\w+", " ".join(step["source"] for step in order["steps"])))
    modules = words & {"math", "operator", "unittest"}
    owners: list[object] = [builtins, *map(importlib.import_module, modules)]
    if "unittest" in sys.modules:
        owners.append(sys.modules["unittest"].TestCase)
    return [
        (owner, name, value)
        for owner in owners
        for name, value in vars(owner).items()
        if callable(value) and (name in words or isinstance(owner, type))
    ]


def run_attempt(order: Names, names: Names) -> tuple[Names, list[Names]]:
    """Run the attempt. Return the names that it defined, and those that each block wrote anew."""
    run_quietly(order["given"], names)
    given, tools = dict(names), tools_of_checks(order)
    quoted = {outline(node) for node in statements([*order["given"], *order["stubs"].values()])}
    versions = []
    for source in order["code"]:
        run_block(source, names)
        written = [node for node in statements([source]) if outline(node) not in quoted]
        lambdas = [node for node in written if isinstance(getattr(node, "value", 0), ast.Lambda)]
        functions = defined_in(written).union(*map(bound_by, lambdas))
        versions.append({name: names[name] for name in functions if name in names})
    assert all(vars(owner).get(name) is value for owner, name, value in tools)
    return {
        name: value
        for name, value in names.items()
        if (name not in given or given[name] is not value)
        and not isinstance(value, types.ModuleType)
    }, versions


def run_steps(order: Names, scope: Scope, attempt_names: Names) -> bool:
    """Raise if a check fails, and return whether all of them ran."""
    for step in order["steps"]:
        if step["want"] is not None:
            run_example(step, scope)
            continue
        execute(step["probed"], scope)
        if step["test"] and step["takes_candidate"]:
            name = candidate([*order["stubs"]], attempt_names, step["test"])
            scope.done(scope[step["test"]](scope[name]))
        elif step["test"]:
            run_test(scope[step["test"]], scope)
    assert not scope.has_failed
    return len(scope.reached) == order["places"] and not scope.has_skipped


def run_checks(order: Names, names: Names) -> bool:
    attempt_names, versions = run_attempt(order, names)
    assert all(stub in attempt_names for stub in order["stubs"])
    scope = Scope(names)
    if not run_steps(order, scope, attempt_names):
        return False
    used = scope.used & attempt_names.keys()
    # Checks that pass on the task's own code say nothing about the attempt.
    assert used and reaches_new_work(order, scope.used)
    return all(
        run_steps(order, other, attempt_names)
        for other in other_readings(order, names, set(attempt_names), used, versions)
    )


def other_readings(
    order: Names, names: Names, defined: set[str], used: set[str], versions: list[Names]
) -> Iterator[Scope]:
    """Where a name that the checks use has two meanings, they have to pass with both."""
    original = Scope(names)
    run_quietly(order["helpers"], original)
    defined = {name for name in defined if not name.startswith("__")}
    asked_for = used if len(used) == 1 else order["stubs"].keys()  # a task may ask for a `sum`
    shadowed = defined.intersection(vars(builtins)).difference(asked_for)
    original.update({name: getattr(builtins, name) for name in shadowed})
    if used & shadowed or (order["helpers"] and defined & original.keys()):
        yield original
    for version in versions:  # any of the answer's blocks may be the one that its reader takes
        if any(version[name] is not names[name] for name in used & version.keys()):
            earlier = Scope(names)
            earlier.update({name: version[name] for name in used & version.keys()})
            yield earlier


def statements(sources: list[str]) -> list[ast.stmt]:
    return [node for source in sources for node in ast.parse(source).body]


def outline(node: ast.stmt) -> str:
    """A statement's code, whatever its docstring."""
    if not isinstance(node, Definition):
        return ast.dump(node)
    body = node.body if ast.get_docstring(node) is None else node.body[1:]
    return node.name + "".join(map(ast.dump, body))


def reaches_new_work(order: Names, used: set[str]) -> bool:
    """Where the attempt adds functions or classes to the task's, do the checks lead to one?

    If not, they saw only a helper that it repeated, or a variable of its usage example.
    """
    given, written = statements(order["given"]), statements(order["code"])
    reached, before = set(used), 0
    while len(reached) > before:
        before = len(reached)
        for node in given + written:
            if reached & bound_by(node):
                reached |= names_in(node)
    added = defined_in([node for node in written if not is_own_test(node)]) - defined_in(given)
    return not added or bool(added & reached)


def is_own_test(node: ast.stmt) -> bool:
    bases = "".join(map(ast.unparse, getattr(node, "bases", ())))
    return "TestCase" in bases or bool(re.match("(run_)?[Tt]est|main$", getattr(node, "name", "")))


def defined_in(nodes: list[ast.stmt]) -> set[str]:
    return {node.name for node in nodes if isinstance(node, Definition)}


def bound_by(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.Assign):
        return {name for target in node.targets for name in names_in(target)}
    return names_in(node.target) if isinstance(node, ast.AnnAssign) else defined_in([node])


def names_in(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def candidate(stubs: list[str], attempt_names: Names, test: str) -> str:
    """The task's stub, or else the attempt's last function that none of its others calls."""
    functions = {
        name: value.__code__.co_names
        for name, value in attempt_names.items()
        if isinstance(value, types.FunctionType)
        and value.__module__ == "__main__"
        and not name.startswith(("test_", "_"))
        and name not in (test, "main")
    }
    called = {other for name, uses in functions.items() for other in uses if other != name}
    return (stubs or [name for name in functions if name not in called])[-1]


def main() -> None:
    order = json.load(sys.stdin)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)  # or the attempt could read the token again
    report, pid, write, leave = os.dup(1), os.getpid(), os.write, os._exit
    module = types.ModuleType("__main__")
    sys.modules["__main__"] = module
    vars(builtins).update(exit=sys.exit, quit=sys.exit)  # which Python's -S leaves out
    try:
        ran = run_checks(order, vars(module))
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        leave(1)
    if os.getpid() == pid:
        sys.stdout.flush()
        write(report, f"\n{order['token']} {ran:d}\n".encode())
    leave(0)


if __name__ == "__main__":
    main()
