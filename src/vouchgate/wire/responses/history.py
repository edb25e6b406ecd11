"""What a request says of stored state, and the whole history that takes its place."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import DecodeError, Raw, Struct

from vouchgate.conversation.json_text import load
from vouchgate.conversation.messages import Json, Opaque, parts_in
from vouchgate.conversation.request import Request
from vouchgate.errors import RequestError
from vouchgate.wire.documents import Fields, dump, optional
from vouchgate.wire.responses.ids import our_reply

T = TypeVar("T")

_PREVIOUS = "previous_response_id"
_PROVIDERS_STATE = ("conversation", "prompt", "background")
_NEED_NO_ID = ("message", "function_call", "custom_tool_call", "tool_search_call")
_IMAGE = "image_generation_call"
_UNREADABLE = (DecodeError, UnicodeDecodeError, RecursionError)


class _Head(Struct, gc=False):
    """Any values will do: what is wrong with an item is for its reader to say."""

    type: Any = None
    role: Any = None
    id: Any = None
    encrypted_content: Any = None
    result: Any = None

    @property
    def kind(self) -> object:
        return self.type or ("message" if self.role else "item_reference")

    @property
    def is_reference(self) -> bool:
        """A generated image, too, can be named by its id alone."""
        is_bare = self.kind == "item_reference" or (self.type == _IMAGE and not self.result)
        return is_bare and isinstance(self.id, str)

    @property
    def is_stored_reasoning(self) -> bool:
        """The provider looks it up by its id."""
        return self.type == "reasoning" and isinstance(self.id, str) and not self.encrypted_content

    @property
    def is_output(self) -> bool:
        is_result = str(self.type).endswith(("_output", "_response"))
        return self.role in (None, "assistant") and not is_result


class Item(Struct, frozen=True):
    raw: Raw
    head: _Head

    @classmethod
    def of(cls, raw: Raw) -> "Item":
        return cls(raw, _read(raw, _Head) if bytes(raw).startswith(b"{") else _Head())

    @property
    def is_reasoning(self) -> bool:
        return bool(self.head.type == "reasoning")


class Wishes(Struct, frozen=True):
    """The reply that a request continues, and whether its own is to be stored."""

    previous: str | None
    stores: bool

    @classmethod
    def of(cls, fields: Fields) -> "Wishes":
        previous = None
        with suppress(RequestError):
            previous = optional(fields, _PREVIOUS, str) or None
        return cls(previous, bytes(fields.get("store", b"")) != b"false")

    @property
    def echo(self) -> Json:
        return {_PREVIOUS: self.previous, "store": self.stores}


def uses_providers_state(fields: Fields) -> bool:
    """Some of the history, or of the reply, does not pass through the gateway."""
    return any(
        bytes(fields.get(name, b"")) not in (b"", b"null", b"false") for name in _PROVIDERS_STATE
    )


def names_stored_items(fields: Fields) -> bool:
    """Much quicker than `own_items`. True where it cannot tell."""
    try:
        heads = load(fields.get("input", b"[]"), list[_Head])
    except _UNREADABLE:
        return True
    return any(head.is_reference or head.is_stored_reasoning for head in heads)


def may_name_stored_items(request: Request) -> bool:
    """Quicker still, for a request that is decoded. Its stored reasoning is never sent on."""
    parts = parts_in(request.messages)
    return request.stored_elsewhere or any(type(p) is Opaque and p.kind == _IMAGE for p in parts)


def own_items(fields: Fields) -> list[Item]:
    given = fields.get("input", Raw(b"null"))
    text = bytes(given)
    if text in (b"null", b'""'):
        return []
    if text.startswith(b'"'):
        return [Item.of(Raw(dump({"role": "user", "content": given})))]
    return list(map(Item.of, _read(given, list[Raw]) if text.startswith(b"[") else [given]))


def with_history(fields: Fields, items: list[Item], previous: str | None) -> Fields:
    """The request with `items` as its input. `previous` is a reply that only the provider has."""
    whole = {name: value for name, value in fields.items() if name != _PREVIOUS}
    if previous:
        whole[_PREVIOUS] = Raw(dump(previous))
    if not Wishes.of(fields).stores:
        items = [item for item in items if not item.head.is_stored_reasoning]
    return whole | {"input": Raw(dump(list(_fit_for_provider(items))))}


def _fit_for_provider(items: list[Item]) -> Iterator[Raw]:
    """OpenAI wants reasoning and the items that came with it together, and finds them by id.

    So reasoning that leads to nothing goes, and an id stays only after reasoning.
    """
    waiting: list[Raw] = []
    has_reasoned = False
    for item in items:
        head = item.head
        if item.is_reasoning:
            waiting.append(item.raw)
            continue
        is_providers = head.is_output and not our_reply(str(head.id))
        has_reasoned = is_providers and (has_reasoned or bool(waiting))
        if is_providers:
            yield from waiting
        waiting = []
        if head.id and head.kind in _NEED_NO_ID and not has_reasoned:
            fields = _read(item.raw, dict[str, Raw])
            yield Raw(dump({name: value for name, value in fields.items() if name != "id"}))
        else:
            yield item.raw


def _read(raw: Raw, shape: type[T]) -> T:
    try:
        return load(raw, shape)
    except _UNREADABLE as error:
        raise RequestError(f"Invalid `input`: {error}.") from None
