from contextlib import AsyncExitStack

import pytest

from tests.support.samples import PATHS


@pytest.fixture(params=PATHS, ids=lambda name: f"from-{name.partition('_')[2]}")
def client(request):
    """The client's format."""
    return request.param


@pytest.fixture(params=PATHS, ids=lambda name: f"to-{name.partition('_')[2]}")
def server(request):
    """The backend's format."""
    return request.param


@pytest.fixture
def start_in(start):
    """Start a gateway whose two tiers both speak one format."""

    def start_in(format, near=(), far=(), **options):
        spoken = {"format": format}
        return start(near=spoken | dict(near), far=spoken | dict(far), **options)

    return start_in


@pytest.fixture
async def connect():
    """The official SDK of a format, pointed at a gateway."""
    from tests.support.sdks import SDKS  # slow to import

    async with AsyncExitStack() as stack:

        def connect(format, gateway):
            sdk = SDKS[format](gateway.url)
            stack.push_async_callback(sdk.client.close)
            return sdk

        yield connect
