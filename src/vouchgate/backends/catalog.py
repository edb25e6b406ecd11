"""What a server says of itself: its models, and the context window that it gives one."""

import asyncio
from collections.abc import Awaitable, Iterable
from enum import Enum, auto
from typing import TypeVar

from msgspec import Struct

from vouchgate.backends.discovery import read_props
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


class _Loaded(Struct):
    model: str
    context_length: int | None = None


class _Processes(Struct):
    """Ollama's /api/ps. Its /api/show knows the trained window only."""

    models: list[_Loaded] | None


async def list_models(endpoint: Endpoint, prefix: str = "") -> list[str]:
    """`prefix` goes between the `base_url` and /models."""
    return [card.id for card in await _cards(endpoint, prefix)]


def is_listed(model: str, names: Iterable[str]) -> bool:
    """To Ollama, a name without a tag means `:latest`."""
    return any(name in (model, f"{model}:latest") for name in names)


async def read_serving(endpoint: Endpoint, model: str) -> Serving:
    """Call the model first: Ollama settles on a window only when it loads one."""
    props, processes, cards = await asyncio.gather(
        _if_offered(read_props(endpoint)),
        _if_offered(_page(endpoint, endpoint.url("/api/ps", beside_api=True), _Processes)),
        _if_offered(_cards(endpoint)),
    )
    if props:
        return Serving(Software.LLAMA_CPP, props.window)
    if processes:
        windows = [p.context_length for p in processes.models or () if is_listed(model, [p.model])]
        return Serving(Software.OLLAMA, _first_size(windows))
    for card in cards or ():
        if card.id == model:
            software = Software.VLLM if card.owned_by == "vllm" else Software.OTHER
            return Serving(software, _first_size([card.max_model_len, card.context_length]))
    return Serving(Software.OTHER, None)


async def _cards(endpoint: Endpoint, prefix: str = "") -> list[_Card]:
    url = endpoint.url(f"{prefix}/models")
    if endpoint.wire is MESSAGES:  # its pages hold 20 models, unless asked for more
        url += f"{'&' if '?' in url else '?'}limit=1000"
    return (await _page(endpoint, url, _Cards)).data or []


async def _page(endpoint: Endpoint, url: str, shape: type[T]) -> T:
    return load_reply(await endpoint.probe(url, _PATIENCE_SECONDS), shape)


async def _if_offered(page: Awaitable[T]) -> T | None:
    try:
        return await page
    except BackendError:
        return None


def _first_size(sizes: Iterable[int | None]) -> int | None:
    return next((size for size in sizes if size and size > 0), None)
