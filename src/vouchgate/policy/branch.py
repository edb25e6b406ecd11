"""Which row of the policy judges a final answer."""

import re
from enum import StrEnum

import msgspec


class Branch(StrEnum):
    ANSWER = "answer"
    CHAT = "chat"
    CODING = "coding"
    AGENTIC = "agentic"
    DEFAULT = "default"
    UNKNOWN = "unknown"


_LABELS = (Branch.ANSWER, Branch.CHAT, Branch.CODING, Branch.AGENTIC)

_CODE = re.compile(
    r"```|^[ \t]*+(?:"
    r"~~~"
    r"|diff --git |@@ -\d+(?:,\d+)? \+\d|--- \S.*\n\+\+\+ \S|\*\*\* Begin Patch"
    r"|(?:[\w.-]++@[\w.-]++:[^\s$#]*+[$#]|\$) (?:\.{0,2}/|[a-z][\w.-]++(?! ?[=^+]))(?!.*\$$)"
    r"|>>> \S"
    r"|Traceback \(most recent call last\)|File \".*\", line \d|at [\w$.<>]++ ?\(\S+:\d+"
    r"|(?:=++ |Tests?:\s++|test result: \w+\. )\d+ (?:passed|failed)|Ran \d+ tests? in "
    r"|\d+ (?:passed|failed)(?:, \d+ [a-z]+| in \d|\.?$)"
    r")",
    re.MULTILINE,
)
_OF_CODE = re.compile(
    r"\b(?:code|function|script|program|regex|regular expression|sql|python|javascript"
    r"|typescript|java|rust|golang|bash|html|css)\b|\bc(?:\+\+|#)",
    re.IGNORECASE,
)
_FENCED_JSON = re.compile(r"```(?:json)?\s*+([\[{][^`]*+)```", re.IGNORECASE)


def parse_label(text: str) -> Branch | None:
    """The judge's label. `abstain`, or anything but a bare label, is none."""
    word = text.strip().lower()
    return Branch(word) if word in _LABELS else None


def holds_code(text: str) -> bool:
    return _CODE.search(text) is not None


def asks_for_code(task: str) -> bool:
    """A guess, for when there is no time for a label."""
    return holds_code(task) or _OF_CODE.search(task) is not None


def _without_json(text: str) -> str:
    def unless_json(fenced: re.Match[str]) -> str:
        try:
            msgspec.json.decode(fenced[1], type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            return fenced[0]
        return ""

    return _FENCED_JSON.sub(unless_json, text)


def choose_branch(task: str, attempt: str, label: Branch | None, *, has_steps: bool) -> Branch:
    """`label` is `UNKNOWN` where the labelling call failed, and None where it gave no label."""
    if not task.strip() or not attempt.strip() or label is Branch.UNKNOWN:
        return Branch.UNKNOWN
    if has_steps:
        return Branch.CHAT if label in (Branch.ANSWER, Branch.CHAT) else Branch.AGENTIC
    if label is Branch.ANSWER:
        return label
    if holds_code(_without_json(attempt) if "json" in task.lower() else attempt):
        return Branch.CODING
    return label or Branch.DEFAULT
