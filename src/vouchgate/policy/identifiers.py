"""Finds the identifiers in a call that the model was never told."""

import re
from collections.abc import Iterator

import msgspec

from vouchgate.conversation.calls import arguments_of, leaves, name_words, object_in
from vouchgate.conversation.messages import Text, ToolCall, ToolResult
from vouchgate.conversation.request import Request
from vouchgate.conversation.text_steps import with_text_steps
from vouchgate.policy.actions import commands_of, unwrapped

# Fields that describe a call, and fields of prose. Each is known by the last word of its name.
PROSE = frozenset(
    "body text content message description summary subject title note notes comment reason memo"  # noqa: SIM905
    " justification explanation thought prompt caption html markdown".split()
)
_ID_FIELDS = frozenset(
    "id ids uuid iban account phone mobile sku number recipient recipients issue ticket"  # noqa: SIM905
    " channel ip".split()
)
# What the model may work out or make up.
_FREE_FIELDS = frozenset(
    "amount price total quantity count date time timestamp timeout password idempotency name"  # noqa: SIM905
    " filename path branch tag version limit ms nonce cents color colour".split()
)
_SCRIPT_FIELDS = frozenset(("command", "commands", "cmd", "script", "chars", "input"))
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++\.[\w.-]++|\bhttps?://[^\s\"'<>]++")
_CODE = re.compile(r"#?\w[\w-]*+")
_LONG_NUMBER = re.compile(r"\d{4}")
_HASH = re.compile(r"(?=\D*+\d)(?:[a-z]{1,8}-)?[0-9a-f-]{12,}")  # or a cloud's `vol-0a1b...`
_BOOKING_CODE = re.compile(r"[A-Z]{6}")
_ROW_ID = re.compile(r"(?i)\b(?:where|and|or) [\w.]{0,40}(?<![a-z])id ?= ?'?([\w-]*?\d[\w-]*+)")
_PHONE_OR_IBAN = re.compile(r"\+\d[\d ().-]{6,20}|[A-Z]{2}\d\d(?: [A-Z\d]{1,4}){3,8}")
_DATE_OR_MEASURE = re.compile(
    r"\d{4}-\d\d(?:-\d\d(?:T[\d:.Z+-]*+)?)?|\d\d?-\w{1,3}-\d{4}|\d++(?:[a-zA-Z]{1,3}|x\d++)?"
    r"|\d{8}T\d{6}Z?"
)
_ORIGIN = re.compile(r"https?://(?:www\.)?([^/?#]*+)")
_BLANK_ESCAPE = re.compile(r"\\(?:[nrt]|u001b\[[\d;]*+m)")
_CHARACTER_ESCAPE = re.compile(r"\\u([\da-f]{4})")
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_GAP = r"[ ().-]{0,2}"
_NO_MORE = r"(?!-\w{0,12}\d|\.0?[1-9])"  # `A-12` only begins `A-12-3`, as `12` does `12.50`
_MAX_SEARCHES = 200


def ungrounded(call: ToolCall, request: Request) -> list[str]:
    """The call's identifiers that are in no instruction, tool schema, user message or result."""
    identifiers = list(dict.fromkeys(_identifiers(unwrapped(call))))
    if not identifiers:
        return []
    told = "\n".join(_told(request)).lower()
    if (plain := _unescaped(told)) != told:
        told = f"{told}\n{plain}"
    # Each search reads the whole history, so a long list is first looked up among its tokens.
    if len(identifiers) > 8:
        tokens = {token.lstrip("#") for token in _CODE.findall(told)} | set(_ADDRESS.findall(told))
        identifiers = [name for name in identifiers if name.lower().lstrip("#") not in tokens]
    return [
        name
        for index, name in enumerate(identifiers)
        if index >= _MAX_SEARCHES or not _appears(name, told)
    ]


def is_prose(key: str) -> bool:
    return not PROSE.isdisjoint(name_words(key)[-1:])


def _unescaped(text: str) -> str:
    """Without JSON's escapes, a terminal's colours, and a URL's way to write `@`."""
    text = _BLANK_ESCAPE.sub(" ", _COLOUR.sub(" ", text))
    text = _CHARACTER_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)).lower(), text)
    return text.replace("\\/", "/").replace("%40", "@")


def _identifiers(call: ToolCall) -> Iterator[str]:
    commands = commands_of(call)
    for command in commands:
        # A sentence, such as a commit's message, is free text. A JSON body is not.
        for word in command.words[1:]:
            if " " not in word or word.startswith("{"):
                yield from _addresses(word)
                if _HASH.fullmatch(word):
                    yield word
        yield from _ROW_ID.findall(" ".join((*command.words, command.fed)))
    for name, given in leaves(arguments_of(call)):
        if commands and name in _SCRIPT_FIELDS:
            continue
        for key, value in leaves({name: object_in(given) or given}):
            if not (isinstance(value, bool) or is_prose(key)):
                yield from _in_field(name_words(key), value)
                yield from _ROW_ID.findall(str(value))


def _in_field(key: list[str], value: object) -> list[str]:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip()
    if "idempotency" in key or (key in (["request", "id"], ["number"]) and len(text) < 3):
        return []
    if key[-2:] in (["zone", "id"], ["timezone", "id"]) and "/" in text:
        return []
    if key[-1:] == ["id"] and _BOOKING_CODE.fullmatch(text):
        return [text]
    is_id = not _ID_FIELDS.isdisjoint(key[-1:]) or key[-2:] == ["issue", "key"]
    if is_id and len(text) <= 64 and re.search(r"\d|\w_\w", text):
        return _addresses(text) or [text] if text.count(" ") < 1 or _spaced(text) else _codes(text)
    if not isinstance(value, str) or not _FREE_FIELDS.isdisjoint(key[-1:]):
        return []
    if _PHONE_OR_IBAN.fullmatch(text):
        return [text]
    return _addresses(text) or ([] if " " in text or "/" in text else _codes(text, whole=True))


def _spaced(text: str) -> bool:
    return bool(_PHONE_OR_IBAN.fullmatch(text)) or not any(map(str.isalpha, text))


def _codes(text: str, *, whole: bool = False) -> list[str]:
    return [
        code
        for code in _CODE.findall(text)
        if (code == text or not whole)
        and _LONG_NUMBER.search(code)
        and not (_DATE_OR_MEASURE.fullmatch(code) and not (code.isdigit() and len(code) > 6))
    ]


def _addresses(text: str) -> list[str]:
    return [found.rstrip(".,;)") for found in _ADDRESS.findall(text)]


def _told(request: Request) -> Iterator[str]:
    yield from (part.text for part in request.system)
    for tool in request.tools:
        yield tool.description
        yield msgspec.json.encode(tool.schema).decode()
    for message in request.messages:
        if message.role != "assistant":
            yield from (part.text for part in message.parts if isinstance(part, Text | ToolResult))
    if request.tools:
        return
    for message, read in zip(request.messages, with_text_steps(request), strict=True):
        if message.role == "assistant" and read.role == "tool":  # a result written into its call
            yield from (part.text for part in read.parts if type(part) is ToolResult)


def _appears(identifier: str, told: str) -> bool:
    text = identifier.lower().lstrip("#")
    if origin := _ORIGIN.match(text):
        # An API's address is put together from a known host and known words.
        host = origin[1].removeprefix("api.")
        ids = [word.lstrip("#") for word in _CODE.findall(text[origin.end() :])]
        local = host.partition(":")[0] in ("localhost", "127.0.0.1")
        return (local or _is_token(re.escape(host), told, "(?<![\\w-])")) and all(
            _is_token(re.escape(code), told) for code in ids[:16]
        )
    if "@" in text:
        return text in told and _is_token(re.escape(text), told, r"(?<![\w.+-])")
    if text in told and _is_token(re.escape(text) + _NO_MORE, told):
        return True
    bare = re.sub(r"[ ().+-]", "", text)
    if not 7 <= len(bare) <= 40:
        return False
    # A phone number may have been given without its country's code.
    forms = [bare[skip:] for skip in range(4 if text[0] == "+" and len(bare) > 9 else 1)]
    patterns = ("0?" * (form != bare) + _GAP.join(map(re.escape, form)) for form in forms)
    return any(_is_token(pattern + _NO_MORE, told) for pattern in patterns)


def _is_token(pattern: str, told: str, before: str = r"(?<!\w)") -> bool:
    # ASCII, since Chinese and Japanese put no space around an identifier.
    return bool(re.search(rf"{before}{pattern}(?!\w|\.\w(?<=[a-z]\.[a-z]))", told, re.ASCII))
