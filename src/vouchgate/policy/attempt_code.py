"""Take the code out of an attempt, fenced or not."""

import ast
import re
from collections.abc import Iterator, Mapping

from vouchgate.conversation.thinking import without_thinking
from vouchgate.policy.check_forms import Function
from vouchgate.policy.check_roles import is_stub
from vouchgate.policy.python_text import outdent, parse, pieces, starts_code, unix_lines
from vouchgate.policy.task_checks import LONGEST_TEXT, read_task

# Other tags of a language's fences. The first is also the ending of its files.
_TAGS = {
    "python": ("py", "python3", "py3"),
    "javascript": ("js", "node", "mjs"),
    "typescript": ("ts",),
    "bash": ("sh", "shell"),
    "sh": ("sh", "bash", "shell"),
    "cpp": ("cpp", "c++", "cc"),
    "rust": ("rs",),
    "ruby": ("rb",),
    "perl": ("pl",),
    "go": ("go", "golang"),
}
_BODY_MARGIN = "    "
_NOT_CODE = ("text", "txt", "plaintext", "output", "console")
_OPENING_FENCE = re.compile(r"(?:[^`]*?[\s:.])??(`{3,}+|~{3,}+)[ \t]*+([\w+#-]*+)[^`]*+")
_SURELY_CODE = re.compile(
    r"\s*+(?:(?:async +)?def +\w+ *\(|class +\w+ *[(:]|(?:if|for|while|with)\b.*:$"
    r"|(?:assert +)?[\w.]++\([^)]*+$|\w++ *= )"
)
_DEFINITION = re.compile(
    r"^[ \t]*+(?:(?:async +)?def +\w+ *\(|class +\w+ *[(:]|\w++ *= *lambda\b)", re.MULTILINE
)


def is_code_with_checks(task: str, attempt: str) -> bool:
    """Whether the task has checks, and the attempt a definition or the body of the task's stub.

    Checks that cannot be run count too, so that no opinion approves the code in their place.
    """
    reading = read_task(task)
    return reading.has_checks and any(
        map(_DEFINITION.search, [attempt, *python_in(attempt, reading.stubs)])
    )


def file_name(language: str | None) -> str:
    return f"attempt.{_TAGS.get(language, (language,))[0]}" if language else "attempt"


def fenced_blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each block's tag and text. An unclosed fence runs to the end."""
    lines = iter(text.split("\n"))
    for line in lines:
        if opening_fence := _OPENING_FENCE.fullmatch(line):
            fence, body = opening_fence[1], []
            for inner in lines:
                bare = inner.rstrip()
                if bare.endswith(fence) and "#" not in bare:
                    body.append(bare.rstrip(fence[0]))
                    break
                body.append(inner)
            if block := outdent("\n".join(body)):
                yield opening_fence[2].lower(), block


def _is_tag_of(language: str, tag: str) -> bool:
    return tag in ("", language, *_TAGS.get(language, ()))


def code_in(attempt: str, language: str | None) -> str:
    """The blocks in that language as one file, or all of an attempt that has no fence."""
    text = without_thinking(unix_lines(attempt))
    blocks = list(fenced_blocks(text))
    if not blocks:
        return text.strip()
    in_language = [
        (tag, block)
        for tag, block in blocks
        if (_is_tag_of(language, tag) if language else tag not in _NOT_CODE)
    ]
    # Beside tagged blocks, one without a tag shows output.
    return "\n\n".join(
        [block for tag, block in in_language if tag] or [block for _, block in in_language]
    )


def python_in(attempt: str, stubs: Mapping[str, str]) -> list[str]:
    """All of the attempt's Python, in blocks. Broken code stays in, so that it fails."""
    if len(attempt) > LONGEST_TEXT:
        return []
    text = without_thinking(unix_lines(attempt))
    fenced = list(fenced_blocks(text))
    blocks = [
        block
        for tag, block in fenced
        if _is_tag_of("python", tag)
        and not block.startswith(">>>")
        and (tag or any(map(starts_code, block.split("\n"))))
    ]
    if not fenced:
        blocks = list(filter(None, [_unfenced(text)]))
    elif sum(len(_DEFINITION.findall(one)) for one in blocks) < len(_DEFINITION.findall(text)):
        blocks = _other_versions(text, blocks) + blocks
    name = next(reversed([*stubs]), None)
    if name is None or any(_defines(name, block) for block in blocks):
        return blocks
    return [_completed(stubs[name], block) if _is_a_body(block) else block for block in blocks]


def _other_versions(text: str, blocks: list[str]) -> list[str]:
    """The blocks' functions, where prose or another kind of fence defines them differently."""
    trees = [node for block in blocks for top in parse(block) or () for node in ast.walk(top)]
    taken = {ast.dump(node): node.name for node in trees if isinstance(node, Function)}
    names = set(taken.values())
    return [
        piece.text
        for piece in pieces(text)
        if isinstance(node := piece.node, Function) and node.name in names
        if not is_stub(node) and ast.dump(node) not in taken
    ]


def _unfenced(text: str) -> str:
    # A server that trims its reply takes the indentation off a body's first line alone.
    for whole in (outdent(text), outdent(_BODY_MARGIN + text.lstrip())):
        if parse(whole) and any(map(starts_code, whole.split("\n"))):
            return whole
    kept = [piece.text for piece in pieces(text) if piece.node or _SURELY_CODE.match(piece.text)]
    return "\n".join(kept)


def _defines(name: str, block: str) -> bool:
    pattern = rf"^(?:(?:async +)?def +{name}\b|{name} *=)"
    return re.search(pattern, block, re.MULTILINE) is not None


def _is_a_body(block: str) -> bool:
    """Does it return or yield outside any function?"""
    waiting: list[ast.AST] = list(parse(block) or ())
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            waiting += ast.iter_child_nodes(node)
    return False


def _completed(stub: str, body: str) -> str:
    """Put `body` into the function `stub`, as syntax trees, since their indentation may differ."""
    function = next(iter(parse(stub) or ()), None)
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return body
    kept = [line for line in function.body if not isinstance(line, ast.Raise)]
    function.body = [*kept, *(parse(body) or ())]
    try:
        return ast.unparse(function)
    except (RecursionError, ValueError):
        return body
