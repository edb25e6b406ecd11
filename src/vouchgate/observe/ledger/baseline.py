"""What a request would have cost had the capable model served all traffic.

That model's prompt cache would then be warm, also where the gate has left it cold. Pricing the
baseline without it would overstate an agent's savings up to tenfold.
"""

from collections.abc import MutableMapping

from msgspec import Struct

from vouchgate.config import Price, cost_of
from vouchgate.conversation.reply import Usage
from vouchgate.state.prompt_cache import CACHE_SECONDS

SMALLEST_CACHED_PROMPT = 1024


class Prefix(Struct, frozen=True):
    """The latest prompt of a conversation, or a preamble that conversations share."""

    time: float
    tokens: int
    diverted: bool  # the gate kept it from the capable model


class Prompt(Struct, frozen=True, kw_only=True):
    time: float
    price: Price
    scale: float = 1  # what was billed over what `price` gives, lest the gap pass for a saving
    usage: Usage  # at its full size, with the cache counts that the capable model reported
    conversation: str
    preamble: str  # names the instructions and the tools
    preamble_tokens: int
    local: bool  # in shadow mode, whether it would have been
    rewritten: bool = False
    shadow: bool = False


def priced(prompt: Prompt, prefixes: MutableMapping[str, Prefix]) -> float:
    """The baseline; in shadow mode, what active mode would have paid the capable model.

    `prefixes` is brought up to date.
    """
    usage = prompt.usage
    sizes = {prompt.conversation: usage.input, prompt.preamble: prompt.preamble_tokens}
    warm = {
        key: prefix
        for key in sizes
        if (prefix := prefixes.get(key)) and prompt.time - prefix.time <= CACHE_SECONDS
    }
    for key, tokens in sizes.items():
        if tokens >= SMALLEST_CACHED_PROMPT:
            prefixes[key] = Prefix(prompt.time, tokens, prompt.local or prompt.rewritten)
    if not prompt.shadow:
        usage = _always_capable(prompt, list(warm.values()))
    elif prompt.local:
        return 0
    elif (last := warm.get(prompt.conversation)) and last.diverted:
        read = min(usage.cache_read, prompt.preamble_tokens)
        usage = _with_cache(usage, read, writes=usage.cache_write > 0)
    return (cost_of(usage, prompt.price) or 0) * prompt.scale


def _always_capable(prompt: Prompt, warm: list[Prefix]) -> Usage:
    usage = prompt.usage
    if prompt.local:
        read = max((prefix.tokens for prefix in warm), default=0)
        return _with_cache(usage, read, writes=usage.input >= SMALLEST_CACHED_PROMPT)
    # Where the gate changed nothing, the provider's own counts are the baseline.
    read = max((p.tokens for p in warm if p.diverted or prompt.rewritten), default=0)
    if read <= usage.cache_read and not prompt.rewritten:
        return usage
    return _with_cache(usage, max(read, usage.cache_read), writes=usage.cache_write > 0)


def _with_cache(usage: Usage, read: int, *, writes: bool) -> Usage:
    read = min(read, usage.input)
    written = usage.input - read if writes else 0
    for_an_hour = written * usage.cache_write_1h // max(usage.cache_write, 1)
    return Usage(usage.input, usage.output, read, written, cache_write_1h=for_an_hour)
