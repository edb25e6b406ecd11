"""Read an upstream stream to its last event."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import suppress
from time import monotonic

from vouchgate.backends.http import Response
from vouchgate.backends.pace import Pace
from vouchgate.conversation.reply import Event
from vouchgate.errors import BackendError, Fault
from vouchgate.wire import sse
from vouchgate.wire.faults import may_report_error, read_error
from vouchgate.wire.format import Format

_DRAIN_SECONDS = 0.25
_pace = Pace()  # one for the process, whose time it saves


async def whole_frames(response: Response, wire: Format) -> AsyncGenerator[bytes, None]:
    """Blocks of whole frames. A stream that stops short of its last event raises."""
    splitter, latest, asked_at = sse.Splitter(), b"", 0.0
    with _pace:
        while chunk := await response.next_chunk():
            if not (block := splitter.feed(chunk)):
                continue
            if (not latest or latest.isspace()) and sse.begins_document(block):
                whole = block + splitter.feed(await response.read(metered=False)) + splitter.rest()
                raise _no_stream(response, whole)
            latest, waited = block, monotonic() - asked_at
            last = wire.ends_stream(block)
            if response.meter:
                response.meter.saw_frames(block, last=last)
            yield block
            if last:
                await _drain(response)
                return
            if seconds := _pace.rest_after(waited):
                await response.rest(seconds)
            asked_at = monotonic()
    rest = splitter.rest()
    if sse.begins_document(rest) or not wire.ends_stream(rest):
        raise _unfinished(latest) if latest.strip() else _no_stream(response, rest)
    if response.meter:
        response.meter.saw_frames(rest, last=True)
    yield rest


def _unfinished(latest: bytes) -> BackendError:
    if sse.has_event(latest, (b'"error"',)):
        return read_error(sse.frames(latest)[-1].data)
    return BackendError(Fault.CUT_OFF, "The model server's stream ended before its last event.")


def _no_stream(response: Response, body: bytes) -> BackendError:
    body, message = body.strip(), "The model server sent no stream events"
    if body.startswith(b"<"):
        message += ", but a web page. Check its `base_url`, and any proxy"
    elif body.startswith(b"{"):
        if may_report_error(body):
            return read_error(body)
        message += ", but a whole JSON reply. It may be unable to stream"
        if response.meter:
            response.meter.saw_body(body)  # it is billed all the same
    return BackendError(Fault.MALFORMED, f"{message}.")


async def wait_for_content(
    blocks: AsyncIterator[bytes], wire: Format, counts: Callable[[Event], bool] = lambda event: True
) -> AsyncIterator[bytes]:
    """The same stream, once it has some content. An error before that is raised here.

    Providers open a stream first, and only then report that they are overloaded.
    """
    start, decoder = bytearray(), wire.stream_decoder()
    async for block in blocks:
        start += block
        if any(counts(event) for frame in sse.frames(block) for event in decoder.feed(frame)):
            break

    async def whole() -> AsyncIterator[bytes]:
        yield bytes(start)
        async for block in blocks:
            yield block

    return whole()


async def _drain(response: Response) -> None:
    """Reading on to the end of the body returns the connection to the pool."""
    with suppress(TimeoutError, BackendError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            while await response.next_chunk():
                pass
