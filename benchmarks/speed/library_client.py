"""vouchgate with a library as its HTTP client: `python library_client.py LIBRARY serve ...`.

Each adapter does only what the loads need, so a real one would cost a little more.
"""

import asyncio
import sys
from datetime import timedelta

import aiohttp

from vouchgate.backends import connection_pool
from vouchgate.cli import main


class Adapter:
    """What `Endpoint` and `Response` use of a `Connection`."""

    client = None

    def __init__(self, address):
        self.origin = str(address.origin)

    def expire(self, seconds, *, of_silence=False):
        self.seconds, self.is_stream = seconds, of_silence

    async def rest(self, seconds):
        await asyncio.sleep(seconds)


class Aiohttp(Adapter):
    async def call(self, line, headers, body):
        if not self.client:
            Aiohttp.client = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
            )
        method, path = line.split()
        limit = aiohttp.ClientTimeout(**{"sock_read" if self.is_stream else "total": self.seconds})
        self.reply = await self.client.request(
            method,
            self.origin + path,
            headers=headers,
            data=body,
            timeout=limit,
            allow_redirects=False,
        )
        self.status, self.headers = self.reply.status, self.reply.headers
        self.next_chunk, self.close = self.reply.content.readany, self.reply.release

    async def rest(self, seconds):
        connection = self.reply.connection
        if transport := connection and connection.transport:
            transport.pause_reading()
            await asyncio.sleep(seconds)
            transport.resume_reading()


class Pyreqwest(Adapter):
    async def call(self, line, headers, body):
        if not self.client:
            from pyreqwest.client import ClientBuilder

            Pyreqwest.client = ClientBuilder().no_proxy().follow_redirects(False).build()
        method, path = line.split()
        request = self.client.request(method, self.origin + path).headers(headers).body_bytes(body)
        if self.is_stream:
            self.stream = request.streamed_read_buffer_limit(0).build_streamed()
            reply = await self.stream.__aenter__()
            self.reader = reply.body_reader
        else:
            reply = await request.timeout(timedelta(seconds=self.seconds)).build().send()
            self.body = bytes(await reply.bytes())
        self.status, self.headers = reply.status, reply.headers

    async def next_chunk(self):
        if self.is_stream:
            return bytes(await self.reader.read_chunk() or b"")
        chunk, self.body = self.body, b""
        return chunk

    async def rest(self, seconds):
        """It hands over one chunk at a time, so a rest would gather nothing."""

    def close(self):
        if self.is_stream:
            asyncio.get_running_loop().create_task(self.stream.__aexit__(None, None, None))


if __name__ == "__main__":
    adapter = {"aiohttp": Aiohttp, "pyreqwest": Pyreqwest}[sys.argv.pop(1)]

    async def take(pool, address, seconds, **options):
        return adapter(address)

    connection_pool.ConnectionPool.take = take
    connection_pool.ConnectionPool.give_back = lambda pool, address, used: used.close()
    main()
