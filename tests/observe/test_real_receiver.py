"""Spans reach otel-tui, a viewer that is built on the OpenTelemetry Collector's OTLP receiver."""

import asyncio
import os
import re
import socket
from contextlib import suppress

import pytest

from tests.support.gateway import config_text, running_gateway

pytestmark = pytest.mark.otel

STYLES = re.compile(r"\x1b[\[(][\d;?]*[A-Za-z]")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


@pytest.fixture
async def viewer(tmp_path, monkeypatch):
    """Yields a function that presses keys, and waits until the screen has shown some words."""
    import fcntl
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (60, 240))
    port, drawn, blocks = free_port(), bytearray(), asyncio.Queue()
    process = await asyncio.create_subprocess_exec(
        *("otel-tui", "--host", "127.0.0.1", "--http", port, "--grpc", free_port()),
        "--disable-internal-metrics",
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "xterm"},
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    loop = asyncio.get_running_loop()
    loop.add_reader(screen, lambda: blocks.put_nowait(os.read(screen, 1 << 16)))

    async def shows(words, keys=b""):
        os.write(screen, keys)
        async with asyncio.timeout(30):
            while words.replace(" ", "") not in STYLES.sub("", drawn.decode("latin-1")).replace(
                " ", ""
            ):
                drawn.extend(await blocks.get())

    try:
        async with asyncio.timeout(30):
            while True:
                with (
                    suppress(ConnectionRefusedError),
                    socket.create_connection(("127.0.0.1", port)),
                ):
                    break
                await asyncio.sleep(0.05)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
        yield shows
    finally:
        loop.remove_reader(screen)
        process.kill()
        await process.wait()
        os.close(screen)
        os.close(terminal)


async def test_a_real_receiver_shows_the_request_and_its_calls(backend, viewer):
    async with running_gateway(config_text(backend.url)) as gateway:
        assert (await gateway.chat()).status == 200
    await viewer("chat gw")
    await viewer("chat big", keys=b"\r")  # opens the trace's timeline
    await viewer("chat small")
