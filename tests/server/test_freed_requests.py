"""`serve` runs the cycle collector seldom, so a request in a cycle keeps its history for long."""

import asyncio
import gc
import weakref

import pytest

from tests.support.gateway import dead_url, eventually
from tests.support.script import HANG, Say, error, score

ENDINGS = {  # the route, and the backend's replies
    "verified": ({}, {"readout": score(0.99)}),
    "escalated": ({}, {}),
    "failed": ({}, {"attempt": error(500), "serve": error(500)}),
    "cut": ({}, {"serve": Say("An answer.", frames=2, then="drop")}),
    "unlabelled": ({}, {"attempt": Say(refusal="No."), "typing": HANG}),
    "late": ({"deadline_seconds": 0.01}, {"attempt": HANG}),
    "hedged": ({"hedge_after_seconds": 0.01}, {"attempt": HANG}),
}


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


async def assert_is_freed(gateway):
    await eventually(lambda: gateway.finished)
    request = weakref.ref(gateway.finished.pop().incoming)
    await eventually(lambda: request() is None)


@pytest.mark.parametrize(("route", "scripts"), ENDINGS.values(), ids=ENDINGS)
async def test_a_request_is_freed_however_it_ends(start, backend, stream, route, scripts):
    backend.on(**scripts)
    await (gateway := await start(**route)).chat(stream=stream)
    await assert_is_freed(gateway)


async def test_so_is_one_whose_client_left(gateway, backend, stream):
    backend.on(serve=HANG)
    sending = asyncio.create_task(gateway.chat(stream=stream))
    await eventually(lambda: backend.asked("serve"))
    sending.cancel()
    await assert_is_freed(gateway)


async def test_so_is_one_whose_servers_are_down(start):
    with dead_url() as url:
        await (gateway := await start(near={"base_url": url}, far={"base_url": url})).chat()
    await assert_is_freed(gateway)
