"""Are an answer's numbers, names and quotations in the sources that its request supplies?"""

import re
import unicodedata
from itertools import islice

from vouchgate.conversation.messages import Text, ToolResult, parts_in, text_of
from vouchgate.conversation.request import Request
from vouchgate.policy.common_words import COMMON
from vouchgate.policy.comparison import SENTENCE_BREAK

_LONG_PROMPT = 400  # characters
_MOST_CLAIMS = 40
_MOST_PLACES = 200  # where one claim is looked for
_NAMES_A_SOURCE = re.compile(
    r"\b(?:context|sources?|documents?|passages?|article|excerpt|according to|based on)\b", re.I
)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# List marks, footnotes, headings, labels and keys are the answer's own.
_LAYOUT = re.compile(
    r'^[ \t]*+\d{1,2}[.)] |\[\^?\d{1,2}\]|^#+ .*|\*\*[^*\n\d]{1,40}(?:\*\*:|:\*\*)|"[\w ]{1,40}":',
    re.MULTILINE,
)
_CLAIM = re.compile(
    r"""["“«]([^"“”«»\n]{4,200})["”»]"""
    r"|(\d{4}-\d\d-\d\d|\b[A-Z]{1,10}-\d+|\d+(?:[.:]\d+)*(?: (?:[mb]|tr)illion)?)"
    r"|(?<![\w'\u2019])([^\W\d_]{2,})"
)
_GROUPING = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_ROUND_DECIMALS = re.compile(r"\.(?<=\d\.)0+(?!\.?\d)")
_ACCENT = re.compile("[\u0300-\u036f]")
_OPENERS = frozenset(
    {"yes", "no", "sure", "ok", "okay", "about", "around", "answer", "according", "based", "sorry"}
)
_SHORT_ANSWER = 8  # words


def sources_in(request: Request, task: str) -> str | None:
    """All that the model was told. None for a bare question, which supplies nothing."""
    told = [*parts_in(message for message in request.messages if message.role != "assistant")]
    texts = [part.text for part in told if type(part) is Text or type(part) is ToolResult]
    text = "\n".join([text_of(request.system), *texts])
    if len(text) >= _LONG_PROMPT or any(type(part) is ToolResult for part in told):
        return text
    beside_the_question = text.replace(task.rpartition("\n")[2], "")
    has_facts = any(map(str.isdigit, beside_the_question)) or _NAMES_A_SOURCE.search(text)
    return text if has_facts else None


def grounded_share(answer: str, sources: str, task: str = "") -> float | None:
    """None if the answer has nothing of the kind, but for what it repeats of the question."""
    question = _plain(SENTENCE_BREAK.split(task.strip()[-_LONG_PROMPT:])[-1])
    claims = _claims(_LAYOUT.sub("", _CODE.sub("", answer)))
    if all(_is_in(question, claim) for claim in claims):
        return None
    sources = _plain(sources)
    return sum(_is_in(sources, claim) for claim in claims) / len(claims)


def _claims(answer: str) -> list[str]:
    answer = _plain_numbers(answer)
    is_short = len(answer.split(maxsplit=_SHORT_ANSWER)) <= _SHORT_ANSWER
    found = (one for one in _CLAIM.finditer(answer) if not one[3] or _is_name(one, is_short))
    claims = (_plain(one[1] or one[0]).strip(".,!? ") for one in islice(found, _MOST_CLAIMS))
    return [*filter(None, dict.fromkeys(claims))]


def _is_name(word: re.Match[str], is_short: bool) -> bool:
    """A capital proves little at the start of a sentence, unless that is the whole answer."""
    text, lower = word.string, word[0].lower()
    if not word[0][0].isupper() or lower in COMMON or lower in _OPENERS:
        return False
    before = text[max(0, word.start() - 8) : word.start()].rstrip(" *_#>-(")
    if before and before[-1] not in ".!?:\n|":
        return True
    return is_short and not before and not lower.endswith("ly")


def _plain(text: str) -> str:
    text = _ACCENT.sub("", unicodedata.normalize("NFD", _plain_numbers(text)))
    return " ".join(text.casefold().replace("\u2019", "'").split())


def _plain_numbers(text: str) -> str:
    return _ROUND_DECIMALS.sub("", _GROUPING.sub("", text))


def _is_in(sources: str, claim: str) -> bool:
    """As a whole: 21 is not in 1921, nor in 21.5."""
    is_part = str.isdigit if claim[0].isdigit() else str.isalpha
    start = -1
    for _ in range(_MOST_PLACES):
        if (start := sources.find(claim, start + 1)) < 0:
            break
        end = start + len(claim)
        before, after = sources[max(0, start - 2) : start], sources[end : end + 2]
        if claim[0].isdigit():
            before, after = before.removesuffix("."), after.removeprefix(".")
        if not (is_part(before[-1:]) or is_part(after[:1])):
            return True
    return False
