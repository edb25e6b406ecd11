"""Remove secrets from text that the gateway quotes to a model.

Every pattern starts at a literal or a word's start and never rescans, so the work is linear.
"""

import re

_MARK = "[redacted]"

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:.*?-----END [A-Z ]{0,50}-----|.*)",
    re.DOTALL,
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
    r"(?=[AaPpSsTt])((?:(?:api|access|secret|private)[_-]?key|token|secret|passw(?:or)?d)"
    r"[\\\"']{0,3} {0,3}(?:=(?!=)|:) {0,3})"
    r"(?:(\\?[\"'])[^\"'\\\n]{4,}|[^\s\"'\\,;&(){}\[\]]{6,}+(?![(\[]))",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*+:)[^\s/]+@")
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)*\.[A-Za-z]{2,}")


def redact(text: str) -> str:
    text = _PRIVATE_KEY.sub(_MARK, text)
    text = _URL_PASSWORD.sub(rf"\1{_MARK}@", text)
    text = _TOKEN.sub(_MARK, text)
    text = _BEARER.sub(rf"\1{_MARK}", text)
    text = _ASSIGNED.sub(rf"\1\2{_MARK}", text)
    return _EMAIL.sub(_MARK, text) if "@" in text else text
