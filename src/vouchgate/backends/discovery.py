"""Ask a llama.cpp or Ollama server for its context window."""

import asyncio
import logging
import time
from collections.abc import Iterable

from msgspec import Struct

from vouchgate.backends.http import Endpoint
from vouchgate.errors import BackendError
from vouchgate.wire.documents import load_reply

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 2
_FRESH_SECONDS = 60  # the server may restart with another window
_RETRY_SECONDS = 5


class _Generation(Struct):
    n_ctx: int = 0


class Props(Struct):
    """llama.cpp's /props. `n_ctx` is the window of one slot."""

    default_generation_settings: _Generation
    total_slots: int | None = None

    @property
    def window(self) -> int | None:
        return max(self.default_generation_settings.n_ctx, 0) or None


async def read_props(endpoint: Endpoint) -> Props:
    body = await endpoint.probe(endpoint.url("/props", beside_api=True), _PATIENCE_SECONDS)
    return load_reply(body, Props)


class _Loaded(Struct):
    model: str
    context_length: int | None = None


class Processes(Struct):
    """Ollama's /api/ps, which lists loaded models. Its /api/show knows the trained window only."""

    models: list[_Loaded] | None

    def window(self, model: str) -> int | None:
        sizes = [one.context_length for one in self.models or () if is_listed(model, [one.model])]
        return next((size for size in sizes if size and size > 0), None)


async def read_processes(endpoint: Endpoint) -> Processes:
    body = await endpoint.probe(endpoint.url("/api/ps", beside_api=True), _PATIENCE_SECONDS)
    return load_reply(body, Processes)


def is_listed(model: str, names: Iterable[str]) -> bool:
    """To Ollama, a name without a tag means `:latest`, and case does not matter."""
    return any(name.lower() in (model.lower(), f"{model.lower()}:latest") for name in names)


class DiscoveredWindow:
    """Asked on first use, so the gateway may start before the server does."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint, self._model = endpoint, model
        self._is_ollama = endpoint.client.context_discovery == "ollama"
        self._window: int | None = None
        self._stale_at = 0.0  # while it is 0, there is no answer to go by
        self._asking: asyncio.Task[None] | None = None

    async def get(self, deadline: float | None) -> int | None:
        """Only the first answer is waited for. Later ones arrive in the background."""
        if time.monotonic() >= self._stale_at and (self._asking is None or self._asking.done()):
            self._asking = asyncio.create_task(self._ask())
        if self._asking and not self._stale_at:
            now = asyncio.get_running_loop().time()
            await asyncio.wait([self._asking], timeout=deadline and max(0, deadline - now))
        return self._window

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()

    async def _ask(self) -> None:
        try:
            if self._is_ollama:
                self._window = (await read_processes(self._endpoint)).window(self._model)
            else:
                self._window = (await read_props(self._endpoint)).window
        except BackendError as error:
            if not self._stale_at:
                name, page = self._endpoint.name, "/api/ps" if self._is_ollama else "/props"
                log.warning("llm_clients.%s: cannot read %s: %s", name, page, error.cause)
            self._stale_at = time.monotonic() + _RETRY_SECONDS
        else:
            # Ollama settles on a window when it loads the model, which the next call may do.
            is_unloaded = self._is_ollama and not self._window
            self._stale_at = 0 if is_unloaded else time.monotonic() + _FRESH_SECONDS
