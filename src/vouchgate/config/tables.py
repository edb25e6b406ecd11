"""Read one TOML table into its class, or say which key is wrong and how to fix it."""

import difflib
import json
import re
from collections.abc import Collection, Mapping
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct, structs

from vouchgate.conversation.clipping import clip

S = TypeVar("S", bound=Struct)


class BadKeyError(Exception):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


def key_path(table: str, key: str) -> str:
    shown = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key)
    return f"{table}.{shown}" if table else shown


def as_table(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadKeyError(where, f"must be a table. Begin it with [{where}].")
    return value


def suggest(word: str, choices: Collection[str]) -> str:
    if close := difflib.get_close_matches(word.lower().replace("-", "_"), choices, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Use one of: {', '.join(choices)}." if choices else "None is defined."


def reject_unknown(table: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for key in table:
        if key not in known:
            raise BadKeyError(key_path(where, key), f"unknown key. {suggest(key, known)}")


def read_table(cls: type[S], value: object, where: str, aliases: Mapping[str, str] = {}) -> S:
    table = as_table(value, where)
    fields = {field.name: field for field in structs.fields(cls)}
    reject_unknown(table, [*fields, *aliases], where)
    values: dict[str, Any] = {}
    for key, given in table.items():
        name = aliases.get(key, key)
        if name != key and name in table:
            raise BadKeyError(key_path(where, key), f"is another name for `{name}`. Keep one.")
        values[name] = read_value(fields[name].type, given, key_path(where, key))
    for name, field in fields.items():
        if field.required and name not in values:
            problem = f"is missing. Add it: it must be {_expected(field.type)}."
            raise BadKeyError(key_path(where, name), problem)
    return cls(**values)


def read_value(annotation: Any, value: object, where: str, *, is_private: bool = False) -> Any:
    kind = get_args(annotation)[0] if isinstance(annotation, UnionType) else annotation
    if isinstance(kind, type) and issubclass(kind, Struct):
        return read_table(kind, value, where)
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError:
        # These may hold a secret, and are not quoted.
        is_private |= isinstance(value, dict) or where.endswith("_env") or "@" in str(value)
        given = "" if is_private else f", not {clip(json.dumps(value, default=str), 60)}"
        raise BadKeyError(where, f"must be {_expected(annotation)}{given}.") from None


def _expected(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return _expected(arguments[0])
    if origin is Annotated:
        return str(arguments[1].description)
    assert origin is Literal
    return " or ".join(json.dumps(choice) for choice in arguments)
