"""Mark where Anthropic should cache a prompt. It takes four markers at most."""

from collections.abc import Iterator

from msgspec import Raw

from vouchgate.conversation.messages import Json
from vouchgate.wire.documents import Fields, optional

_MOST = 4
_KEY = "cache_control"


def mark(*blocks: Json | None) -> None:
    for block in filter(None, blocks):
        block[_KEY] = {"type": "ephemeral"}


def mark_beside_clients(stable: Json, fields: Fields) -> None:
    """Mark the block `stable`, if the client's own markers leave room."""
    earlier: list[object] = []
    later: list[object] = []
    found = earlier
    for name in ("tools", "system", "messages"):
        value = fields.get(name)
        for block in _blocks(optional(fields, name, object) if isinstance(value, Raw) else value):
            found = later if block is stable else found
            found += filter(None, [block.get(_KEY)])
    later += filter(None, [optional(fields, _KEY, object)])
    if len(earlier) + len(later) < _MOST:
        # Lifetimes may not grow along a prompt, so this one copies its neighbour's.
        stable[_KEY] = [*later, *reversed(earlier), {"type": "ephemeral"}][0]


def _blocks(content: object) -> Iterator[Json]:
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict):
            yield from _blocks(block.get("content"))
            yield block
