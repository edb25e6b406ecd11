"""The `[keys.NAME]` tables: whose each key is, and where it may be used."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from vouchgate.config.keys import read_keys
from vouchgate.config.settings import Config, Key
from vouchgate.config.tables import BadKeyError, key_path, suggest


def with_named_keys(config: Config, keys: Mapping[str, Key], environ: Mapping[str, str]) -> Config:
    """A named key is also a caller's key, so with any of them the gateway needs a key."""
    names: dict[str, str] = {}
    for name, key in keys.items():
        where = f"{key_path('keys', name)}.key_env"
        for secret in read_keys(key.key_env, where, environ):
            if names.setdefault(secret, name) != name:
                other = key_path("keys", names[secret])
                raise BadKeyError(where, f"holds the same key as {other}. Give each its own.")
    admins = (secret for secret, name in names.items() if keys[name].admin)
    return replace(
        config,
        keys={name: _with_route_ids(config, name, key) for name, key in keys.items()},
        key_names=names,
        caller_keys=(*config.caller_keys, *names),
        admin_keys=(*config.admin_keys, *admins),
    )


def _with_route_ids(config: Config, name: str, key: Key) -> Key:
    """A route may be given by its id, or by its table's name."""
    if key.routes is None:
        return key
    ids = {table: route.id for table, route in config.routes.items()}
    ids |= {id: id for id in ids.values()}
    for given in key.routes:
        if given not in ids:
            problem = f'there is no route "{given}". {suggest(given, ids)}'
            raise BadKeyError(f"{key_path('keys', name)}.routes", problem)
    return structs.replace(key, routes=tuple(ids[given] for given in key.routes))
