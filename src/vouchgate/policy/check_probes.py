"""The statements that a check may be made of, each rewritten to report that it ran.

The runner supplies the probes. `__ran__` and `__item__` mark a place that has to be reached.
`__holds__`, `__done__` and `__failed__` remember a failure, even if the check goes on to catch it.
"""

import ast
import copy

from vouchgate.policy.check_forms import (
    Definition,
    Function,
    NotUnderstoodError,
    bare_call,
    called_in,
    callee,
    compares,
    exit_status,
    expects_error,
    fails,
    has_condition,
    is_assertion,
    is_failure,
    is_miswritten,
    is_report,
    require,
)
from vouchgate.policy.check_roles import Roles, returns_a_value
from vouchgate.policy.python_text import names_in

_RUNNERS = ("unittest.main", "pytest.main", "doctest.testmod")
_DECORATORS = ("staticmethod", "classmethod", "patch", "object")


class Prober:
    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self.places = 0

    def probed(self, nodes: list[ast.stmt]) -> str:
        require(not any(is_miswritten(child) for node in nodes for child in ast.walk(node)))
        block = self._block(copy.deepcopy(nodes))
        return ast.unparse(ast.fix_missing_locations(ast.Module(block, [])))

    def _place(self) -> ast.Constant:
        self.places += 1
        return ast.Constant(self.places)

    def _block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        if fails(block):
            return [_failed(), *block]
        return [
            each
            for node in block
            for each in (ast.Expr(_probe("__ran__", self._place())), self._statement(node))
        ]

    def _statement(self, node: ast.stmt) -> ast.stmt:
        if status := exit_status(node):  # the checks after it run too
            return ast.Assert(_probe("__holds__", ast.UnaryOp(ast.Not(), status)))
        match node:
            case ast.Assert():
                self._probe_items(node)
                node.test = _probe("__holds__", node.test)
                return _unforgiving([node])
            case ast.Expr():
                return self._expression(node)
            case ast.If():
                self._branches(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                require(self._checks(node) or not self._looks_at_a_result(node))
                node.body, node.orelse = self._block(node.body), self._block(node.orelse)
            case ast.Try():
                self._handlers(node)
            case ast.With() | ast.AsyncWith():
                expects = any(is_assertion(item.context_expr) for item in node.items)
                body = self._block(node.body)
                node.body = body if expects else [_unforgiving(body)]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._definition(node)
            case _:
                plain = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Import | ast.ImportFrom
                require(isinstance(node, plain | ast.Pass | ast.Delete | ast.Global))
                require(not has_condition(node))  # such as one in a lambda
        return node

    def _expression(self, node: ast.Expr) -> ast.stmt:
        if isinstance(node.value, ast.Constant | ast.Name):
            return node
        if (call := bare_call(node)) is None:
            raise NotUnderstoodError
        if ast.unparse(call.func) in _RUNNERS:
            return ast.Pass()  # the runner finds the tests itself
        if is_assertion(call) or callee(call) in self._roles.harness:
            self._probe_items(node)
            return _unforgiving([ast.Expr(_probe("__done__", node.value))])
        # Any other call may prepare a check. One that is handed a result may be judging it.
        on = call.func.value if isinstance(call.func, ast.Attribute) else None
        is_collecting = isinstance(on, ast.Name) and not is_report(node)
        for given in [*call.args, *call.keywords, *([on] if on else [])]:
            require(not compares(given))
            # The tested function itself may be handed to a harness that only prints.
            uses = called_in(given) if given is on else names_in(given)
            require(is_collecting or not uses & self._roles.tested)
        require(not callee(call).startswith(("skip", "xfail", "assert", "expect", "exec")))
        require(callee(call) != "eval")
        return node

    def _branches(self, node: ast.If) -> None:
        if not (fails(node.body) or fails(node.orelse) or "__name__" in names_in(node.test)):
            branches = filter(None, (node.body, node.orelse))
            require(_adjusts_an_input(node) or all(self._checks(*each) for each in branches))
            require(not called_in(node.test) & self._roles.tested)
        node.body, node.orelse = self._block(node.body), self._block(node.orelse)

    def _handlers(self, node: ast.Try) -> None:
        expects = expects_error(node)
        require(expects or not node.handlers or self._checks(*node.body))
        if expects and is_failure(node.body[-1]):
            node.body = [*self._block(node.body[:-1]), *self._block(node.body[-1:])]
        else:
            node.body = self._block(node.body)
        for handler in node.handlers:
            handler.body = self._block(handler.body) if expects else [_failed(), *handler.body]
        node.orelse, node.finalbody = self._block(node.orelse), self._block(node.finalbody)

    def _definition(self, node: Definition) -> None:
        is_harness = node.name in self._roles.harness or node.name.startswith("test")
        tries = not returns_a_value(node) and called_in(node) & self._roles.tested
        if not (is_harness or tries or self._checks(node)):
            return  # it only serves the check that it stands in
        for each in node.decorator_list:
            require((callee(each) or ast.unparse(each)) in _DECORATORS)
        last = node.body[-1]
        if isinstance(node, Function) and isinstance(last, ast.Return):
            require(not self._looks_at_a_result(last) and not has_condition(last))
            node.body = [*self._block(node.body[:-1]), last]
        else:
            node.body = self._block(node.body)

    def _probe_items(self, node: ast.stmt) -> None:
        """`all` holds of nothing, so it has to meet an item."""
        for child in ast.walk(node):
            match child:
                case ast.Call(ast.Name("all"), [ast.GeneratorExp() | ast.ListComp() as items]):
                    items.elt = _probe("__item__", self._place(), items.elt)

    def _checks(self, *nodes: ast.stmt) -> bool:
        return has_condition(*nodes) or any(names_in(node) & self._roles.harness for node in nodes)

    def _looks_at_a_result(self, node: ast.stmt) -> bool:
        shown = [node] if isinstance(node, ast.Return) else filter(is_report, ast.walk(node))
        is_compared = isinstance(node, ast.Return) and compares(node)
        return is_compared or (any(shown) and bool(called_in(node) & self._roles.tested))


def _adjusts_an_input(node: ast.If) -> bool:
    """As in `if n == 0: n = 1`."""
    return all(
        isinstance(line, ast.Assign) and names_in(line) <= names_in(node.test)
        for line in node.body + node.orelse
    )


def _probe(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _failed() -> ast.stmt:
    return ast.Expr(_probe("__failed__"))


def _unforgiving(block: list[ast.stmt]) -> ast.stmt:
    """The block, where an error counts even if something around it swallows the error."""
    return ast.Try(block, [ast.ExceptHandler(None, None, [_failed(), ast.Raise()])], [], [])
