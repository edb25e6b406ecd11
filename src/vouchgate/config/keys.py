"""Keys, from the environment variables that a config names. No message quotes one."""

import re
from collections.abc import Mapping

from vouchgate.config.tables import BadKeyError

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PASTED_KEY = re.compile(r"[a-z]{2,4}_[A-Za-z0-9]{30}|[0-9a-f]{32}")


def read_key(variable: str, where: str, environ: Mapping[str, str]) -> str:
    return _checked(read_variable(variable, where, environ), variable, where)


def read_keys(variable: str | None, where: str, environ: Mapping[str, str]) -> tuple[str, ...]:
    """A list with commas. One that is named and empty is an error, never an open door."""
    if variable is None:
        return ()
    keys = [
        key
        for given in read_variable(variable, where, environ).split(",")
        if (key := given.strip())
    ]
    if not keys or any(len(key.split()) > 1 for key in keys):
        raise BadKeyError(where, f"{variable} must hold keys with commas between them.")
    return tuple(_checked(key, variable, where) for key in keys)


def read_variable(variable: str, where: str, environ: Mapping[str, str]) -> str:
    if not _VARIABLE.fullmatch(variable) or _PASTED_KEY.match(variable):
        raise BadKeyError(where, 'must name an environment variable, such as "OPENAI_API_KEY".')
    value = environ.get(variable, "").strip()
    if not value:
        raise BadKeyError(where, f"{variable} is not set. Run `export {variable}=...` first.")
    return value


def _checked(key: str, variable: str, where: str) -> str:
    if not key.isascii() or not key.isprintable():
        raise BadKeyError(where, f"{variable} holds a character that no key has. Set it again.")
    return key
