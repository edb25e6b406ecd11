"""Tell a request that a client made for itself, such as for a title, from its user's."""

from collections.abc import Mapping

from msgspec import Raw

from vouchgate.wire.documents import Fields

_CHORES = (
    "### Task:\nGenerate ",  # Open WebUI's titles and tags
    "### Task:\nSuggest ",  # and its follow-ups
    "[SUGGESTION MODE",  # Claude Code's guess at the next prompt
)
_NO_TOOLS = len(b"null")  # or `[]`


def is_background(headers: Mapping[str, str], fields: Fields, task: str | None) -> bool:
    """`task` is None for a request that was not decoded, and this decodes nothing."""
    if kind := headers.get("x-claude-code-request-class"):
        return kind in ("auxiliary", "compaction")
    is_opencode = headers.get("user-agent", "").startswith("opencode/")
    if (is_opencode or "x-claude-code-session-id" in headers) and not _has_tools(fields):
        return True  # these two offer tools with each request of their user's
    return task is not None and task.startswith(_CHORES)


def _has_tools(fields: Fields) -> bool:
    tools = fields.get("tools")
    return len(tools) > _NO_TOOLS if isinstance(tools, Raw) else bool(tools)
