"""The `vouchgate` command as a child process."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager, suppress

import aiohttp
import psutil

from tests.support.gateway import ENVIRON, Client


async def spawn(*arguments, module="vouchgate", **options):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", module, *map(str, arguments)),
        env=os.environ | ENVIRON,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        **options,
    )


async def finished(*arguments):
    """The exit status and all output."""
    process = await spawn(*arguments)
    output, _ = await process.communicate()
    return process.returncode, output.decode()


def kill_family(pid):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children()):
            process.kill()


@asynccontextmanager
async def serving(*arguments, **options):
    """A client for the gateway that this command starts. `client.process` is the child."""
    process = await spawn(*arguments, "--port", 0, **options)
    try:
        output = b""
        while not (found := re.search(rb"Listening on (https?://[\d.:]+)", output)):
            line = await process.stdout.readline()
            assert line, output.decode()
            output += line
        async with aiohttp.ClientSession() as session:
            client = Client(found[1].decode(), session)
            client.process = process
            yield client
    finally:
        if process.returncode is None:
            kill_family(process.pid)
        await process.communicate()


async def logged(gateway, words, times=1):
    async with asyncio.timeout(60):
        while times:
            line = await gateway.process.stdout.readline()
            assert line, f"the gateway ended without logging {words}"
            times -= words.encode() in line
