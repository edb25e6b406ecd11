"""A backend's events, made fit for the client: its tool names, valid ids, one call at a time."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from vouchgate.conversation.calls import arguments_of
from vouchgate.conversation.messages import Part, ToolCall, call_ids_in
from vouchgate.conversation.pairing import substitute_id
from vouchgate.conversation.reply import (
    CallDelta,
    CallStart,
    Delta,
    Event,
    Finish,
    Stop,
    assemble,
    events_of,
)
from vouchgate.conversation.request import Request
from vouchgate.errors import BackendError
from vouchgate.wire import RESPONSES, sse
from vouchgate.wire.format import Format, Stamp
from vouchgate.wire.outbound import is_native
from vouchgate.wire.portable import FREEFORM_KEY, is_portable_id, portable_name
from vouchgate.wire.responses.write_request import limit_of
from vouchgate.wire.stop_sequences import StopSequences


class Restorer:
    """Fits a backend's events to the client's request.

    The first call streams as it comes. Calls may interleave, so the rest wait for the end.
    """

    def __init__(self, request: Request, source: Format) -> None:
        translated = not is_native(request, source)
        self.renamed = False  # a call has an id that the backend did not give it
        self.garbled = False  # a freeform tool was not given its one text argument
        self._request = request
        self._translated = translated
        self._limit = limit_of(request) if source is RESPONSES else None
        self._wrapped = {tool.name for tool in request.tools if tool.freeform and translated}
        self._ids: set[str] | None = None
        self._held: list[Event] = []
        self._first_is_live = False
        self._stops = StopSequences(request.stop) if translated and request.stop else None

    def restore(self, events: Iterable[Event]) -> list[Event]:
        restored = [each for event in events for each in self.feed(event)]
        return self._stops.cut(restored) if self._stops else restored

    def feed(self, event: Event) -> list[Event]:
        if isinstance(event, Finish):
            return [*self._release(), self._finish(event)]
        if isinstance(event, Delta) and not self._held:
            return [event]
        if isinstance(event, CallStart):
            event = CallStart(self._id(event.id), self._name(event))
            if not self._held:
                self._first_is_live = event.name not in self._wrapped
        is_of_first = not self._held or (isinstance(event, CallDelta) and event.position == 0)
        self._held.append(event)
        return [event] if is_of_first and self._first_is_live else []

    def _finish(self, finish: Finish) -> Finish:
        """Mark a reply that reached the token limit as cut off. llama.cpp calls it completed."""
        if finish.usage and not finish.usage.input:  # no prompt is empty, so nobody counted
            finish = structs.replace(finish, usage=None)
        at_limit = self._limit and finish.usage and finish.usage.output >= self._limit
        if at_limit and finish.stop in (Stop.END, Stop.TOOL_CALLS):
            return structs.replace(finish, stop=Stop.LENGTH)
        return finish

    def _release(self) -> list[Event]:
        held = assemble(self._held)
        events = events_of(structs.replace(held, parts=tuple(map(self._unwrapped, held.parts))))
        return events[2 if self._first_is_live else 0 : -1]

    def _unwrapped(self, part: Part) -> Part:
        if not isinstance(part, ToolCall) or part.name not in self._wrapped:
            return part
        text = (arguments_of(part) or {}).get(FREEFORM_KEY)
        if not isinstance(text, str):
            self.garbled = True
            return part
        return ToolCall(part.id, part.name, text)

    def _name(self, call: CallStart) -> str:
        for tool in self._request.tools:
            if self._translated and portable_name(tool.name) == call.name:
                return tool.name
            address = tool.address
            if address and (address.namespace, address.name) == (call.namespace, call.name):
                return tool.name
        return call.name

    def _id(self, given: str) -> str:
        if "functions" in self._request.untranslatable:
            return given  # Chat's older calls have no id
        if self._ids is None:
            self._ids = set(call_ids_in(self._request.messages))
        call_id, occurrence = given, len(self._ids)
        while not is_portable_id(call_id) or call_id in self._ids:
            call_id, occurrence = substitute_id(given, occurrence), occurrence + 1
            self.renamed = True
        self._ids.add(call_id)
        return call_id


class StreamTranslator:
    def __init__(self, source: Format, target: Format, request: Request, stamp: Stamp) -> None:
        self._decoder = source.stream_decoder()
        self._restorer = Restorer(request, source)
        self._encoder = target.stream_encoder(request, stamp)
        self._finished = False

    def feed(self, block: bytes) -> Iterator[bytes]:
        """Whole frames, translated. What precedes an error event comes out before it is raised."""
        events: list[Event] = []
        failure = None
        try:
            for frame in sse.frames(block):
                if not self._finished:
                    events += self._decoder.feed(frame)
                    self._finished = bool(events) and isinstance(events[-1], Finish)
        except BackendError as error:
            failure = error
        if translated := b"".join(map(self._encoder.feed, self._restorer.restore(events))):
            yield translated
        if failure:
            raise failure
