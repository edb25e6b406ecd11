"""Would a digest save money, at the capable model's cache prices and with what it has cached?"""

from msgspec import Struct, structs

from vouchgate.conversation.request import Request
from vouchgate.conversation.size import PromptSize
from vouchgate.conversation.turns import Turn
from vouchgate.handoff.digest import first_task


class Rates(Struct, frozen=True):
    """For a token that is written to the cache, and one that is read from it."""

    write: float
    read: float


class Forecast(Struct, frozen=True):
    """The prompts of the rest of the turn, by the `Rates`. Steps to come are the same in both."""

    whole: float
    digested: float


def forecast(
    request: Request, digested: Request, turn: Turn, cached: int, rates: Rates
) -> Forecast:
    """`cached` is how many of the request's messages the capable model has in its cache."""

    def tokens_through(count: int) -> int:
        start = structs.replace(request, messages=request.messages[:count], origin=None)
        return PromptSize(start).typical if count else 0

    def cost(tokens: int, known: int) -> float:
        # A turn is taken to go on for as many steps as it has had.
        return (known + tokens * len(turn.steps)) * rates.read + (tokens - known) * rates.write

    whole, short = PromptSize(request).typical, PromptSize(digested).typical
    known, kept = tokens_through(cached), tokens_through(min(cached, first_task(turn).start))
    # A chat that has had several turns will have another, which brings the whole history back.
    goes_on = first_task(turn) is not turn
    comeback = goes_on * (whole - known) * (rates.write - rates.read)
    return Forecast(cost(whole, known), cost(short, kept) + comeback)
