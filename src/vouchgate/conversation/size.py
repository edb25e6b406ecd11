"""Estimate a prompt's size without a tokenizer."""

import math
import re
from itertools import filterfalse

import msgspec
from propcache.api import cached_property

from vouchgate.conversation.messages import Text, ToolCall, ToolResult, parts_in
from vouchgate.conversation.request import Request

_TOKENS_PER_MESSAGE = 8
_SMALLEST_CUT_PROMPT = 2000
_USUAL_TOKEN_CHARACTERS = 5  # at most: counting is slow, and is spared where a report is usual
# Tokenizers take at most three digits at once, and a separator by itself.
_NUMBER_TOKEN = re.compile(r"[0-9]{1,3}|(?<=[0-9])[,;.:|/-](?=[0-9])")
_DIGIT_OR_SEPARATOR = re.compile(r"[0-9]|(?<=[0-9])[ ,;.:|/-](?=[0-9])")
# Whole words. A list of all of a long prompt's would take twenty times its memory.
_STRETCH = re.compile(r"\S.{0,65536}+\S*+", re.DOTALL)
_USUAL_WINDOWS = tuple(2**power for power in range(10, 19))  # each is half of the next
_KEPT_TOKENS = 4
_WELL_UNDER = 0.75


class PromptSize:
    """Estimates of a prompt's tokens, without reasoning, which most chat templates drop."""

    def __init__(self, request: Request, system_prompt: str | None = None) -> None:
        self._request = request
        self._system_prompt = system_prompt or ""
        self._framing = _TOKENS_PER_MESSAGE * (len(request.messages) + 1)
        # The size that a request arrived in settles most questions, with its history unread.
        self._most_bytes: float = math.inf
        if (origin := request.origin) and origin.decoded.messages is request.messages:
            arrived = sum(map(len, origin.fields.values()))
            # A tool's description may have grown in decoding.
            added = [self._system_prompt, *(tool.description for tool in request.tools)]
            self._most_bytes = arrived + len("".join(added).encode())

    @cached_property
    def _pieces(self) -> list[str]:
        request = self._request
        pieces = [self._system_prompt, *(block.text for block in request.system)]
        for tool in request.tools:
            pieces += (tool.name, tool.description, msgspec.json.encode(tool.schema).decode())
        for part in parts_in(request.messages):
            if type(part) is Text or type(part) is ToolResult:
                pieces.append(part.text)
            elif type(part) is ToolCall:
                pieces += (part.name, part.arguments)
        return pieces

    @cached_property
    def _length(self) -> int:
        return sum(map(len, self._pieces)) + len(self._pieces) - 1

    @cached_property
    def _collapsed(self) -> str:
        stretches = _STRETCH.finditer(" ".join(self._pieces))
        return " ".join(" ".join(stretch[0].split()) for stretch in stretches)

    @cached_property
    def high(self) -> int:
        wide = filterfalse(str.isascii, self._pieces)
        size = self._length + sum(len(piece.encode()) - len(piece) for piece in wide)
        return size // 3 + self._framing

    @cached_property
    def likely(self) -> int:
        return len(self._collapsed.encode()) // 4

    @property
    def typical(self) -> int:
        return self.likely + self._framing

    def _surely_fits(self, tokens: int) -> bool:
        return self._most_bytes / 3 + self._framing <= tokens or self.high <= tokens

    def exceeds(self, window: int) -> bool:
        return not self._surely_fits(window - 1) and self.likely >= window

    def room_in(self, window: int, requested: int) -> int:
        """Tokens left for a reply. Erring low matters: vLLM refuses a limit that cannot fit."""
        if self._surely_fits(window - requested):
            return requested
        return min(requested, max(1, window - self.high, (window - self.likely) // 2))

    def was_cut(self, reported_input: int, window: int | None = None) -> bool:
        """Did the server silently drop much of the prompt?"""
        if _is_where_cuts_end(reported_input, window):
            # That is seldom chance, so a likely estimate will do. Many models read digits singly.
            singly = _count(_DIGIT_OR_SEPARATOR, self._collapsed)
            if reported_input < max(self.likely, singly) * _WELL_UNDER:
                return True
        plausible = reported_input * _USUAL_TOKEN_CHARACTERS
        if plausible >= self._most_bytes or plausible >= self._length:
            return False
        text = self._collapsed
        low = max(len(text.encode()) / 8, text.count(" "), _count(_NUMBER_TOKEN, text))
        # A prompt can overflow a small window, and lose whole messages, while still short.
        smallest = min(_SMALLEST_CUT_PROMPT, window // 2) if window else _SMALLEST_CUT_PROMPT
        return low > smallest and reported_input < low / 2


def _count(pattern: re.Pattern[str], text: str) -> int:
    return sum(1 for _ in pattern.finditer(text))


def _is_where_cuts_end(tokens: int, window: int | None) -> bool:
    """Ollama keeps a window of tokens or half of one, and a few from the start."""
    marks = (window, window // 2) if window else _USUAL_WINDOWS
    return any(abs(tokens - mark) <= _KEPT_TOKENS for mark in marks)
