"""Read a reply to its end before any of it is used."""

from collections.abc import Callable
from contextlib import aclosing

from msgspec import Struct, structs

from vouchgate.backends.http import Response
from vouchgate.backends.streams import whole_frames
from vouchgate.conversation.messages import ToolCall
from vouchgate.conversation.reply import Delta, Event, Finish, Reply, Stop, TokenLogprob, assemble
from vouchgate.conversation.request import Request
from vouchgate.conversation.thinking import with_thinking_apart
from vouchgate.errors import BackendError, Fault
from vouchgate.wire import sse
from vouchgate.wire.chat.own_logprobs import without_logprobs
from vouchgate.wire.faults import blames_the_window
from vouchgate.wire.format import Format
from vouchgate.wire.inbound import Restorer
from vouchgate.wire.outbound import is_native

Watch = Callable[[list[Event]], bool]  # given a stream's newest events. True stops it.


class Buffered(Struct, frozen=True):
    """A complete reply, in the client's own terms."""

    reply: Reply
    sent: bytes | list[sse.Frame] | None  # the bytes that it came as, if they say the same
    garbled: bool = False
    tokens: tuple[TokenLogprob, ...] = ()  # also where the client is to get none
    thought_in_text: bool = False


async def buffer(
    response: Response,
    wire: Format,
    request: Request,
    watch: Watch | None = None,
    *,
    hides_logprobs: bool = False,
) -> Buffered:
    sent: bytes | list[sse.Frame]
    try:
        if request.stream:
            sent, events = await _read_stream(response, wire, watch)
        else:
            sent = await response.read()
            events = wire.decode_reply(sent)
    except BackendError as error:
        response.fail(error)
        raise
    finally:
        response.close()
    if _stopped_at_the_window(sent, events):
        raise BackendError(Fault.OVERFLOW, "The reply filled the model's window.")
    tokens = tuple(token for one in events if type(one) is Delta for token in one.logprobs)
    if hides_logprobs:
        sent, events = without_logprobs(sent), _without_logprobs(events) if tokens else events
    native = is_native(request, wire)
    restorer = Restorer(request, wire)
    as_sent = assemble(restorer.restore(events))
    with_arguments = _with_arguments(as_sent, request)
    reply = with_thinking_apart(with_arguments)
    # A client that asked for JSON could not read it behind the model's thinking.
    says_the_same = (reply if request.output else with_arguments) is as_sent
    keeps_bytes = native and says_the_same and not (restorer.renamed or reply.is_odd)
    thought_in_text = reply is not with_arguments
    return Buffered(reply, sent if keeps_bytes else None, restorer.garbled, tokens, thought_in_text)


def _stopped_at_the_window(sent: bytes | list[sse.Frame], events: list[Event]) -> bool:
    if not any(type(last) is Finish and last.stop is Stop.LENGTH for last in events[-1:]):
        return False
    return any(
        map(blames_the_window, [sent] if isinstance(sent, bytes) else (f.data for f in sent))
    )


def _without_logprobs(events: list[Event]) -> list[Event]:
    said = (one for one in events if type(one) is not Delta or one.text)
    return [Delta(one.kind, one.text) if type(one) is Delta else one for one in said]


def _with_arguments(reply: Reply, request: Request) -> Reply:
    """Some servers give a call with no arguments an empty text, where clients expect `{}`."""
    empty = [call for call in reply.calls if not call.arguments.strip()]
    freeform = [tool.name for tool in request.tools if tool.freeform] if empty else ()
    mended = {
        call.id: ToolCall(call.id, call.name, "{}") for call in empty if call.name not in freeform
    }
    if not mended:
        return reply
    parts = (
        mended.get(part.id, part) if isinstance(part, ToolCall) else part for part in reply.parts
    )
    return structs.replace(reply, parts=tuple(parts))


async def _read_stream(
    response: Response, wire: Format, watch: Watch | None
) -> tuple[list[sse.Frame], list[Event]]:
    """A stream that `watch` stops has no stop reason, and so is never served."""
    decoder = wire.stream_decoder()
    frames: list[sse.Frame] = []
    events: list[Event] = []
    async with aclosing(whole_frames(response, wire)) as blocks:
        async for block in blocks:
            seen = len(events)
            for frame in sse.frames(block):
                if not _is_finished(events):
                    frames.append(frame)
                    events += decoder.feed(frame)
            if watch and not _is_finished(events) and watch(events[seen:]):
                return frames, [*events, Finish(None, None)]
    if not _is_finished(events):
        raise BackendError(Fault.CUT_OFF, "The model server's stream ended before its last event.")
    return frames, events


def _is_finished(events: list[Event]) -> bool:
    return bool(events) and isinstance(events[-1], Finish)
