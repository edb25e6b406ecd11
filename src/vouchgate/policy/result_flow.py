"""Follow each result to a check. One that is only printed is for a person to judge."""

import ast

from vouchgate.policy.check_forms import (
    Definition,
    Function,
    bare_call,
    called_in,
    callee,
    compares,
    exit_status,
    fails,
    has_condition,
    is_assertion,
    is_report,
    require,
)
from vouchgate.policy.check_roles import Roles
from vouchgate.policy.python_text import names_in


def require_results_are_checked(nodes: list[ast.stmt], roles: Roles) -> None:
    flow = _Flow(roles)
    # Definitions go last, as they may check what the statements around them work out.
    for node in sorted(nodes, key=lambda node: isinstance(node, Definition)):
        flow.visit(node)
    require(not flow.unchecked)


def has_stray_check(nodes: list[ast.stmt], roles: Roles) -> bool:
    """Whether a definition judges a result where no run would hear of it."""
    everything = [child for node in nodes for child in ast.walk(node)]
    used = roles.tested.union(*map(names_in, nodes))
    ignored = {callee(bare_call(node)) for node in everything}
    if any(isinstance(one, ast.Lambda) and _compares_a_result(one, roles) for one in everything):
        return True  # no probe can show that it was called
    for node in nodes:
        if isinstance(node, Definition) and node.name not in roles.harness:
            speaks = has_condition(node) or any(map(is_report, ast.walk(node)))
            if speaks and called_in(node) & roles.missing:
                return True
            if node.name not in used and _compares_a_result(node, roles):
                return True
    return any(
        isinstance(line, ast.Return) and _compares_a_result(line, roles)
        for node in everything
        if isinstance(node, Function) and node.name in ignored
        for line in node.body
    )


def _compares_a_result(node: ast.AST, roles: Roles) -> bool:
    comparisons = (child for child in ast.walk(node) if isinstance(child, ast.Compare))
    return bool(called_in(*comparisons) & roles.tested)


class _Flow(ast.NodeVisitor):
    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._results: set[str] = set()
        self._verdicts: set[str] = set()  # the results that come of a comparison
        self.unchecked: set[str] = set()

    def visit(self, node: ast.AST) -> None:
        match node:
            case ast.Assert(test=test):
                self.unchecked -= names_in(test)
            case ast.Return():
                self.unchecked -= names_in(node) - self._verdicts
            case ast.If(test=test) if fails(node.body) or fails(node.orelse):
                self.unchecked -= names_in(test)
            case ast.If(test=test):  # or a wrong result could steer around its check
                require(not names_in(test) & self._results)
            case ast.Assign(targets=targets, value=value):
                self._assign(targets, value)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign([target], value)
            case ast.AugAssign(target=target, value=value) | ast.For(target=target, iter=value):
                self._pass_on(names_in(target), value)
            case _ if exit_status(node):
                self.unchecked -= names_in(node)
            case _ if (call := bare_call(node)) and not is_report(node):
                self._call(call)
        if not isinstance(node, ast.expr):
            self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> None:
        super().generic_visit(node)
        if isinstance(node, ast.For | ast.While):  # its next round replaces what this one left
            for line in ast.walk(node):
                if isinstance(line, ast.Assign):
                    self._require_no_loss(line.targets, line.value)

    def _call(self, call: ast.Call) -> None:
        if is_assertion(call) or callee(call) in self._roles.harness:
            self.unchecked -= names_in(call)
        elif isinstance(call.func, ast.Attribute):
            self._pass_on(names_in(call.func), ast.Tuple(call.args, ast.Load()))

    def _require_no_loss(self, targets: list[ast.expr], value: ast.expr) -> None:
        replaced = {target.id for target in targets if isinstance(target, ast.Name)}
        require(not replaced & self.unchecked - names_in(value))

    def _assign(self, targets: list[ast.expr], value: ast.expr) -> None:
        self._require_no_loss(targets, value)
        self._pass_on({name for target in targets for name in _holders(target)}, value)

    def _pass_on(self, holders: set[str], value: ast.expr) -> None:
        read = names_in(value)
        is_result = read & self.unchecked or _used_by_calls(value) & self._roles.tested
        if compares(value) or read & self._verdicts:
            self._verdicts |= holders
        if is_result:
            self._results |= holders
        if is_result or (compares(value) and read & self._results):
            self.unchecked = (self.unchecked - read) | (holders - {"self", "cls", "_"})


def _used_by_calls(value: ast.expr) -> set[str]:
    """What is called, or handed to another function to call."""
    calls = [child for child in ast.walk(value) if isinstance(child, ast.Call)]
    handed = (each for call in calls for each in call.args if isinstance(each, ast.Name))
    return called_in(value) | {each.id for each in handed}


def _holders(target: ast.expr) -> set[str]:
    return _holders(target.value) if isinstance(target, ast.Subscript) else names_in(target)
