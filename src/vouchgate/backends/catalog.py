"""What a server says of itself: its models, and the context window that it gives one."""

import asyncio
from collections.abc import Awaitable, Iterable
from enum import Enum, auto
from typing import TypeVar

from msgspec import Struct

from vouchgate.backends.discovery import read_processes, read_props
from vouchgate.backends.http import Endpoint
from vouchgate.errors import BackendError
from vouchgate.wire import MESSAGES
from vouchgate.wire.documents import load_reply

T = TypeVar("T")

_PATIENCE_SECONDS = 10


class Software(Enum):
    LLAMA_CPP = auto()
    OLLAMA = auto()
    VLLM = auto()
    OTHER = auto()


class Serving(Struct, frozen=True):
    """`window` is what one request gets, which is often less than the model was trained for."""

    software: Software
    window: int | None


class _Card(Struct):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None  # vLLM, SGLang
    context_length: int | None = None  # OpenRouter


class _Cards(Struct):
    data: list[_Card] | None  # null from an Ollama that has no models


async def list_models(endpoint: Endpoint, prefix: str = "") -> list[str]:
    """`prefix` goes between the `base_url` and /models."""
    return [card.id for card in await _cards(endpoint, prefix)]


async def read_serving(endpoint: Endpoint, model: str) -> Serving:
    """Call the model first: Ollama settles on a window only when it loads one."""
    props, processes, cards = await asyncio.gather(
        _if_offered(read_props(endpoint)),
        _if_offered(read_processes(endpoint)),
        _if_offered(_cards(endpoint)),
    )
    if props:
        return Serving(Software.LLAMA_CPP, props.window)
    if processes:
        return Serving(Software.OLLAMA, processes.window(model))
    for card in cards or ():
        if card.id == model:
            software = Software.VLLM if card.owned_by == "vllm" else Software.OTHER
            return Serving(software, _first_size([card.max_model_len, card.context_length]))
    return Serving(Software.OTHER, None)


async def _cards(endpoint: Endpoint, prefix: str = "") -> list[_Card]:
    url = endpoint.url(f"{prefix}/models")
    if endpoint.wire is MESSAGES:  # its pages hold 20 models, unless asked for more
        url += f"{'&' if '?' in url else '?'}limit=1000"
    return load_reply(await endpoint.probe(url, _PATIENCE_SECONDS), _Cards).data or []


async def _if_offered(page: Awaitable[T]) -> T | None:
    try:
        return await page
    except BackendError:
        return None


def _first_size(sizes: Iterable[int | None]) -> int | None:
    return next((size for size in sizes if size and size > 0), None)
