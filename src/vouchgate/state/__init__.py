"""What is remembered between requests, in SQLite or Redis."""

from importlib.util import find_spec
from pathlib import Path

from vouchgate.config.settings import State
from vouchgate.errors import SetupError
from vouchgate.state.sqlite import SqliteStore
from vouchgate.state.store import Store


def require_driver(settings: State) -> None:
    if settings.redis_url and not find_spec("redis"):
        raise SetupError(
            "`state.url` names a Redis, which needs the `redis` extra. In a checkout of vouchgate,"
            ' run `uv sync --extra redis`. Elsewhere, run `pip install "redis>=8.2.1"`.'
        )


def open_store(settings: State, data_dir: Path | None) -> Store:
    require_driver(settings)
    if settings.redis_url:
        from vouchgate.state.redis import RedisStore  # slow to import

        return RedisStore(settings.redis_url)
    return SqliteStore(settings.path_in(data_dir))
