"""A limit on spend. Work starts only when the most that it could cost still fits."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager

from vouchgate.backends.calls import Call
from vouchgate.config import Price, Target
from vouchgate.config.spending import price_advice
from vouchgate.errors import ConfigError, VouchgateError

_TEMPLATE_TOKENS = 200  # what a server's chat template may add


class CapReachedError(VouchgateError):
    """The next piece of work could pass the cap."""


def most_tokens(text: str) -> int:
    """An upper bound on a text's tokens: no tokenizer makes more than one of each byte."""
    return len(text.encode(errors="replace")) + _TEMPLATE_TOKENS


def most_cost(price: Price | None, input_tokens: int, output_tokens: int) -> float:
    """The cost in US dollars. No price counts as nothing, so use `require_prices` first."""
    if price is None:
        return 0
    price = price.at(input_tokens)
    dearest = max(price.input, price.cache_read or 0, price.cache_write or 0)
    return (input_tokens * dearest + output_tokens * price.output) / 1e6


def require_prices(targets: Mapping[str, Target], names: Iterable[str]) -> None:
    for name in names:
        if targets[name].price is None:
            problem = f"targets.{name} has no price, so its spend cannot be capped."
            raise ConfigError(f"{problem} {price_advice(name)}")


class SpendCap:
    """Keeps spend under `limit`, which is in US dollars, or None for no limit."""

    def __init__(self, limit: float | None, spent: float = 0) -> None:
        self.limit = limit
        self.spent = spent
        self._held: list[float] = []
        self._settled = asyncio.Event()
        self._in_line = asyncio.Lock()  # so that cheaper work cannot overtake waiting work

    @asynccontextmanager
    async def holding(
        self, most: float, calls: Callable[[], Iterable[Call]]
    ) -> AsyncIterator[None]:
        """Set `most` aside for the block, and charge its `calls` however it ends.

        Blocks start in the order that they asked, and wait for others whose end may leave room.
        Raises `CapReachedError`.
        """
        async with self._in_line:
            await self._room_for(most)
            self._held.append(most)
        try:
            yield
        finally:
            self._held.remove(most)
            self.spent += sum(call.cost_usd or 0 for call in calls())
            self._settled.set()

    async def _room_for(self, most: float) -> None:
        while most and self.limit is not None and self.spent + sum(self._held) + most > self.limit:
            if self.spent + most > self.limit:
                raise CapReachedError(
                    f"${self.spent:.4f} of ${self.limit:g} is spent, "
                    f"and the next could cost up to ${most:.4f}."
                )
            self._settled.clear()
            await self._settled.wait()
