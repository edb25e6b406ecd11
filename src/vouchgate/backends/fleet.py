"""Every target of a config, sharing one pool of connections."""

import aiohttp

from vouchgate.backends.http import Endpoint, new_pool
from vouchgate.backends.model import Model
from vouchgate.config import Config


class Fleet:
    def __init__(self, config: Config) -> None:
        self._session: aiohttp.ClientSession | None = None
        most_bytes = config.server.max_reply_bytes
        endpoints = {
            name: Endpoint(name, client, config.api_keys.get(name), self._pool, most_bytes)
            for name, client in config.clients.items()
        }
        self.models = {
            name: Model(name, target, endpoints[target.llm_client])
            for name, target in config.targets.items()
        }

    def _pool(self) -> aiohttp.ClientSession:
        # Made on first use, because it belongs to the running event loop.
        if self._session is None:
            self._session = new_pool()
        return self._session

    async def close(self) -> None:
        for model in self.models.values():
            model.close()
        if self._session:
            await self._session.close()
            self._session = None
