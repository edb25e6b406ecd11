"""A cache for functions of a client's text. `lru_cache` would hold keys of any length."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_ENTRY_LENGTH = 100  # so that short texts count too


def memoized(most_length: int) -> Callable[[F], F]:
    """Remember results until their arguments' lengths add up to `most_length`, then start anew."""

    def decorate(function: F) -> F:
        results: dict[tuple[str | bytes, ...], object] = {}
        held = 0

        @wraps(function)
        def remembering(*texts: str | bytes) -> object:
            nonlocal held
            try:
                return results[texts]
            except KeyError:
                length = _ENTRY_LENGTH + sum(map(len, texts))
            result = function(*texts)
            if length <= most_length:
                if held + length > most_length:
                    results.clear()
                    held = 0
                results[texts] = result
                held += length
            return result

        return cast(F, remembering)

    return decorate
