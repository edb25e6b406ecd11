"""Reasoning that a server left in a reply's text, for want of a parser for its model."""

import re

from msgspec import structs

from vouchgate.conversation.messages import Part, Reasoning, Text
from vouchgate.conversation.reply import Reply

_TAG = r"(?:\w{1,20}[:|]|[a-z]{1,20}_(?=think>))?(?i:think(?:ing|_fast|_faster)?|thought|reasoning)"
# How a block opens, and how it ends. A server may strip gpt-oss's markers, and leave their words.
_MARKS = {
    rf"<{_TAG}>": rf"</{_TAG}>",
    r"\[THINK\]": r"\[/THINK\]",
    "◁think▷": "◁/think▷",
    r"(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>": r"(?:<\|end\|>\s?)?"
    r"(?:<\|start\|>assistant)?"
    r"<\|channel\|>final<\|message\|>",
    r"analysis(?=(?:We|The|User|I|Need|They)\b)": r"(?<!\w)assistantfinal",
    r"<\|channel>thought": r"<channel\|>",
    r"<\|START_THINKING\|>": r"<\|END_THINKING\|>",
    r"<\|inner_prefix\|>": r"<\|inner_suffix\|>",
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>",
    r"<\|think\|>": r"<\|end\|><\|begin\|>assistant<\|content\|>",
    "<unused94>thought": "<unused95>",
}
# Some models that think also mark out their answer.
_ANSWER_MARKS = re.compile(
    r"\s*+(?:<(?:answer|response)>|<\|(?:START_RESPONSE|begin_of_solution|begin_of_box)\|>)?(.*)"
    r"(?:</(?:answer|response)>|<\|(?:END_RESPONSE|end_of_solution|end_of_box)\|>"
    r"|\[END FINAL RESPONSE\])\s*",
    re.DOTALL,
)
_OPENS = re.compile("|".join(_MARKS))
_CLOSES = re.compile("|".join([*_MARKS.values(), r"\[BEGIN FINAL RESPONSE\]"]))
_MID_SENTENCE = re.compile(r"""(?:[^.!?\s] |[\s(]["'])\Z""")
_SPACE = re.compile(r"[\s\ufeff]*")


def split_thinking(text: str) -> tuple[str, str] | None:
    """The reasoning that the text begins with, and the rest. None if it begins with none."""
    thoughts, place = [], _after_space(text, 0)
    while opened := _OPENS.match(text, place):  # some models think twice
        closed = _CLOSES.search(text, opened.end())
        thoughts.append(text[opened.end() : closed.start() if closed else None])
        place = _after_space(text, closed.end()) if closed else len(text)
    if thoughts:
        return "\n".join(thoughts), text[place:]
    if not (closed := _CLOSES.search(text)):
        return None
    thought, rest = text[: closed.start()], text[closed.end() :]
    # A template that opens the block itself leaves only its end. An answer may also quote that.
    is_code = thought.count("```") % 2 or thought.rpartition("\n")[2].count("`") % 2
    is_in_prose = _MID_SENTENCE.search(thought[-2:]) and rest.startswith(tuple(" \"'.,)"))
    is_quoted = is_code or is_in_prose or _OPENS.search(thought)
    return None if is_quoted else (thought, rest.lstrip())


def may_begin_thinking(start: str) -> bool:
    """For a stream, whose first chunk may hold only a piece of a mark."""
    head = start[_after_space(start, 0) :]
    is_open = head.startswith(("<", "[", "◁")) or "analysis".startswith(head[:8])
    return bool(start) and (is_open or split_thinking(start) is not None)


def without_thinking(text: str) -> str:
    """The text with no reasoning in it, wherever that stands. Marks that code quotes stay."""
    if split := split_thinking(text):
        text = split[1]
    kept, start, place, fences = [], 0, 0, 0
    while opened := _OPENS.search(text, place):
        before = text[place : opened.start()]
        fences += before.count("```")
        line = before.rpartition("\n")[2]
        place = opened.end()
        if not (fences % 2 or line.count('"') % 2 or line.endswith(("'", "`"))):
            kept.append(text[start : opened.start()])
            closed = _CLOSES.search(text, place)
            start = place = closed.end() if closed else len(text)
    return "\n".join([*kept, text[start:]])


def _after_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def with_thinking_apart(reply: Reply) -> Reply:
    """The same reply, if its text holds no reasoning."""
    for place, part in enumerate(reply.parts):
        if isinstance(part, Text):
            if not (split := split_thinking(part.text)):
                break
            thought, rest = split
            parts: list[Part] = [Reasoning(thought)] if thought.strip() or not rest else []
            parts += [Text(rest)] if rest else []
            before, after = reply.parts[:place], reply.parts[place + 1 :]
            return structs.replace(reply, parts=(*before, *parts, *after))
    return reply


def with_bare_answer(reply: Reply) -> Reply:
    """For the reply of a judge that has thought."""
    if not (marked := _ANSWER_MARKS.fullmatch(reply.text)):
        return reply
    others = (part for part in reply.parts if not isinstance(part, Text))
    return structs.replace(reply, parts=(*others, Text(marked[1].strip())))


def only_thinks(reply: Reply) -> bool:
    thinks = any(isinstance(part, Reasoning) for part in reply.parts)
    return thinks and not reply.text.strip() and not reply.calls
