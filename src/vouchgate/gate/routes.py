"""Find the route for the model name that a client sent."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Generic, TypeVar

from vouchgate.config import Route
from vouchgate.conversation.clipping import clip
from vouchgate.errors import RequestError

R = TypeVar("R", bound=Route)

_LONGEST_NAME = 256


class Routes(Generic[R]):
    def __init__(self, routes: Iterable[R]) -> None:
        self._by_id = {route.id: route for route in routes}

    def find(self, name: str) -> R:
        """By its id, else by the first alias that matches. Raises `RequestError`."""
        if route := self._by_id.get(name):
            return route
        # Under `id = "*"` the name goes on into a header and the log.
        if 0 < len(name) <= _LONGEST_NAME and name.isprintable():
            for route in self._by_id.values():
                if any(name == alias or fnmatchcase(name, alias) for alias in route.aliases):
                    return route
        known = ", ".join(
            f"{route.id} (also {', '.join(route.aliases)})" if route.aliases else route.id
            for route in self._by_id.values()
        )
        raise RequestError(
            f"Unknown model {clip(name, 100)!r}. The routes are: {known}.",
            status=404,
            code="model_not_found",
        )
