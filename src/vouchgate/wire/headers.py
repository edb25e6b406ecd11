"""What clients say about themselves in HTTP headers. Names are in lower case."""

import hashlib
import re
from collections.abc import Mapping
from typing import Literal

from vouchgate.conversation.identity import Identity

CREDENTIALS = ("authorization", "x-api-key", "api-key")
GATEWAY_KEY = "x-vouchgate-key"  # for a caller whose credential is meant for the provider
RUN_HEADER = "x-vouchgate-run"  # requests with the same value are added up together
ACCOUNTS = ("openai-organization", "openai-project", "chatgpt-account-id")
_SESSIONS = (
    "x-switchyard-session-id",
    "x-claude-code-session-id",
    "session-id",  # Codex
    "session_id",
    "x-session-id",  # OpenCode
)
_AGENTS = ("x-claude-code-agent-id", "thread-id")
_INITIATORS: dict[str, Literal["user", "agent"]] = {"user": "user", "agent": "agent"}
_CODEX_COMPACTION = re.compile(r'"request_kind"\s*:\s*"compaction"')


def presented_key(headers: Mapping[str, str]) -> str:
    return next(filter(None, map(headers.get, CREDENTIALS)), "").rpartition(" ")[2]


def caller_of(headers: Mapping[str, str]) -> str:
    return _hashed(headers.get(GATEWAY_KEY) or presented_key(headers))


def read_identity(headers: Mapping[str, str]) -> Identity:
    # One operator's header may cover several of a client's own sessions, so all of them count.
    ids = [value for name in _SESSIONS if (value := headers.get(name))]
    ids += [value for name in _AGENTS if (value := headers.get(name))]
    return Identity(
        caller=caller_of(headers),
        ids=tuple(map(_hashed, ids)),
        initiator=_INITIATORS.get(headers.get("x-initiator", "").lower()),
        asks_for_summary=bool(_CODEX_COMPACTION.search(headers.get("x-codex-turn-metadata", ""))),
    )


def _hashed(value: str) -> str:
    return hashlib.sha256(value.encode(errors="surrogateescape")).hexdigest()
