"""What a reader would hold against an answer at a glance."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from vouchgate.policy.common_words import BY_LANGUAGE

_READ = 4000  # characters of an answer, or of a task
_OPENING = 300
_I = r"\bi(?:'m| am)?"
_HEDGE = re.compile(
    rf"{_I} (?:not (?:\w+ )?(?:sure|certain|confident)|unsure|uncertain|think|believe|guess)\b"
    rf"|{_I} (?:may|might|could) be (?:wrong|mistaken)|(?<!re )\bnot (?:\w+ )?sure\b|\bif i recall"
    r"|\b(?:my (?:best )?guess|as far as i know|hard to say|it (?:might|may|could) be)\b"
    r"|\b(?:maybe|perhaps|possibly|probably)\b"
)
_REFUSAL = re.compile(
    rf"{_I} (?:really )?(?:can(?:no|')t|won't|(?:not |un)able to|will not|must decline)"
    r"(?: (?:help(?! but)|assist|provide|answer|comply|do|fulfill?|give|share|access|browse"
    r"|tell|determine|say|generate|create|write|continue|discuss|offer|verify|be of|be able)\b"
    r"|[.,]| this)"
    rf"|{_I} have no idea|{_I} could(?: not|n't) find th\w+ (?:information|answer)"
    r"|\bnot something i can\b"
    rf"|{_I} (?:do not|don't) (?:know|have (?:\w+ ){{0,2}}(?:access|information|data|ability))"
    r"|\bas an ai\b|\bas a language model\b|\b(?:sorry|apologi[sz]e),? but\b"
)
_ASKS_FOR_A_LANGUAGE = re.compile(
    r"translat|tradu[cizt]|übersetz|vertaal|перев|翻[译訳譯]|번역|[英中日][文语語]|영어|language"
    r"|how (?:do you|to) say"
    r"|\b(?:in|into|to|en|auf|em) (?:\w{2,12}(?:ish|ese|ian|isch)|french|german|dutch|arabic"
    r"|korean|hindi|greek|hebrew|latin|thai|anglais|ingl[eéê]s)\b"
)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*+`", re.DOTALL)
_LATIN = re.compile("[a-z]+")
_WORD = re.compile(r"[^\W\d_]+")
_PHRASE_WORDS = 4
_FEWEST_LETTERS = 12
_SAME_SCRIPT = {"HIRAGANA": "CJK", "KATAKANA": "CJK"}


def signs_in(answer: str, task: str, instructions: str) -> Iterator[str]:
    answer, task, instructions = map(_prose, (answer, task, instructions))
    if _HEDGE.search(answer[:_OPENING]) or _HEDGE.search(answer[-_OPENING:]):
        yield "hedging"
    if _REFUSAL.search(answer[:_OPENING]):
        yield "refusal"
    if _repeats_itself(answer.split()):
        yield "repetition"
    if _differ_in_language(answer, task) and not _ASKS_FOR_A_LANGUAGE.search(task + instructions):
        yield "wrong language"


def _prose(text: str) -> str:
    return _CODE.sub("", text[:_READ]).lower().replace("\u2019", "'")


def _repeats_itself(words: list[str]) -> bool:
    """Over half of its phrases have come before."""
    phrases = [*zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False)]
    return len(phrases) > _PHRASE_WORDS and len({*phrases}) < len(phrases) / 2


def _differ_in_language(answer: str, task: str) -> bool:
    # An answer in any script may quote names in another.
    if _script_of(_LATIN.sub("", answer)) == _script_of(task) is not None:
        return False
    for of in (_script_of, _language_of):
        if (ours := of(answer)) and (theirs := of(task)) and ours != theirs:
            return True
    return False


def _script_of(text: str) -> str | None:
    letters = "".join(_WORD.findall(text[:_OPENING]))
    if letters.isascii():  # a short one may be a name, in any language
        return "LATIN" if len(text.split()) > _PHRASE_WORDS and letters else None
    names = (unicodedata.name(letter, "").partition(" ")[0] for letter in letters)
    ((script, count),) = Counter(_SAME_SCRIPT.get(name, name) for name in names).most_common(1)
    is_clear = count >= (_FEWEST_LETTERS if script == "LATIN" else _PHRASE_WORDS)
    return script if is_clear and count > len(letters) / 2 else None


def _language_of(text: str) -> str | None:
    """The one of whose common words it has the most, and at least three."""
    words = {*_WORD.findall(text)}
    counts = Counter({name: len(words & common) for name, common in BY_LANGUAGE.items()})
    (language, most), (_, next_most) = counts.most_common(2)
    return language if most > max(2, next_most) else None
