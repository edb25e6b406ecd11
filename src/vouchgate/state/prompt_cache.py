"""How much of a conversation the capable model has lately been sent, and so has in its cache."""

import time

from msgspec import Struct

from vouchgate.conversation.fingerprints import Anchor, Fingerprints
from vouchgate.conversation.turns import Turn
from vouchgate.state.scope import Scope
from vouchgate.turns.names import conversation_name

CACHE_SECONDS = 300


class _Sent(Struct, frozen=True):
    history: Anchor
    time: float


class PromptCache:
    def __init__(self, scope: Scope, turn: Turn, prints: Fingerprints) -> None:
        self._scope, self._prints = scope, prints
        self._record = scope.record(_Sent, "prompt cache", conversation_name(turn, prints))

    async def messages(self) -> int:
        await self._scope.load(self._record)
        sent = self._record.value
        is_warm = sent and abs(time.time() - sent.time) <= CACHE_SECONDS
        return sent.history.count if sent and is_warm and self._prints.extends(sent.history) else 0

    async def note(self, messages: int) -> None:
        """So many went as the client sent them."""
        await self._record.set(_Sent(self._prints.anchor(messages), time.time()))
