"""Reduce a JSON schema to what Anthropic's structured output takes."""

from vouchgate.conversation.messages import Json
from vouchgate.wire.documents import dump, salvage

_KEPT = ("type", "enum", "const", "$ref", "required", "pattern", "default", "title", "description")
_BY_NAME = ("properties", "$defs", "definitions")
_FORMATS = (
    *("date-time", "time", "date", "duration", "email"),
    *("hostname", "uri", "ipv4", "ipv6", "uuid"),
)


class _FreeFormError(Exception):
    """Anthropic closes every object, so one with keys of any name could only be empty."""


def reduced(schema: Json) -> Json | None:
    """Rules that Anthropic refuses move into descriptions. None if that would not do."""
    try:
        return _reduced(schema)
    except _FreeFormError:
        return None


def _reduced(given: object) -> Json:
    schema = salvage(given, Json)
    if not schema:
        raise _FreeFormError
    kept: Json = {}
    rules: Json = {}
    for key, value in schema.items():
        if key in _BY_NAME and isinstance(value, dict):
            kept[key] = {name: _reduced(each) for name, each in value.items()}
        elif key in ("anyOf", "oneOf", "allOf") and isinstance(value, list):
            kept[key.replace("oneOf", "anyOf")] = list(map(_reduced, value))
        elif key == "items":
            kept[key] = _reduced(value)
        elif _is_taken(key, value):
            kept[key] = value
        elif key not in ("additionalProperties", "$schema"):
            rules[key] = value
    if _is_object(schema):
        others = schema.get("additionalProperties")
        if others is not False and (others or not schema.get("properties")):
            raise _FreeFormError
        kept["additionalProperties"] = False
    if rules:
        kept["description"] = f"{kept.get('description', '')}\n\n{dump(rules).decode()}".lstrip()
    return kept


def _is_taken(key: str, value: object) -> bool:
    if key == "format":
        return value in _FORMATS
    return value in (0, 1) if key == "minItems" else key in _KEPT


def _is_object(schema: Json) -> bool:
    kind = schema.get("type")
    return "properties" in schema or "object" in (kind if isinstance(kind, list) else [kind])
