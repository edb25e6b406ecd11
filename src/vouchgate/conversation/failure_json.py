"""What a result that is one JSON object says about its own outcome."""

import re
from typing import Any

import msgspec

from vouchgate.conversation.json_values import has_too_many_values

_STATUS_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")
_FLAG_KEYS = ("is_error", "isError")
_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d{1,20})?")

# Values stay undecoded: most results are data, of which only a few keys matter here.
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_TELLING_KEYS = frozenset((*_STATUS_KEYS, *_FLAG_KEYS, "metadata", "error"))


def json_failed(text: str) -> bool | None:
    """Whether a JSON result reports a failure. None if `text` is no readable JSON object."""
    if not (text.startswith("{") and text.endswith("}")) or has_too_many_values(text):
        return None
    try:
        fields = _FIELDS.decode(text)
        telling = {key: msgspec.json.decode(fields[key]) for key in fields.keys() & _TELLING_KEYS}
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None
    if any(telling.get(key) is True for key in _FLAG_KEYS):
        return True
    for holder in (telling, telling.get("metadata")):
        if (verdict := _status_failed(holder)) is not None:
            return verdict
    return bool(telling.get("error"))


def _status_failed(holder: Any) -> bool | None:
    if not holder or not isinstance(holder, dict):
        return None
    for key in _STATUS_KEYS:
        status = holder.get(key)
        if type(status) in (int, float) or (isinstance(status, str) and _NUMBER.fullmatch(status)):
            return bool(str(status).strip("-0."))
    return None
