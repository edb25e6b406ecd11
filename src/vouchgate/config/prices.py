"""What a model's tokens cost."""

from typing import Annotated

from msgspec import Meta, Struct

from vouchgate.conversation.reply import Usage

Dollars = Annotated[
    float, Meta(ge=0, le=1e6, description="US dollars for a million tokens, as a plain number")
]


class Price(Struct, frozen=True, kw_only=True):
    """A cache price that is left out is the `input` price, or for one hour, `cache_write`."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None

    @property
    def is_free(self) -> bool:
        rates = self.input, self.output, self.cache_read, self.cache_write, self.cache_write_1h
        return not any(rates)

    def at(self, input_tokens: int) -> "Price":
        """The price of every token of a call whose prompt is this long."""
        return self


class TieredPrice(Price, frozen=True, kw_only=True):
    tiers: tuple[tuple[int, Price], ...]  # for prompts of over so many tokens, longest first

    def at(self, input_tokens: int) -> Price:
        return next((price for start, price in self.tiers if input_tokens > start), self)


FREE = Price(input=0, output=0)


def cost_of(usage: Usage | None, price: Price | None) -> float | None:
    """In US dollars. None is unknown, which is not zero."""
    if usage is None or price is None:
        return None
    price = price.at(usage.input)
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
    cached = usage.cache_read * read + usage.cache_write * write
    if price.cache_write_1h is not None:
        cached += min(usage.cache_write_1h, usage.cache_write) * (price.cache_write_1h - write)
    return (fresh * price.input + cached + usage.output * price.output) / 1e6
