"""Redact several texts so that a reader can tell which of their secrets are the same."""

import re

from vouchgate.conversation.redaction import redact

_OPENING = "[redacted-"
_ALIAS = re.compile(r"\[redacted-\d+\]")
_SHORTEST_REPEAT = 6  # characters, under which a password is too like an ordinary word
# Not within a word or a tag. A word also starts after an escaped newline or tab.
_ALONE = r"(?:(?<![\w<])(?<!</)|(?<=\\[nrt]))(?:{})(?!\w)"


class Aliases:
    """A number for each secret. It comes from the secret's place, so it tells nothing of it."""

    def __init__(self) -> None:
        self._drafts: dict[str, str] = {}
        self._found_by_context: set[str] = set()

    def redact(self, text: str) -> str:
        """With draft numbers, which `settle` replaces. The text cannot forge one."""
        return redact(text.replace(_OPENING, f"&#91;{_OPENING[1:]}"), self._draft)

    def settle(self, document: str) -> str:
        """Number the secrets as they first appear, so that no start depends on what follows it.

        A password that was found by its name is also replaced where it stands without one.
        """
        if not self._drafts:
            return document
        repeated = [value for value in self._found_by_context if value in document]
        longest_first = "|".join(map(re.escape, sorted(repeated, key=len, reverse=True)))
        pattern = f"{_ALIAS.pattern}|{_ALONE.format(longest_first)}" if repeated else _ALIAS.pattern
        numbers: dict[str, int] = {}

        def settled(found: re.Match[str]) -> str:
            draft = self._drafts.get(found[0], found[0])
            return f"{_OPENING}{numbers.setdefault(draft, len(numbers) + 1)}]"

        return re.sub(pattern, settled, document)

    def _draft(self, value: str, needs_context: bool) -> str:
        if _ALIAS.fullmatch(value):  # two patterns have found it
            return value
        if needs_context and len(value) >= _SHORTEST_REPEAT:
            self._found_by_context.add(value)
        # As wide as any settled number, so that a clipped text stays within its bound.
        return self._drafts.setdefault(value, f"{_OPENING}{len(self._drafts):04}]")
