"""Read the config file again, and swap it in while requests go on."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from ssl import SSLContext

from msgspec import structs

from vouchgate.config import Config
from vouchgate.errors import ConfigError, RequestError, VouchgateError
from vouchgate.gate.gate import Gate
from vouchgate.gate.runtime import Runtime
from vouchgate.quiet_log import QuietLog
from vouchgate.server.shared_config import SharedConfig
from vouchgate.server.tls import renew

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 1


class Reloader:
    """`read` gives the config as it now stands, and `shared` passes that to the other workers."""

    def __init__(
        self,
        gate: Gate,
        read: Callable[[], Config] | None,
        shared: SharedConfig | None = None,
        tls: SSLContext | None = None,
    ) -> None:
        self._gate = gate
        self._read = read
        self._shared = shared
        self._tls = tls
        self._log = QuietLog(log)
        self._one_at_a_time = asyncio.Lock()

    @property
    def has_other_workers(self) -> bool:
        return self._shared is not None

    async def reload(self) -> list[str]:
        """The changed keys that need a restart. Raises `VouchgateError`, and changes nothing."""
        async with self._one_at_a_time:
            try:
                config, needs_restart = await asyncio.to_thread(self._next_config)
                runtime = await self._build(config)
                if self._shared:
                    self._shared.publish(config)
            except VouchgateError as error:
                log.error("Not reloaded, so nothing has changed. %s", error)
                raise
            await self._gate.swap_in(runtime)
        for warning in config.warnings:
            log.warning("%s: %s", config.file, warning)
        for key in needs_restart:
            log.warning("%s: `%s` keeps its old value until a restart.", config.file, key)
        routes = ", ".join(route.id for route in config.routes.values())
        log.info("Reloaded %s, with the routes: %s", config.file, routes)
        return needs_restart

    async def current(self) -> Runtime:
        """The runtime for a new request, after any reload that another worker has made.

        Raises `RequestError` while this worker cannot follow: its old keys may have been revoked.
        """
        if self._shared and self._shared.has_news:
            await asyncio.shield(self._follow(self._shared))
        return self._gate.runtime

    async def keep_following(self) -> None:
        """Follow while idle too, before the files that the new config names can change again."""
        while self._shared:
            await asyncio.sleep(_FOLLOW_SECONDS)
            with suppress(RequestError):
                await self.current()

    async def _follow(self, shared: SharedConfig) -> None:
        async with self._one_at_a_time:
            if not shared.has_news:
                return
            try:
                with shared.newest() as config:
                    await self._gate.swap_in(await self._build(config))
            except VouchgateError as error:
                self._log.warning("This worker refuses requests until it can reload. %s", error)
                raise RequestError("The gateway is reloading. Try again.", status=503) from None

    def _next_config(self) -> tuple[Config, list[str]]:
        if self._read is None:
            raise ConfigError("This gateway was not started by `vouchgate serve` from a file.")
        config, url = self._read(), self._gate.runtime.config.state.url
        changed = {
            "state.url": config.state.url != url,
            "server.tls_cert": bool(config.server.tls_cert) != bool(self._tls),
        }
        needs_restart = [key for key, has_changed in changed.items() if has_changed]
        return replace(config, state=structs.replace(config.state, url=url)), needs_restart

    async def _build(self, config: Config) -> Runtime:
        # Loading a user's checks runs their code, which may be slow to import.
        runtime = await asyncio.to_thread(Runtime.of, config, self._gate.runtime)
        await runtime.start_sources()
        if self._tls:
            renew(self._tls, config)
        return runtime
