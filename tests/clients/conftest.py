import socket
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import pytest

from tests.support.gateway import config_text, running_gateway
from vouchgate.gate.router import Router


@pytest.fixture(autouse=True)
def only_loopback():
    """Third-party programs run only where they can reach nothing but the test's own servers."""
    with open("/proc/net/route") as routes:  # noqa: PTH123
        has_route = len(routes.readlines()) > 1
    if has_route or "lo" not in dict(socket.if_nameindex()).values():
        pytest.fail("Start these tests with tests/clients/run, which cuts off the network.")


@pytest.fixture
def exchanges(monkeypatch):
    """(what the client sent, the decision) for each request to a gateway in this process."""
    seen, route = [], Router.route

    async def watched(router, incoming):
        routed = await route(router, incoming)
        seen.append((incoming, routed.decision))
        return routed

    monkeypatch.setattr(Router, "route", watched)
    return seen


@pytest.fixture
async def serve(backend, tmp_path):
    """Start a gateway for a client, and give its port. The options are those of `config_text`."""
    async with AsyncExitStack() as stack:

        async def serve(client, **options):
            text = config_text(backend.url, **options)
            client.config.write_text(text)
            gateway = await stack.enter_async_context(running_gateway(text, tmp_path / "served"))
            return urlsplit(gateway.url).port

        yield serve
