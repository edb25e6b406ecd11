"""Find secrets in a text, and remove them from what the gateway quotes to a model."""

import re
import string
from collections.abc import Callable, Iterator
from functools import partial

from vouchgate.conversation import secret_shapes as shapes

# Gives the mark for a value. The flag says that only its context shows it to be a real secret.
Marker = Callable[[str, bool], str]

_KEY_BODY = re.compile(r"[A-Za-z0-9+/=]{16}")
_LINE_BREAKS = re.compile(r"\s|\\{1,4}[nr]")
_WORDS_ONLY = re.compile(r"(?:[pr]k|hf|npm)(?>(?:_[a-z]{1,14}+)+)")  # as npm_config_registry is
_LONG_PASSWORD, _LONG_KEY = 12, 20
_CODE = re.compile(r"\A[a-z_]++\w*+\.[a-z_]|[\s(]|://")
_PLACEHOLDER = re.compile(
    r"\A(?:[<{%]|\$[{(]|\$(?-i:[A-Z_]+)\Z)|\A(?:pass(?:word|wd)?|secret|none|null|string)\Z|\.\.\.|\*\*\*"
    r"|\byour[_-]|[_-]your[_-]|placeholder|redacted|changeme",
    re.IGNORECASE,
)

_LONG_WORD = b"w" * 19
_WORD_BYTES = f"{string.ascii_lowercase}{string.digits}_-".encode()
_WORDS_AS_W = bytes.maketrans(_WORD_BYTES, b"w" * len(_WORD_BYTES))
_SHORTEST_STRETCH = 200  # so that a text of many short lines is not taken one by one


def _blank(value: str, needs_context: bool) -> str:
    return "[redacted]"


def redact(text: str, mark: Marker = _blank) -> str:
    if may_span_lines(text):
        text = shapes.PRIVATE_KEY.sub(lambda key: mark(_LINE_BREAKS.sub("", key[0]), False), text)
    pieces: list[str] = []
    done = 0
    for start, end in sorted(_suspect_lines(text)):
        if end > done:
            pieces += (text[done:start], _redact_lines(text[max(start, done) : end], mark))
            done = end
    return "".join([*pieces, text[done:]])


def holds_secret(text: str) -> bool:
    """A key, a token or a password. Unlike `redact`, it lets mentions and placeholders pass."""
    if may_span_lines(text) and any(
        _KEY_BODY.search(one[0]) for one in shapes.PRIVATE_KEY.finditer(text)
    ):
        return True
    done = 0
    for start, end in sorted(_suspect_lines(text)):
        if end > done and any(map(_looks_real, _candidates(text[max(start, done) : end]))):
            return True
        done = max(done, end)
    return False


def _candidates(lines: str) -> Iterator[str]:
    for found in shapes.TOKEN.finditer(lines):
        if not _WORDS_ONLY.fullmatch(found[0]):
            yield found[0]
    for pattern in (shapes.URL_PASSWORD, shapes.BEARER, shapes.PASSED, shapes.SAID):
        yield from map(_value, pattern.finditer(lines))
    for found in shapes.ASSIGNED.finditer(lines):
        if _assigns_a_secret(found):
            yield _value(found)


def _value(found: re.Match[str]) -> str:
    return found[0][sum(map(len, found.groups(""))) :]


def _assigns_a_secret(found: re.Match[str]) -> bool:
    name, value = found[1], _value(found)
    is_password = "pass" in name.lower() or "pwd" in name.lower()
    is_variable = name.isupper() and name.endswith("=")
    is_varied = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    is_long = len(value) >= (_LONG_PASSWORD if is_password else _LONG_KEY) and "_" not in value
    is_odd = (is_varied or is_long or is_variable) and not _CODE.search(value)
    return is_odd or bool(is_password and found[2])


def _looks_real(value: str) -> bool:
    return not _PLACEHOLDER.search(value)


def may_span_lines(text: str) -> bool:
    """Whether a secret could span lines. If not, each line can be redacted alone."""
    return "PRIVATE KEY" in text


def _suspect_lines(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of lines that hold a cue for a secret.

    Finding a cue is ten times as quick as trying the patterns.
    """
    lower = text.encode("ascii", "replace").lower()
    searches = [(lower, cue) for cue in shapes.CUES] + [(lower.translate(_WORDS_AS_W), _LONG_WORD)]
    for searched, cue in searches:
        end = 0
        while (found := searched.find(cue, end)) >= 0:
            start = max(end, lower.rfind(b"\n", end, found) + 1)
            end = lower.find(b"\n", max(found, start + _SHORTEST_STRETCH)) + 1 or len(text)
            yield start, end


def _redact_lines(text: str, mark: Marker = _blank) -> str:
    marked = partial(_marked, mark)
    for pattern in (
        shapes.URL_PASSWORD,
        shapes.TOKEN,
        shapes.BEARER,
        shapes.ASSIGNED,
        shapes.PASSED,
    ):
        text = pattern.sub(marked, text)
    return shapes.EMAIL.sub(marked, text) if "@" in text else text


def _marked(mark: Marker, found: re.Match[str]) -> str:
    whole = _value(found)
    # A value is the same one at the end of a sentence, or in Markdown's marks.
    value = whole.rstrip(".`*").lstrip("`*") or whole
    before, _, after = whole.partition(value)
    is_secret = found.re is not shapes.ASSIGNED or value.isdigit() or _assigns_a_secret(found)
    needs_context = bool(found.re.groups) and is_secret and _looks_real(value)
    return "".join((*found.groups(""), before, mark(value, needs_context), after))
