import gc
import random
import signal
from contextlib import AsyncExitStack
from tempfile import mkdtemp

import pytest
from hypothesis import settings

from tests.support import clock  # first, so that all of vouchgate reads this clock
from tests.support.backend import scripted_backend
from tests.support.gateway import config_text, running_gateway
from vouchgate.config import price_list

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the children that tests interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Or each full collection walks every SDK's classes, and stalls some test for a second."""
    price_list.load()  # or the first request of some timed test waits for it
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def data_dirs(tmp_path_factory):
    """`mktemp` lists all earlier folders, which is too slow to do for every test."""
    return tmp_path_factory.mktemp("data")


@pytest.fixture(autouse=True)
def scratch_data_dir(data_dirs, monkeypatch):
    """No test, and no child of one, touches the user's own data folder."""
    monkeypatch.setenv("VOUCHGATE_DATA_DIR", mkdtemp(dir=data_dirs))
    monkeypatch.delenv("VOUCHGATE_CONFIG", raising=False)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    for name in clock.PATIENCES:
        monkeypatch.setattr(name, 60)


@pytest.fixture
async def backend():
    async with scripted_backend() as backend:
        yield backend


@pytest.fixture
async def start(backend):
    """Start a gateway in front of `backend`. The arguments are those of `config_text`."""
    async with AsyncExitStack() as stack:

        async def start(data_dir=None, **options):
            text = config_text(backend.url, **options)
            gateway = await stack.enter_async_context(running_gateway(text, data_dir))
            stack.push_async_callback(gateway.gate.aftermath.finish, 0)  # an audit may hang
            return gateway

        yield start


@pytest.fixture
async def gateway(start):
    return await start()


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
async def other():
    """A second model server."""
    async with scripted_backend() as other:
        yield other


@pytest.fixture
def always_audits(monkeypatch):
    """Every answer wins its ties, and draws a lot that is audited."""
    monkeypatch.setattr("vouchgate.learning.keeper._draw", lambda: 0.0)


@pytest.fixture
def seeded_lots(monkeypatch):
    monkeypatch.setattr("vouchgate.learning.keeper._draw", random.Random(0).random)
