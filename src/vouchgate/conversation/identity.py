"""Whose conversation a request belongs to."""

from typing import Literal

from msgspec import Struct


class Identity(Struct, frozen=True):
    caller: str = ""  # a hash of the credential that was presented
    ids: tuple[str, ...] = ()  # the session's, then a sub-agent's
    initiator: Literal["user", "agent"] | None = None
    asks_for_summary: bool = False
