"""Rewrite the numbers of other languages, and of mathematics, so that `numerals` can read them."""

import re
import unicodedata
from fractions import Fraction

from vouchgate.conversation.numerals import in_digits

_MARKS = str.maketrans("\u066b\u066c\uff0e\uff0d\uff0f\uff05\u066a", ".,.-/%%")
_START, _END = r"(?<![\d.])(?<!\d,)", r"(?![.,]?\d)"
_GROUPED = re.compile(
    rf"{_START}([1-9]\d{{0,2}}(?:[ '\u2019]\d{{3}})+(?!-[a-z])"  # 1 234
    rf"|[1-9]\d{{0,2}}(?:(?:\.\d{{3}}){{2,}}|\.\d{{3}}(?=,\d))"  # 1.234.567, 1.234,5
    rf"|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[.,](\d+))?{_END}"  # 1,23,456
)
# Not 1,234, nor the pair in (3,4).
_DECIMAL_COMMA = re.compile(
    rf"{_START}(?!(?<=[(\[])\d+,\d+[)\]])(?![1-9]\d{{0,2}},\d{{3}}\b)(\d+),(\d+){_END}"
)
_EITHER = re.compile(rf"{_START}([1-9]\d{{0,2}})([.,])(\d{{3}}){_END}")
_VULGAR = re.compile("[\u00bc-\u00be\u2150-\u215e]")
_MIXED = re.compile(rf"{_START}(?<!/)(\d{{1,3}}) {{1,2}}(\d\d?)/([1-9]\d?)(?![\d/])")
_TIMES_TEN = re.compile(
    r"(?<=\d) ?(?:[\u00d7x*·]|\\times|\\cdot) ?10(?:\^\{?(-?\d\d?)\}?|(⁻?[⁰¹²³⁴-⁹]{1,2}))(?!\d)"
)
_POWERS = {
    3: r"тыс(?:яч[аи]?)?|tausend|हज़ार|हजार",
    5: r"lakhs?|लाख",
    6: r"millionen|millions|mill[óo]n(?:es)?|milh(?:ão|ões)|milion[ei]|miljoen|mio|млн|миллион\w*",
    7: r"crores?|करोड़",
    9: r"milliard(?:e|en|s)?|miliard[oi]|miljard|mrd|млрд|миллиард\w*",
}
# Common words of languages that write a decimal comma, none of which is also English.
_COMMA_LANGUAGE = re.compile(
    r"[\u0400-\u04ff]{3}|¿|\b(?:ist|sind|und|wie|beträgt|ergibt|kostet|antwort|ergebnis|hat(?= \d)"
    r"|est(?= \d| de)|sont|combien|réponse|donc|es|hay(?= \d)|son(?= \d)|tiene|respuesta|resultado"
    r"|é|são|resposta|quantos?|è|sono|risposta|quanti|het|zijn|hoeveel|antwoord|jest|wynosi)\b",
    re.IGNORECASE,
)
_HAN_DIGITS = "零〇一二两兩三四五六七八九"
_HAN_SCALES = {"亿億억": 10**8, "万萬만": 10**4, "千천": 1000, "百": 100, "十": 10}
_HAN_SCALE = "".join(_HAN_SCALES)
_SCALED = re.compile(
    rf"{_START}(?:\d{{1,9}}(?:\.\d{{1,9}})?[{_HAN_SCALE}]{{1,2}}(?![米克瓦卡])){{1,6}}\d{{0,4}}"
)
_HAN = re.compile(rf"[{_HAN_DIGITS}十][{_HAN_DIGITS}十百千万萬亿億]{{0,30}}")


def in_ascii_digits(text: str) -> str:
    return re.sub(r"(?![0-9])\d", lambda found: str(int(found[0])), text.translate(_MARKS))


def respelled(text: str) -> str:
    """Write other languages' digits, grouping and decimal marks as English does."""
    text = in_ascii_digits(text)
    text = _GROUPED.sub(lambda m: re.sub(r"\D", "", m[1]) + (f".{m[2]}" if m[2] else ""), text)
    text = _DECIMAL_COMMA.sub(r"\1.\2", text)
    for power, words in _POWERS.items():
        text = re.sub(rf"(?i)(?<=\d) (?:{words})(?!\w)", f"e{power}", text)
    text = _TIMES_TEN.sub(lambda m: "e" + (m[1] or _in_full(m[2])), text)
    text = _MIXED.sub(_as_one_fraction, _VULGAR.sub(lambda m: " " + _in_full(m[0]), text))
    return _SCALED.sub(_han_in_digits, text).strip()


def _in_full(signs: str) -> str:
    return unicodedata.normalize("NFKC", signs).translate({0x2044: "/", 0x2212: "-"})


def _as_one_fraction(found: re.Match[str]) -> str:
    whole, above, below = map(int, found.groups())
    return f"{whole * below + above}/{below}" if above < below else found[0]


def with_marks_swapped(text: str) -> str:
    """In a language with a decimal comma, 1.234 may be thousands and 1,234 a decimal."""
    if not _COMMA_LANGUAGE.search(text):
        return text
    return _EITHER.sub(lambda m: m[1] + ("." if m[2] == "," else "") + m[3], text)


def may_be_thousands(number: str, context: str) -> bool:
    return "." in number and bool(_EITHER.fullmatch(number) and _COMMA_LANGUAGE.search(context))


def han_in_digits(text: str) -> str:
    """Rewrite Chinese and Japanese numerals, unless there are digits: they also occur in words."""
    text = re.sub(rf"(?:[负負]|零下)(?=[\d{_HAN_DIGITS}十])", "-", text)
    if re.search(r"\d", text):
        return text
    has_others = any(found != "一" for found in _HAN.findall(text))
    return _HAN.sub(lambda m: m[0] if has_others and m[0] == "一" else _han_in_digits(m), text)


def _han_in_digits(found: re.Match[str]) -> str:
    value = _read_han(found[0])
    return found[0] if value is None else f"{float(value):.15g}".replace("e+", "e")


def _read_han(text: str) -> Fraction | None:
    for signs, scale in _HAN_SCALES.items():
        if len(parts := re.split(f"[{signs}]", text)) == 2:
            head, tail = parts
            times = _read_han(head) if head else Fraction(1)
            rest = _read_han(tail.lstrip("零〇")) if tail else Fraction(0)
            if times is None or rest is None or rest >= scale:
                return None
            # 三万五 is 35,000 in Chinese, but 百五 is 105 in Japanese.
            return None if len(tail) == 1 and 0 < rest < 10 < scale else times * scale + rest
    if len(text) == 1 and text in _HAN_DIGITS:
        return Fraction(2 if text in "两兩" else unicodedata.numeric(text))
    return in_digits(text)
