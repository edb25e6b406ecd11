"""Ask a llama.cpp server for its context window."""

import asyncio
import logging
import time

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


class DiscoveredWindow:
    """Asked on first use, so the gateway may start before the server does."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._window: int | None = None
        self._stale_at = 0.0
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
            self._window = (await read_props(self._endpoint)).window
            self._stale_at = time.monotonic() + _FRESH_SECONDS
        except BackendError as error:
            if not self._stale_at:
                name = self._endpoint.name
                log.warning("llm_clients.%s: cannot read /props: %s", name, error.cause)
            self._stale_at = time.monotonic() + _RETRY_SECONDS
