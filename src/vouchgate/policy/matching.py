"""Grade a reply against reference answers, with no model."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fractions import Fraction

from vouchgate.conversation import number_spellings
from vouchgate.conversation.numerals import in_digits, numbers_in
from vouchgate.conversation.thinking import without_thinking

_BOXED = re.compile(r"\\boxed\{((?>(?:[^{}]|\{[^{}]*+\})*))\}")
_MARKED = re.compile(
    r"(?:^####(?= *[-$\d])(?! *\d+[.)] +\S)|<answer>"  # "#### 2. Costs" is a heading
    r"|(?<!to find the )\b(?:answer|correct option|correct choice)[*_\" ]*+(?:is\b|would be\b|:)"
    r"|\b(?:antwort|réponse|respuesta|resposta|risposta|antwoord|ответ|उत्तर|الجواب|الإجابة)"
    r"(?: correct[ae]| corretta| correta)?[*_ ]*+(?::|(?:ist|lautet|est|es|is|é|è)\b)"
    r"|(?:答案|答え|正解|정답|答(?=:))[*_ ]*+[:是为為は은])(?>(?:[*_:\s]|\\\[|\$\$)*)"
    r"(?!step 1|(?<=\n)1[.)] +\S)([^\n]++)",  # working may follow "Answer:"
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|,? (?:because|since)\b|</answer>")
_FRACTION = re.compile(r"\\[dt]?frac(\{\d+\}|\d)(\{\d+\}|\d)")
# 2√3 is not 2, nor is 2^10.
_UNWORKED = re.compile(r"\D*?(?:\\sqrt|√|\d[\d./]*+ ?(?:\\sqrt|\\pi|[√π]|\^\{?-?\d))")
_LATEX_GROUPING = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d)")
_UNIT_POWER = re.compile(r"(?<=[A-Za-z}])\^(?:[23]|\{[23]\})(?!\d)")
_UNITS = "$€£¥₹₽₩元円% "
_PUNCTUATION = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
    | dict.fromkeys("\u3002\uff01\uff1f\u061f\u06d4\u0964", ". ")
    | dict.fromkeys("\u3001\uff0c\u060c", ", ")
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | dict.fromkeys("¡¿«»„「」『』【】\u200e\u200f", "")
    | {"\u2212": "-"}
)
_WIDE_GROUPING = re.compile(r"(?<=\d)\uff0c(?=\d{3}(?!\d))")
_VOWEL_POINTS = re.compile("[\u05b0-\u05bd\u064b-\u0652]")  # optional in Hebrew and Arabic
_TOKEN = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*\w*|[\w\u0900-\u0dff]+(?:\+\+|#)?")
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")
_ARTICLES = ("a", "an", "the")
_YES = "yes|true|ja|oui|sí|sì|да|نعم|はい|是的|是|对|正确"
_NO = "no|false|nein|nee|non|não|нет|لا|いいえ|不是|否|不对|不正确|错误"
_CHOICE = re.compile(
    rf"[*_]*\(?(\w|{_YES}|{_NO})[*_]*(?:[.,:;)!](?!(?a:\w))| *[\n\u2013\u2014]| - )", re.IGNORECASE
)
_VERDICT = re.compile(
    rf"(?<!not )(?<!not \*\*)(?<!n['\u2019]t )(?<!or )\b({_YES}|{_NO})[*_]*(?:[.,!]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_LEADING_LABEL = re.compile(
    r"[*_(\[\"'`$ ]*+(?:(?:option|choice) )?[*_(]*+(\w\d?)[*_]*+"
    r"(?:[).:,\]\"`$](?!\d)|'(?!\w)|$|\n| -| is\b|</|です|입니다|选项)",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"(?:[(*]|(?i:option|choice|pick|choose) )([A-Z])\b"
    r"|(?<![A-Za-z])([A-Z])(?:[.):](?![A-Za-z])|$)",
    re.A,
)
_RULED_OUT = re.compile(r"\b[Nn]ot (?:option |choice )?[*(]*[A-Z]\b")
_TOO_COMMON = re.compile(r"[a-z]?|yes|no")
# Where writers differ: "D.C." and "DC", "5 km" and "5km".
_OPTIONAL_SPACE = re.compile(r"(?<=\b[a-z]) (?=[a-z]\b)|(?<=\d) (?=[a-z])")
_FORMULA = re.compile(r"[\w)] ?[+*=^<>] ?[\w({-]|\w\(|\\[a-z]{2}|\b[a-z] ?[-/] ?\d")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|(?:\d\d?[ -]\w{3,9}|\w{3,9} \d\d?,?)[ -]\d{4}")
_MOST_WORDS = 8
_TOLERANCE = Fraction(1, 10**9)  # for a reference that went through a float


def readings(reference: str) -> set[Fraction]:
    """What a reference may mean as a number: none, one, or two for such as 1,234."""
    text = number_spellings.han_in_digits(_plain(reference)).lower().removesuffix(".").strip(_UNITS)
    text = text.removesuffix(".")
    text = re.sub(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))", "", text)
    spellings = {text, number_spellings.respelled(text)}
    if re.fullmatch(r"-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+", text):
        spellings.add(text.replace(".", "").replace(",", "."))
    elif re.fullmatch(r"-?[1-9]\d{0,2}(?:\.\d{3}){2,}", text):
        spellings.add(text.replace(".", ""))
    return {value for value in map(in_digits, spellings) if value is not None}


def by_number(reply: str, references: Iterable[str]) -> bool:
    text = _plain(reply)
    given = {final_number(text), final_number(number_spellings.with_marks_swapped(text))}
    return any(
        abs(number - expected) <= _TOLERANCE * min(abs(expected), Fraction(1000))
        for number in given
        if number is not None
        for reference in references
        for expected in readings(reference)
    )


def final_number(reply: str) -> Fraction | None:
    """The number that the reply marks as its answer, or else its last."""
    text = _UNIT_POWER.sub("", number_spellings.respelled(_plain(reply)))
    result = number_spellings.han_in_digits(marked_answer(text)).rpartition("=")[2]
    if marked := numbers_in(result):
        return None if _UNWORKED.match(result) else marked[0]
    return numbers[-1] if (numbers := numbers_in(number_spellings.han_in_digits(text))) else None


def by_exact_match(reply: str, references: Iterable[str]) -> bool:
    """Match the reply's marked answer exactly, or else all of the reply, or its last line."""
    text = _plain(reply)
    answers = [marked] if (marked := marked_answer(text)) else [text, text.rpartition("\n")[2]]
    if choice := _CHOICE.match(answers[0]):
        answers.append(choice[1])
    elif len(verdicts := {*map(_meaning, _VERDICT.findall(answers[0]))}) == 1:
        answers += verdicts
    return not {*map(_meaning, answers)}.isdisjoint(map(_meaning, references))


def _meaning(answer: str) -> str:
    """A file's `true` is a model's "yes"."""
    words = plain_words(answer)
    joined = words if words.isascii() else words.replace(" ", "")
    return "yes" if joined in _YES.split("|") else "no" if joined in _NO.split("|") else words


def by_containing(reply: str, references: Iterable[str]) -> bool:
    words = f" {plain_words(_plain(reply))} "
    return any(
        # Korean joins its particles to the word.
        f" {wanted}{'' if '가' <= wanted[-1:] <= '힣' else ' '}" in words
        or f" {_OPTIONAL_SPACE.sub('', wanted)} " in _OPTIONAL_SPACE.sub("", words)
        for wanted in map(plain_words, references)
    )


def chosen(reply: str, choices: Sequence[tuple[str, str]]) -> int | None:
    """The index of the one choice that the reply picks, by its label or else by its text."""
    text = _plain(reply)
    lines = text.splitlines() or [""]
    labelled = [line for line in lines if _LEADING_LABEL.match(line.lstrip("- "))]
    parts = [text, lines[-1]]
    if len(labelled) > 1:  # it goes through the choices, and picks before or after that
        parts = [line for line in (lines[-1], lines[0]) if line not in labelled]
        parts += labelled[-1:] if len(labelled) > len(choices) else []
        first = _LEADING_LABEL.match(lines[0])
        parts += lines[:1] if first and first[1].upper() != choices[0][0].upper() else []
        parts += lines[:1] if len(labelled) < len(choices) else []
    marked: list[str] = _BOXED.findall(text) or _MARKED.findall(text)
    for part in filter(None, [*marked[-1:], *parts]):
        if len(picked := _picked(re.sub(r"\\text\w*\{(.*?)\}", r"\1", part), choices)) == 1:
            return picked[0]
    return None


def _picked(text: str, choices: Sequence[tuple[str, str]]) -> list[int]:
    labels = [label.upper() for label, _ in choices]
    if (found := _LEADING_LABEL.match(text)) and found[1].upper() in labels:
        is_list = re.match(r"\W*(?:(?:and|or) )?\(?[A-Z](?:[).,]|$)", text[found.end() :])
        if is_list and not by_containing(text, [choices[labels.index(found[1].upper())][1]]):
            return []
        return [labels.index(found[1].upper())]
    if same := [
        index for index, (_, body) in enumerate(choices) if plain_words(body) == plain_words(text)
    ]:
        return same
    text = _RULED_OUT.sub("", text)
    named = {first or second for first, second in _LABEL.findall(text)}
    named.update(re.findall(r"\b([A-Z]),? (?:or|and|because)\b", text))
    held = [index for index, (_, body) in enumerate(choices) if by_containing(text, [body])]
    # "New York" does not also pick "York".
    held = [
        index
        for index in held
        if not any(by_containing(choices[i][1], [choices[index][1]]) for i in held if i != index)
    ]
    # The C of "vitamin C." is no label.
    named -= {word for index in held for word in choices[index][1].split()[1:]}
    return [index for index, label in enumerate(labels) if label in named] or held


def boxed(text: str) -> str | None:
    found: list[str] = _BOXED.findall(text)
    return found[-1] if found else None


def is_telling(reference: str, question: str) -> bool:
    """Whether containing this reference proves anything: it is not common, nor in the question."""
    return not _TOO_COMMON.fullmatch(_meaning(reference)) and not by_containing(
        question, [reference]
    )


def has_many_wordings(reference: str) -> bool:
    """Whether the reference is a sentence, a date or a formula, whose words settle nothing."""
    is_long = len(plain_words(reference).split()) > _MOST_WORDS
    return is_long or bool(_DATE.fullmatch(reference) or _FORMULA.search(reference))


def _plain(text: str) -> str:
    text = _WIDE_GROUPING.sub(",", without_thinking(text)).translate(_PUNCTUATION)
    text = _LATEX_GROUPING.sub(",", text.replace("\\$", "$"))
    text = re.sub(r"(?<![\w)%])\u2013(?=\d)", "-", text)  # a dash for a minus
    text = re.sub(r"(?<=\d)(?=\\[dt]?frac)", " ", text)  # a mixed number
    return _FRACTION.sub(lambda m: f"{m[1].strip('{}')}/{m[2].strip('{}')}", text).strip()


def marked_answer(text: str) -> str:
    marked: list[str] = _BOXED.findall(text) or _MARKED.findall(text)
    return _SENTENCE_END.split(marked[-1])[0] if marked else ""


def plain_words(text: str) -> str:
    """The text without case, punctuation or a leading article."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    text = re.sub("[\u0964\u0965]", " ", _VOWEL_POINTS.sub("", text))
    text = re.sub(r"(?<=\d),(?=\d\d?(?!\d))", ".", number_spellings.in_ascii_digits(text))
    words = _TOKEN.findall(_UNSPACED.sub(r" \1 ", text)) or text.split()
    return " ".join(words[1:] if len(words) > 1 and words[0] in _ARTICLES else words)
