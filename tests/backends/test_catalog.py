from contextlib import aclosing

import pytest

from vouchgate.backends.catalog import Serving, Software, list_models, read_serving
from vouchgate.backends.connection_pool import ConnectionPool
from vouchgate.backends.discovery import is_listed
from vouchgate.backends.http import Endpoint
from vouchgate.config import Client
from vouchgate.errors import BackendError


@pytest.fixture
async def endpoint(backend):
    client = Client(format="openai_chat", base_url=f"{backend.url}/v1")
    async with aclosing(ConnectionPool()) as pool:
        yield Endpoint("near", client, "a-key", pool)


def cards(**fields):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 1}, {"id": "m", **fields}]}}


def loaded(*models):
    return {"/api/ps": {"models": [{"model": m, "context_length": size} for m, size in models]}}


async def test_models_are_listed_with_the_key(backend, endpoint):
    backend.pages = cards()
    assert await list_models(endpoint) == ["other", "m"]
    assert backend.last("probe").headers["authorization"] == "Bearer a-key"


async def test_an_ollama_without_models_lists_none(backend, endpoint):
    backend.pages = {"/v1/models": {"object": "list", "data": None}}
    assert await list_models(endpoint) == []


@pytest.mark.parametrize("page", [[], {}, {"data": [{"id": 1}]}])
async def test_another_kind_of_page_is_no_list(backend, endpoint, page):
    backend.pages = {"/v1/models": page}
    with pytest.raises(BackendError):
        await list_models(endpoint)


def test_a_name_without_a_tag_means_latest():
    assert is_listed("qwen3", ["qwen3:latest"])
    assert not is_listed("qwen3", ["qwen3:8b"])


@pytest.mark.parametrize(
    ("pages", "software", "window"),
    [
        ({"/props": {"default_generation_settings": {"n_ctx": 2048}}}, Software.LLAMA_CPP, 2048),
        (cards() | loaded(("m:8b", 1), ("m:latest", 4096)), Software.OLLAMA, 4096),
        (cards() | loaded(("other", 4096)), Software.OLLAMA, None),
        (cards(owned_by="vllm", max_model_len=32768), Software.VLLM, 32768),
        (cards(context_length=200_000), Software.OTHER, 200_000),
        (cards(context_length=-1), Software.OTHER, None),
        ({"/props": "a web page", "/api/ps": {}}, Software.OTHER, None),
    ],
)
async def test_the_served_window(backend, endpoint, pages, software, window):
    backend.pages = pages
    assert await read_serving(endpoint, "m") == Serving(software, window)
