"""Find secrets in a text, and remove them from what the gateway quotes to a model.

Every pattern starts at a literal or a word's start and never rescans, so the work is linear.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import partial

# Gives the mark for a value. The flag says that only its context shows it to be a real secret.
Marker = Callable[[str, bool], str]

# A key may be cut short, so its end is not required. Prose after a mere mention of one stays.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?>(?:(?>(?:\s|\\{1,4}[nr]|[\"',+>#]|\d{1,6}[:\t]){1,40})"
    r"(?:[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=]++(?=[\r\n]|\\{1,4}[nr]| ?-----END|\Z)"
    r"|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}+)|[A-Za-z0-9+/=]{16,}+)*)"
    r"(?:(?>(?:\s|\\{1,4}[nr]){0,40})-----END [A-Z ]{0,50}-----)?"
)
# A word also starts after an escaped newline or tab, as it does inside JSON arguments.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"
_TOKEN = re.compile(
    r"(?=[AeghnprsSx])" + _WORD_START + r"(?:"
    r"(?:sk|rk|pk)[-_][\w-]{16,}"
    r"|(?:gh[pousr]_|github_pat_|glpat-|hf_|gsk_|xai-|nvapi-|npm_|pypi-|xox[a-z]-)[\w-]{16,}"
    r"|A[KS]IA[A-Z0-9]{16}"
    r"|AIza[\w-]{30,}"
    r"|(?:eyJ|SG\.)[\w-]{8,}+\.[\w.-]{8,}"
    r")",
    re.ASCII,
)
_BEARER = re.compile(
    r"((?:[Bb]earer|BEARER) +(?=[\w.~+/=-]{0,64}[\d_.=-]\w|\w{20})"
    r"|[Aa]uthorization[\\\"']{0,3}: ?[\\\"']{0,3}(?:[Bb]earer|[Bb]asic|[Tt]oken) +)[\w.~+/=-]{6,}"
)
_ASSIGNED = re.compile(
    r"(?=[AaPpSsTt_])((?:(?:api|access|secret|private)[_-]?key|(?-i:_KEY)|token|secret|passw(?:or)?d)"
    r"[\\\"']{0,3}[ \t]{0,40}+(?:=>|:=|=(?!=)|:)[ \t]{0,40}+)"
    r"(?:(\\?[\"'])[^\"'\\\n]{4,}"
    # A call or a subscript is code that fetches the secret, and not the secret.
    r"|(?![\w.]{0,64}+[(\[{](?:[^\n)\]}]{0,100}+[)\]}]|\n))[^\s\"'\\,;)\]}]{6,}+)",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*+:)(?!\d{1,5}/)[^\s\"'<>]{1,200}(?=@)")
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]++@[\w-]++(?:\.[\w-]++)*\.[^\W\d_]{2,}")
_SAID = re.compile(r"(?i:passw(?:or)?d|api key|token) is:? [\"']?(?=[^\s\d]{0,40}\d)([^\s\"']{6,})")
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

# Each match of a pattern but `_PRIVATE_KEY` stands on one line, and holds one of these cues.
_CUES = (b"key", b"token", b"secret", b"passw", b"bearer", b"authoriz", b"@", b"eyj", b"sg.")
_LONG_WORD = b"w" * 19
_WORD_BYTES = f"{string.ascii_lowercase}{string.digits}_-".encode()
_WORDS_AS_W = bytes.maketrans(_WORD_BYTES, b"w" * len(_WORD_BYTES))
_SHORTEST_STRETCH = 200  # so that a text of many short lines is not taken one by one


def _blank(value: str, needs_context: bool) -> str:
    return "[redacted]"


def redact(text: str, mark: Marker = _blank) -> str:
    if may_span_lines(text):
        text = _PRIVATE_KEY.sub(lambda key: mark(_LINE_BREAKS.sub("", key[0]), False), text)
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
        _KEY_BODY.search(one[0]) for one in _PRIVATE_KEY.finditer(text)
    ):
        return True
    done = 0
    for start, end in sorted(_suspect_lines(text)):
        if end > done and any(map(_looks_real, _candidates(text[max(start, done) : end]))):
            return True
        done = max(done, end)
    return False


def _candidates(lines: str) -> Iterator[str]:
    for found in _TOKEN.finditer(lines):
        if not _WORDS_ONLY.fullmatch(found[0]):
            yield found[0]
    for found in _URL_PASSWORD.finditer(lines):
        yield _value(found)
    for found in _BEARER.finditer(lines):
        yield _value(found)
    for found in _ASSIGNED.finditer(lines):
        if _assigns_a_secret(found):
            yield _value(found)
    yield from (found[1] for found in _SAID.finditer(lines))


def _value(found: re.Match[str]) -> str:
    """A pattern's groups hold the context that comes before its value."""
    return found[0][sum(map(len, found.groups(""))) :]


def _assigns_a_secret(found: re.Match[str]) -> bool:
    name, value = found[1], _value(found)
    is_password, is_variable = "passw" in name.lower(), name.isupper() and name.endswith("=")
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
    searches = [(lower, cue) for cue in _CUES] + [(lower.translate(_WORDS_AS_W), _LONG_WORD)]
    for searched, cue in searches:
        end = 0
        while (found := searched.find(cue, end)) >= 0:
            start = max(end, lower.rfind(b"\n", end, found) + 1)
            end = lower.find(b"\n", max(found, start + _SHORTEST_STRETCH)) + 1 or len(text)
            yield start, end


def _redact_lines(text: str, mark: Marker = _blank) -> str:
    marked = partial(_marked, mark)
    for pattern in (_URL_PASSWORD, _TOKEN, _BEARER, _ASSIGNED):
        text = pattern.sub(marked, text)
    return _EMAIL.sub(marked, text) if "@" in text else text


def _marked(mark: Marker, found: re.Match[str]) -> str:
    whole = _value(found)
    # A value is the same one at the end of a sentence, or in Markdown's marks.
    value = whole.rstrip(".`*").lstrip("`*") or whole
    before, _, after = whole.partition(value)
    is_secret = found.re is not _ASSIGNED or value.isdigit() or _assigns_a_secret(found)
    needs_context = bool(found.re.groups) and is_secret and _looks_real(value)
    return "".join((*found.groups(""), before, mark(value, needs_context), after))
