"""The forms that a check takes in Python, and the look-alikes that cannot fail."""

import ast
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_Container = ast.Tuple | ast.List | ast.Set | ast.Dict | ast.ListComp | ast.SetComp | ast.DictComp
_AlwaysTrue = _Container | ast.GeneratorExp | ast.Lambda | ast.JoinedStr
_Message = ast.JoinedStr | ast.BinOp | ast.Name | ast.Attribute | ast.Subscript | ast.Dict
_TRUE_RESULTS = ("str", "repr", "format", "type", "map", "filter", "zip", "iter")
_REPORTS = ("print", "pprint", "write", "debug", "info", "warn", "warning", "error")


class NotUnderstoodError(Exception):
    """The task may check something in a way that a run would not show."""


def require(is_understood: bool) -> None:
    if not is_understood:
        raise NotUnderstoodError


def callee(node: ast.AST | None) -> str:
    """The last word of what a call calls. Empty for anything else."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def called_in(*nodes: ast.AST) -> set[str]:
    """The plain names that are called, so no method."""
    return {
        child.func.id
        for node in nodes
        for child in ast.walk(node)
        if isinstance(child, ast.Call) and isinstance(child.func, ast.Name)
    }


def bare_call(node: ast.AST) -> ast.Call | None:
    """The call that is all of a statement."""
    match node:
        case ast.Expr(value=ast.Call() as call) | ast.Expr(ast.Await(ast.Call() as call)):
            return call
    return None


def is_report(node: ast.AST) -> bool:
    return callee(bare_call(node)) in _REPORTS


def compares(node: ast.AST) -> bool:
    return any(isinstance(child, ast.Compare | ast.IfExp) for child in ast.walk(node))


def exit_status(node: ast.AST) -> ast.expr | None:
    """What a statement that ends the program ends it with."""
    call = node.exc if isinstance(node, ast.Raise) else bare_call(node)
    exits = ("sys.exit", "exit", "quit", "SystemExit")
    if isinstance(call, ast.Call) and ast.unparse(call.func) in exits:
        return call.args[0] if call.args else ast.Constant(0)
    return None


def is_failure(node: ast.AST) -> bool:
    """Whether reaching this statement means that a check failed."""
    if status := exit_status(node):
        return isinstance(status, ast.JoinedStr) or bool(getattr(status, "value", None))
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant) and not node.test.value
    return isinstance(node, ast.Raise) or callee(bare_call(node)) == "fail"


def fails(block: list[ast.stmt]) -> bool:
    return any(map(is_failure, block))


def is_assertion(node: ast.AST) -> bool:
    if isinstance(node, ast.Assert):
        return not isinstance(node.test, ast.Constant)
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    return is_method and callee(node).startswith(("assert", "raises"))


def expects_error(node: ast.AST) -> bool:
    """Whether it is a `try` that fails unless its body raises."""
    return isinstance(node, ast.Try) and (is_failure(node.body[-1]) or fails(node.orelse))


def conditions(*nodes: ast.AST) -> Iterator[ast.AST]:
    """All that decides, within these statements, between passing and failing."""
    for child in (child for node in nodes for child in ast.walk(node)):
        if is_assertion(child):
            yield child.test if isinstance(child, ast.Assert) else child
        elif isinstance(child, ast.If) and (fails(child.body) or fails(child.orelse)):
            yield child.test
        elif isinstance(child, ast.Try) and expects_error(child):
            yield child.body[0]


def has_condition(*nodes: ast.AST) -> bool:
    return any(conditions(*nodes))


def is_miswritten(node: ast.AST) -> bool:
    """Whether an assertion holds whatever the code does, or has a check where its message goes."""
    if isinstance(node, ast.Assert):
        return _always_holds(node.test) or not _is_message(node.msg, node.test)
    if isinstance(node, ast.Call) and callee(node) in ("assertTrue", "assertFalse") and node.args:
        test, *rest = node.args
        return _always_holds(test) or not all(_is_message(each, test) for each in rest)
    if isinstance(node, ast.Call) and is_assertion(node):
        unread = node.args if callee(node) == "assertIsNotNone" else node.args[2:]
        return any(isinstance(each, ast.Compare) for each in unread)
    call = bare_call(node)  # without `with`, it checks nothing
    return call is not None and callee(call) == "assertRaises" and len(call.args) < 2


def _always_holds(test: ast.expr) -> bool:
    match test:
        case ast.BoolOp(op=op, values=values):
            has_excuse = isinstance(op, ast.Or) and any(map(_excuses, values))
            return has_excuse or any(map(_always_holds, values))
        case ast.IfExp(body=body, orelse=other):  # `assert f(2) == 4 if ready else True`
            return any(isinstance(one, ast.Constant) or _always_holds(one) for one in (body, other))
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
            return ast.dump(left) == ast.dump(right)
        case ast.Call(ast.Name("all" | "any"), [ast.GeneratorExp(item) | ast.ListComp(item)]):
            return _always_holds(item)
        case ast.Call(ast.Name(name)):
            return name in _TRUE_RESULTS and compares(test)
        case ast.Constant(value=str()):
            return True
    return isinstance(test, _AlwaysTrue)


def _excuses(alternative: ast.expr) -> bool:
    """As in `assert f(2) == 4 or message`."""
    if isinstance(alternative, ast.Constant):
        return bool(alternative.value)
    return isinstance(alternative, ast.Name) or "print" in called_in(alternative)


def _is_message(message: ast.expr | None, test: ast.expr) -> bool:
    if isinstance(message, ast.Tuple):
        return all(_is_message(part, test) for part in message.elts)
    if isinstance(message, ast.Constant) and isinstance(message.value, str):
        return True
    if message is None or callee(message) in ("str", "repr", "format"):
        return True
    # `assert f(2), 4` and `assert f(2), f(3)` were meant to check what follows the comma.
    if isinstance(message, ast.Constant):
        return isinstance(test, ast.Compare)
    if isinstance(message, ast.Call):
        return isinstance(test, ast.Compare) and ast.dump(message) in ast.dump(test)
    return isinstance(message, _Message)
