"""What the strict providers share: a notation for JSON shapes, and ways to refuse.

A shape is a Python type, None, a set of strings, a pattern, a Between, a Tagged, `[item]`, a tuple
of alternatives, or a dict of keys. There "key!" is required and the key `...` allows any others.
"""

import json
import re
from dataclasses import dataclass


class RefusedError(Exception):
    """The provider would answer 400."""

    def __init__(self, message, param=None, code=None):
        super().__init__(message)
        self.details = {"message": message, "param": param, "code": code}


class RebuffedError(RefusedError):
    """A 400 from only some models, which a client cannot foresee."""


@dataclass
class Between:
    low: float
    high: float = float("inf")
    kinds: tuple = (int,)


@dataclass
class Tagged:
    """Objects whose keys depend on the value of one of them."""

    shapes: dict
    default: str | None = None
    tag: str = "type"


NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
SHORT = re.compile(r".{0,64}", re.DOTALL)
FRACTION = Between(0, 1, (int, float))
OPEN = {...: object}
OBJECT_SCHEMA = {"type!": {"object"}, "properties": dict, "required": [str]} | OPEN


def require(condition, message, param=None):
    if not condition:
        raise RefusedError(message, param)


def unique(values, what):
    seen = set()
    for value in values:
        require(value not in seen, f"{what} must be unique: {value!r}")
        seen.add(value)


def conform(value, shape, where="", *, nulls=False):
    """With `nulls`, null stands for any optional key left out, as at OpenAI."""
    if isinstance(shape, tuple):
        shape = next((choice for choice in shape if _same_kind(value, choice)), shape[0])
    require(_same_kind(value, shape), f"{where}: invalid type: {value!r:.60}", where)
    match shape:
        case set():
            require(value in shape, f"{where}: {value!r} is not in {sorted(shape)}", where)
        case re.Pattern():
            message = f"{where}: {value!r:.80} should match pattern {shape.pattern!r}"
            require(shape.fullmatch(value), message, where)
        case Between(low, high):
            require(low <= value <= high, f"{where}: {value} is outside {low} to {high}", where)
        case [item_shape]:
            for index, item in enumerate(value):
                conform(item, item_shape, f"{where}.{index}", nulls=nulls)
        case Tagged(shapes, default, tag):
            kind = value.get(tag) or default
            conform(kind, set(shapes), f"{where}.{tag}")
            _conform_keys(value, {tag: object} | shapes[kind], where, nulls)
        case dict():
            _conform_keys(value, shape, where, nulls)


def _conform_keys(value, shape, where, nulls):
    prefix = f"{where}." if where else ""
    for key in shape:
        if key is not ... and key.endswith("!"):
            require(key[:-1] in value, f"{prefix}{key[:-1]}: Field required", prefix + key[:-1])
    for key, item in value.items():
        if f"{key}!" in shape:
            conform(item, shape[f"{key}!"], prefix + key, nulls=nulls)
        elif key not in shape:
            require(... in shape, f"{prefix}{key}: Extra inputs are not permitted", prefix + key)
        elif item is not None or not nulls:
            conform(item, shape[key], prefix + key, nulls=nulls)


def _same_kind(value, shape):
    match shape:
        case None:
            return value is None
        case type():
            return shape is object or type(value) is shape
        case set() | re.Pattern():
            return isinstance(value, str)
        case Between():
            return type(value) in shape.kinds
    return isinstance(value, list if isinstance(shape, list) else dict)


def anything(names):
    """Optional keys whose values go unchecked."""
    return dict.fromkeys(names.split(), object)


def without(body, names):
    return {key: value for key, value in body.items() if key not in names}


def texts_of(content):
    """The non-empty texts in a string or a list of parts."""
    parts = [{"text": content}] if isinstance(content, str) else content or ()
    return [text for part in parts if (text := part.get("text") or part.get("refusal"))]


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def check_strict_schema(schema, where):
    """In OpenAI's strict mode every object is closed and requires all of its properties."""
    if not isinstance(schema, dict):
        return
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        closed = schema.get("additionalProperties") is False
        require(closed, f"Invalid schema for {where}: 'additionalProperties' must be false")
        whole = set(schema.get("required", ())) == set(properties)
        require(whole, f"Invalid schema for {where}: 'required' must list every property")
    nested = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for child in (*nested, schema.get("items")):
        check_strict_schema(child, where)


def rebuff_openai_sampling(body):
    for name in ("temperature", "top_p"):
        if body.get(name) is not None:
            message = f"Unsupported parameter: '{name}' is not supported with this model."
            raise RebuffedError(message, name, "unsupported_parameter")
