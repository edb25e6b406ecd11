"""Signed reasoning holds only after the history that it was made in, rewrite included."""

from collections.abc import Iterable
from dataclasses import dataclass

from vouchgate.conversation.edits import without_parts
from vouchgate.conversation.fingerprints import name_of
from vouchgate.conversation.messages import Reasoning, parts_in
from vouchgate.conversation.request import Request
from vouchgate.state.store import Store

_SECONDS = 30 * 86_400
_VOID = b"void"


@dataclass(frozen=True)
class Signatures:
    """For one request. `rewrite` names the note or digest that it carries."""

    store: Store
    rewrite: str | None

    async def without_stale(self, request: Request) -> Request:
        signatures = _signatures(request)
        found = await self.store.get(list(map(_key, signatures)), _SECONDS)
        valid = (None, self.rewrite and self.rewrite.encode())
        stale = {each for each, under in zip(signatures, found, strict=True) if under not in valid}
        if not stale:
            return request
        return without_parts(request, lambda p: type(p) is Reasoning and p.signature in stale)

    async def bind(self, signatures: Iterable[str]) -> None:
        """These were made under this request's rewrite."""
        for signature in signatures if self.rewrite else ():
            await self.store.swap(_key(signature), None, (self.rewrite or "").encode(), _SECONDS)

    async def void(self, request: Request) -> None:
        """The provider refused one of this request's, and would do so at every later step."""
        for key in map(_key, _signatures(request)):
            if (stored := await self.store.swap(key, None, _VOID, _SECONDS)) != _VOID:
                await self.store.swap(key, stored, _VOID, _SECONDS)


def _signatures(request: Request) -> list[str]:
    return [
        part.signature
        for part in parts_in(request.messages)
        if type(part) is Reasoning and part.signature is not None
    ]


def _key(signature: str) -> str:
    return name_of("signature", signature)
