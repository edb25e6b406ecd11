"""Ollama tells its window only once the model is loaded, and cuts a longer prompt silently."""

import pytest

from tests.support.script import Say, score

OLLAMA = {"context_discovery": "ollama"}


@pytest.fixture(autouse=True)
def unloaded(backend):
    backend.pages["/api/ps"] = {"models": [{"model": "another:latest", "context_length": 512}]}
    backend.on(readout=score(1))


def loads(backend, window, **reply):
    def attempt(call):
        loaded = {"model": "small:latest", "context_length": window}
        backend.pages["/api/ps"]["models"].append(loaded)
        return Say("An answer.", **reply)

    backend.on(attempt=attempt)


async def test_the_call_that_loads_the_model_is_held_to_its_window(start, backend):
    gateway = await start(near=OLLAMA)
    loads(backend, 3000, prompt_tokens=2999)
    assert (await gateway.chat()).reason == "context_overflow"


@pytest.mark.parametrize(("served", "configured"), [(3000, None), (3000, 32768), (32768, 3000)])
async def test_the_smaller_window_counts_and_is_remembered(start, backend, served, configured):
    gateway = await start(near=OLLAMA, local={"context_window": configured})
    loads(backend, served)
    assert (await gateway.chat()).reason == "verified"
    backend.calls.clear()
    assert (await gateway.chat("word " * 4000)).reason == "context_overflow"
    assert backend.purposes == ["serve"]


async def test_a_server_without_the_page_is_reported_once(start, backend, caplog):
    backend.pages["/api/ps"] = 404
    gateway = await start(near=OLLAMA)
    assert [(await gateway.chat()).reason for _ in range(2)] == ["verified"] * 2
    assert caplog.text.count("cannot read /api/ps") == 1
