"""Estimate a prompt's size without a tokenizer."""

from functools import cached_property
from itertools import filterfalse

import msgspec

from vouchgate.conversation.messages import Text, ToolCall, ToolResult
from vouchgate.conversation.request import Request

_TOKENS_PER_MESSAGE = 8
_SMALLEST_CUT_PROMPT = 2000


class PromptSize:
    """Reasoning is left out, because most chat templates drop it."""

    def __init__(self, request: Request, system_prompt: str | None = None) -> None:
        pieces = [system_prompt or "", *(block.text for block in request.system)]
        for tool in request.tools:
            pieces += (tool.name, tool.description, msgspec.json.encode(tool.schema).decode())
        for message in request.messages:
            for part in message.parts:
                if type(part) is Text or type(part) is ToolResult:
                    pieces.append(part.text)
                elif type(part) is ToolCall:
                    pieces += (part.name, part.arguments)
        self._pieces = pieces
        self._length = sum(map(len, pieces)) + len(pieces) - 1
        self._framing = _TOKENS_PER_MESSAGE * (len(request.messages) + 1)

    @cached_property
    def _collapsed(self) -> str:
        return " ".join(" ".join(self._pieces).split())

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

    def exceeds(self, window: int) -> bool:
        return self.high >= window and self.likely >= window

    def room_in(self, window: int, wanted: int) -> int:
        """Tokens left for a reply. Erring low matters: vLLM refuses a limit that cannot fit."""
        if wanted <= window - self.high:
            return wanted
        return min(wanted, max(1, window - self.high, (window - self.likely) // 2))

    def was_cut(self, reported_input: int) -> bool:
        """Did the server silently drop most of the prompt?"""
        if reported_input * 16 >= self._length:
            return False
        low = len(self._collapsed) / 8
        return low > _SMALLEST_CUT_PROMPT and reported_input < low / 2
