"""Shorten text to a bound, and say so."""

from collections.abc import Sequence


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the start, the end, and how much is missing between them."""
    if len(text) <= limit:
        return text
    kept = limit - len(_omission(len(text)))
    if kept <= 0:
        return text[: limit - 1] + "…" if limit > 0 else ""
    tail = kept // 2
    return text[: kept - tail] + _omission(len(text) - kept) + text[len(text) - tail :]


def _omission(characters: int) -> str:
    return f" [{characters} characters omitted] "


def fair_shares(budget: int, wants: Sequence[int]) -> list[int]:
    """Split `budget` evenly, passing on what the modest do not need."""
    shares = [0] * len(wants)
    for served, index in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        shares[index] = min(wants[index], budget // (len(wants) - served))
        budget -= shares[index]
    return shares
