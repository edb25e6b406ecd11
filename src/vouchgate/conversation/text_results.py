"""How clients return a tool's result in a user message, and a person's words inside one."""

import re

from vouchgate.conversation.injected import written_by_person
from vouchgate.conversation.messages import Message, Text

_PLAIN_HEADER = (
    r"\[(?P<named>[\w.-]{1,64})(?:\]| (?s:.*?)\]) Result:"  # Cline and its forks quote the command
    r"|EXECUTION RESULT of \[(?P<ran>[\w.-]{1,64})\]:"  # OpenHands
    r"|(?=<returncode>|<exception>|The last command <command>)"  # mini-swe-agent
    r"|(?=(?:Call id: .{1,80}\n)?Error:\n(?s:.*?)\nNow let's retry)"  # smolagents
    r"|<(?P<tag>(?:tool|function)[_-](?:use_)?(?:result|response|output)s?|observation)"
    r"(?: [^<>]{0,200})?>"
)
# A person might write these too, so they count only after a call.
_LOOSE_HEADER = (
    r"(?:Call id: .{1,80}\n)?(?i:observation)(?: \d{1,3})?:"  # ReAct, smolagents, SWE-agent
    r"|\[?(?i:(?:tool|function) (?:result|output|response))\b[^:\n\]]{0,80}[:\]]:?"
    r"|(?=(?i:tool|function) error:)"
)
HEADER = re.compile(rf"\s{{0,9}}(?:{_PLAIN_HEADER}|(?P<loose>{_LOOSE_HEADER}))")
_NEXT_HEADER = re.compile(
    r"\n(?=\[[\w.-]{1,64}(?: .{0,300})?\] Result:|EXECUTION RESULT of \[|<tool_(?:result|response))"
)
_PROMPT = re.compile(r"\(Open file: .*\)\n\(Current directory: .*\)\nbash-\$\Z")  # SWE-agent
_LONGEST_PROMPT = 1000

PERSONS_TAGS = ("task", "feedback", "answer", "user_message", "user_query")
_TAGGED = re.compile(rf"\s{{0,9}}<({'|'.join(PERSONS_TAGS)})>")
_INTRODUCED = re.compile(
    r"(?:The user (?:has |also )?(?:provided|denied|approved)|New (?:instructions|message))"
    rf"[^\n<]{{0,200}}\n({_TAGGED.pattern})"
)
_NEW_TASK = "New task:"  # smolagents


def header_of(message: Message) -> re.Match[str] | None:
    for part in message.parts:
        if type(part) is Text:
            return HEADER.match(part.text)
    return None


def own_blocks(message: Message) -> list[str]:
    """The message's text blocks, without those that the client adds to every message."""
    texts = (part.text for part in message.parts if type(part) is Text)
    return [*filter(None, map(written_by_person, texts))]


def outputs_in(message: Message, most: int) -> list[str]:
    """Up to `most` results, without their headers."""
    text = "\n".join(own_blocks(message))
    return [*map(_output, _NEXT_HEADER.split(text, most - 1) if most > 1 else [text])]


def _output(text: str) -> str:
    if header := HEADER.match(text):
        text = text[header.end() :].strip().removesuffix(f"</{header['tag']}>")
    if text.endswith("bash-$") and (prompt := _PROMPT.search(text, len(text) - _LONGEST_PROMPT)):
        text = text[: prompt.start()]
    return text.strip()


def persons_words(text: str, *, is_expected: bool) -> str | None:
    """What a person wrote inside a result.

    A file may hold the same tags, so they need the client's introduction unless `is_expected`.
    """
    if is_expected and text.startswith(_NEW_TASK):
        return text
    if is_expected and (tag := _TAGGED.match(text)):
        return text[tag.end() :].partition(f"</{tag[1]}>")[0].strip()
    # After a command's output, only the very end is the client's.
    find = _INTRODUCED.search if is_expected or text.endswith("</feedback>") else _INTRODUCED.match
    found = find(text)
    return persons_words(text[found.start(1) :], is_expected=True) if found else None
