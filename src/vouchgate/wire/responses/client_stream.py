"""A Responses client's stream. Codex counts only real events as traffic, and those are numbered."""

from contextlib import suppress

from vouchgate.conversation.messages import Json
from vouchgate.errors import BackendError, RequestError
from vouchgate.wire import openai, sse
from vouchgate.wire.documents import load_reply, salvage
from vouchgate.wire.format import Stamp
from vouchgate.wire.mending import object_at
from vouchgate.wire.responses.history import Wishes
from vouchgate.wire.responses.write_reply import initial_response


class _ClientStream:
    """Blocks pass untouched until the first event of ours. From then on they are renumbered."""

    def __init__(self, stamp: Stamp, wishes: Wishes | None) -> None:
        self._response = initial_response(stamp) | (wishes.echo if wishes else {})
        self._unstored = {} if wishes else {"store": False}
        self._first = self._last = b""
        self._number: int | None = None

    def relay(self, block: bytes) -> bytes:
        if self._number is None:
            if b"data:" in block:
                self._first, self._last = self._first or block, block
            return block
        events = [event for event in _events(block) if event.get("type") != "response.created"]
        return b"".join(self._numbered(self._with_our_id(event)) for event in events)

    def _with_our_id(self, event: Json) -> Json:
        """Keep the response id that the client has seen, since the SDKs refuse a change.

        No provider has stored a response under that id. Only a gated route does.
        """
        response = object_at(event, "response")
        if response.get("id", self._response["id"]) != self._response["id"]:
            response |= {"id": self._response["id"], **self._unstored}
        return event

    def keep_alive(self) -> bytes:
        return self._take_over() + self._about("in_progress")

    def fail(self, error: RequestError | BackendError) -> bytes:
        details = openai.error_details(error)
        details["code"] = details["code"] or details["type"]
        # The SDKs raise on the first of these events, and Codex reads the second.
        return (
            self._take_over()
            + self._numbered({**details, "type": "error", "error": details})
            + self._about("failed", status="failed", error=details, store=False)
        )

    def _take_over(self) -> bytes:
        if self._number is not None:
            return b""
        self._number = 0
        if not self._last:
            return self._about("created")
        for event in _events(self._first):
            self._response |= _names_of(object_at(event, "response"))
        for event in _events(self._last):
            self._number = (salvage(event.get("sequence_number"), int) or 0) + 1
        return b""

    def _about(self, name: str, **changes: object) -> bytes:
        return self._numbered({"type": f"response.{name}", "response": self._response | changes})

    def _numbered(self, event: Json) -> bytes:
        number = self._number or 0
        self._number = number + 1
        return sse.typed_frame(event | {"sequence_number": number})


def _names_of(response: Json) -> Json:
    return {key: response[key] for key in ("id", "model", "created_at") if key in response}


def _events(block: bytes) -> list[Json]:
    events = []
    for frame in sse.frames(block):
        with suppress(BackendError):
            events.append(load_reply(frame.data, Json))
    return events


def client_stream(stamp: Stamp, wishes: Wishes | None = None) -> _ClientStream:
    """`wishes` are given where the gateway stores replies itself."""
    return _ClientStream(stamp, wishes)
