"""A target as its servers, and every target of a config."""

from collections import deque
from collections.abc import Mapping

from vouchgate.backends.breaker import Limits
from vouchgate.backends.connection_pool import ConnectionPool
from vouchgate.backends.http import Endpoint, Purpose
from vouchgate.backends.server import Server
from vouchgate.config import Client, Config, Price, Target
from vouchgate.config.pricing import pricing_of


class Pool:
    def __init__(self, config: Config, name: str, connections: ConnectionPool) -> None:
        self.name = name
        self.settings = target, client, key, most_bytes, price = _settings(config, name)
        self.has_slots = target.max_concurrent is not None
        self.servers = [
            Server(
                name,
                target,
                Endpoint(target.llm_client, client, key, connections, most_bytes, url),
                price,
            )
            for url in client.urls
        ]
        self._in_turn = deque(self.servers)

    def take_over_slots(self, old: "Pool") -> None:
        """Calls that began before a reload go on counting against an unchanged limit."""
        before = {(server.key, server.target.max_concurrent): server for server in old.servers}
        for server in self.servers:
            if same := before.get((server.key, server.target.max_concurrent)):
                server.slots, server.audit_slots = same.slots, same.audit_slots

    def ranked(self, purpose: Purpose, limits: Limits, home: str | None) -> list[Server]:
        """Healthy servers first. Of those, the one whose key is `home`, and then the least busy."""

        def rank(server: Server) -> tuple[bool, bool, int]:
            return server.has_just_failed(purpose, limits), server.key != home, server.slots.load

        ranked = sorted(self._in_turn, key=rank)
        if ranked[0].key != home:  # idle servers take turns at new work
            self._in_turn.remove(ranked[0])
            self._in_turn.append(ranked[0])
        return ranked


class Pools:
    """A target that is unchanged since `previous` keeps its load, its breakers and its quirks."""

    def __init__(self, config: Config, previous: "Pools | None" = None) -> None:
        self._connections: ConnectionPool = previous._connections if previous else ConnectionPool()
        self.by_name: dict[str, Pool] = {}
        for name in config.targets:
            old = previous.by_name.get(name) if previous else None
            is_same = old and old.settings == _settings(config, name)
            pool = old if old and is_same else Pool(config, name, self._connections)
            self.by_name[name] = pool
            if old:
                pool.take_over_slots(old)
        self.with_fallbacks: Mapping[str, list[Pool]] = {
            name: [self.by_name[each] for each in config.with_fallbacks(name)]
            for name in config.targets
        }

    async def close(self) -> None:
        for pool in self.by_name.values():
            for server in pool.servers:
                server.close()
        await self._connections.aclose()


def _settings(config: Config, name: str) -> tuple[Target, Client, str | None, int, Price | None]:
    target = config.targets[name]
    client, key = config.clients[target.llm_client], config.api_keys.get(target.llm_client)
    return target, client, key, config.server.max_reply_bytes, pricing_of(config, name).fixed
