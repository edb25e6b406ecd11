"""Did a tool call fail? Structure decides."""

import re
from typing import Any

import msgspec

from vouchgate.conversation.messages import ToolResult

# Only a header counts, so that a log which quotes an exit status stays clean.
_ENVELOPE = re.compile(
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines)\b.*\n){0,4}"
    r"(?:(?:Process exited with code|Exit code:?) (?P<status>-?\d+)[ \r]*(?:\n|\Z)"
    r"|<returncode>(?P<tagged>-?\d+)</returncode>"
    r"|Process running with session ID)"
)
_STATUS_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")


def failed(result: ToolResult) -> bool:
    if result.is_error is not None:
        return result.is_error
    text = result.text.lstrip()
    if envelope := _ENVELOPE.match(text):
        return bool((envelope["status"] or envelope["tagged"] or "").strip("-0"))
    return bool(_json_failed(text))


def _json_failed(text: str) -> bool | None:
    if not text.startswith("{"):
        return None
    try:
        document: dict[str, Any] = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None
    metadata = document.get("metadata")
    for holder in (document, metadata if isinstance(metadata, dict) else {}):
        for key in _STATUS_KEYS:
            status = holder.get(key)
            if type(status) in (int, float, str) and re.fullmatch(r"-?[\d.]+", str(status)):
                return bool(str(status).strip("-0."))
    return bool(document.get("error"))
