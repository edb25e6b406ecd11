"""A config from a dict. It is read as the file that it spells, and so passes the same checks."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from vouchgate.config.load import parse_config
from vouchgate.config.settings import Config
from vouchgate.config.tables import key_path
from vouchgate.errors import ConfigError

_NAME = "config"  # in messages. It has no folder, so files are found from the current one


def config_from_dict(tables: Mapping[str, Any]) -> Config:
    """A key whose value is None is left out. Raises `ConfigError`."""
    text = "\n".join(_pairs({"schema_version": 1, **tables}, ""))
    return parse_config(text, _NAME, os.environ)


def _pairs(table: Mapping[Any, object], where: str) -> Iterator[str]:
    for key, value in table.items():
        if value is not None:
            yield f"{_quoted(str(key))} = {_toml(value, key_path(where, str(key)))}"


def _toml(value: object, where: str) -> str:
    match value:
        case str():
            return _quoted(value)
        case os.PathLike():
            return _quoted(os.fsdecode(value))
        case int():
            return json.dumps(value)
        case float():
            return repr(float(value))
        case Mapping():
            return "{" + ", ".join(_pairs(value, where)) + "}"
        case list() | tuple():
            return "[" + ", ".join(_toml(item, where) for item in value) + "]"
    kinds = "text, a number, a bool, a list or a dict"
    raise ConfigError(f"{_NAME}: {where}: must be {kinds}, not {type(value).__name__}.")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
