"""Remove what clients change, in the middle of a turn, in text that they have sent before."""

import re

_OPENS, _CLOSES = "<environment_details>", "</environment_details>"  # Cline, Roo Code, Kilo Code
_SLACK = 9
# OpenCode wraps a message so while it is the newest.
_QUEUED = "<system-reminder>\nThe user sent the following message:\n"
_QUEUED_END = "\n\nPlease address this message"

_MINUTES = re.compile(r":[0-5]\d")
_CLOCK = re.compile(
    r"(?:(?:current|local)[ _](?:date|time)|\btime(?:stamp)?(?::|>| is\b| now\b)|\bit is now)"
    r"[^\n\d]{0,40}\n?[^\n\d]{0,20}\d[^\n]{0,40}?:[0-5]\d[^\n<]{0,60}",
    re.I,
)
_TODO_LIST = re.compile(
    r"\n\n?(?:#{1,4} |<)?(?:current |your )?to-?dos?(?:[ _]list)?[:>]?"
    r"(?:\s{1,9}(?:[-*|]|\d{1,3}[.)]|\[.\]|\(empty\)|\(none\))[^\n]*)+(?:\n</todo\w{0,9}>)?",
    re.I,
)
_TODO_WORDS = ("odo", "ODO", "o-do")


def without_environment(text: str) -> str:
    """Without the editor's state at its end, which clients refresh, or drop from old messages."""
    if text.find(_CLOSES, -len(_CLOSES) - _SLACK) < 0:
        return text
    before, opening, _ = text.rpartition(_OPENS)
    return before.rstrip() if opening else text


def unqueued(text: str) -> str:
    if not text.startswith(_QUEUED):
        return text
    return text[len(_QUEUED) :].rpartition(_QUEUED_END)[0] or text


def steady_instructions(text: str) -> str:
    """Without the time of day and the list of things to do."""
    text = _without_clocks(text)
    return _TODO_LIST.sub("", text) if any(word in text for word in _TODO_WORDS) else text


def _without_clocks(text: str) -> str:
    """`_CLOCK` is slow, so it is tried only around the first and the last few times."""
    times = [found.start() for found in _MINUTES.finditer(text)]
    for at in sorted({*times[:8], *times[-8:]}, reverse=True):
        if clock := _CLOCK.search(text, max(0, at - 120), at + 70):
            text = text[: clock.start()] + text[clock.end() :]
    return text
