"""Notice results that a task states in prose or in comments, where nothing can run them."""

import re
from collections.abc import Collection, Iterable

_VALUE = r"""(?:-?\d|["'\[{]|\(\s*+-?[\d"'(\[]|(?:True|False|None)\b)"""
_SWITCHED_OFF = re.compile(r"^[ \t]*+# assert.*|^.*#\s*+doctest:.*\+SKIP.*", re.MULTILINE)
_STRING_OR_REMARK = re.compile(
    r"""(\"\"\".*?\"\"\"|'''.*?'''|#[^\n]*+)|"(?>(?:[^"\\\n]|\\.)*)"|'(?>(?:[^'\\\n]|\\.)*)'""",
    re.DOTALL,
)
_LABELLED = re.compile(
    rf"(?i:\b(?:output|expected(?: \w++)?))\**+:[*`\s]*+(?:(?:text|python)\n)?{_VALUE}"
    rf"|#[ \t]*+(?:=>|->|\u2192|(?i:expect(?:s|ed)?|should \w++|prints?|returns?)) *+{_VALUE}"
)
_IN_WORDS = re.compile(
    rf"(?i:\b(?:for|given|input) )`?{_VALUE}[^\n.]{{0,60}}?\b(?:return|give|expect)s? `?{_VALUE}"
    r"|\| *+(?i:output|result|expected)[\w ]*+\|"
)
_REMARK_ON_A_CALL = re.compile(rf"\)[ \t]*+#[ \t]*+(?:{_VALUE}|(?i:should|raises|must)\b)")


def states_other_results(task: str, code: Iterable[str], tested: Collection[str]) -> bool:
    """Whether the task gives an example that is not in `code`, which is all that was read."""
    task = _SWITCHED_OFF.sub("", task)
    plain = "\n".join(line for line in task.split("\n") if not re.search("assert|>>>", line))
    if _IN_WORDS.search(task) or _LABELLED.search(plain) or _REMARK_ON_A_CALL.search(plain):
        return True
    if not tested:
        return False
    name = rf"\b(?:{'|'.join(map(re.escape, tested))})"
    if re.search(rf"(?m)^\|.*{name}\(", plain):  # a table of results
        return True
    call = re.compile(rf"{name}\(\s*+(?:\w++ *+= *+)?{_VALUE}")
    read = (
        _STRING_OR_REMARK.sub(lambda found: "''" if found[1] else found[0], one) for one in code
    )
    return len(call.findall(task)) > sum(len(call.findall(one)) for one in read)
