"""What a model's tokens cost."""

from typing import Annotated

from msgspec import Meta, Struct

from vouchgate.conversation.reply import Usage

Dollars = Annotated[
    float, Meta(ge=0, le=1e6, description="US dollars for a million tokens, as a plain number")
]


class Price(Struct, frozen=True, kw_only=True):
    """A cache price that is left out is the `input` price."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


def cost_of(usage: Usage | None, price: Price | None) -> float | None:
    """In US dollars. None is unknown, which is not zero."""
    if usage is None or price is None:
        return None
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
    cached = usage.cache_read * read + usage.cache_write * write
    return (fresh * price.input + cached + usage.output * price.output) / 1e6
