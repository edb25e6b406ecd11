"""Read what there is to store from a reply on its way to the client, and say in it what was."""

from contextlib import suppress

from msgspec import Raw

from vouchgate.conversation.messages import Json
from vouchgate.errors import BackendError
from vouchgate.wire import sse
from vouchgate.wire.documents import dump, load_reply
from vouchgate.wire.mending import object_at, objects_in, updated
from vouchgate.wire.responses.history import Wishes

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_TELLING = (b'"response"', b'"item"')  # the keys that deltas lack


class Served:
    """Give each piece to `read`, and then send what `amended` makes of it."""

    def __init__(self, wishes: Wishes, *, is_stream: bool) -> None:
        self.id: str | None = None  # as its writer gave it
        self.item_ids: set[str] = set()
        self.has_ended = self.has_failed = False
        self._wishes = wishes
        self._is_stream = is_stream
        self._output: list[Json] = []
        self._piece = b""
        self._events: list[tuple[bytes, Json]] = []

    @property
    def output(self) -> list[Raw]:
        return [Raw(dump(item)) for item in self._output]

    def read(self, piece: bytes) -> None:
        self._piece, self._events = piece, []
        if not self._is_stream:
            self._events = [(piece, {"type": _ENDINGS[0], "response": _object_in(piece)})]
        elif _is_telling(piece):
            self._events = [
                (frame.raw, _object_in(frame.data) if _is_telling(frame.data) else {})
                for frame in sse.frames(piece)
            ]
        for _, event in self._events:
            self._note(event)

    def amended(self, *, is_stored: bool, new_id: str | None) -> bytes:
        """The piece that was last read. It keeps its bytes if they are true as they stand."""
        truth = self._wishes.echo | {"store": is_stored} | ({"id": new_id} if new_id else {})
        frames, has_changed = [], False
        for raw, event in self._events:
            if (response := object_at(event, "response")) and updated(response, truth):
                frames.append(sse.typed_frame(event) if self._is_stream else dump(response))
                has_changed = True
            else:
                frames.append(raw)
        return b"".join(frames) if has_changed else self._piece

    def _note(self, event: Json) -> None:
        response, item, kind = (
            object_at(event, "response"),
            object_at(event, "item"),
            event.get("type"),
        )
        output = objects_in(response.get("output"))
        if isinstance(id := response.get("id"), str):
            self.id = id
        self.item_ids |= {id for each in (item, *output) if isinstance(id := each.get("id"), str)}
        if kind == "response.output_item.done" and item:
            self._output.append(item)
        elif kind in _ENDINGS:
            self._output = output or self._output  # some servers do not repeat the items
            self.has_ended = True
            self.has_failed = kind == "response.failed" or bool(response.get("error"))


def _is_telling(data: bytes) -> bool:
    return any(key in data for key in _TELLING)


def _object_in(data: bytes) -> Json:
    with suppress(BackendError):
        return load_reply(data, Json)
    return {}
