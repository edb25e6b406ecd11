"""Give each call in a Chat reply a valid id, a type, and an index of its own."""

import re
from collections import defaultdict

from vouchgate.conversation.messages import Json
from vouchgate.wire import sse
from vouchgate.wire.chat.call_positions import CallPositions
from vouchgate.wire.chat.patch_request import HISTORY, is_valid_id
from vouchgate.wire.documents import Fields, dump, salvage
from vouchgate.wire.faults import error_inside, may_report_error
from vouchgate.wire.mending import CallIds, Mender, object_at, objects_in, updated
from vouchgate.wire.openai import encode_error

_NAMED = re.compile(rb'"name"\s*:\s*"[^"]')  # only a call's first fragment has its name


class _Mender(Mender):
    def __init__(self, fields: Fields) -> None:
        self._history = fields.get(HISTORY)
        self._ids: dict[int | None, CallIds] = {}
        self._positions: dict[int | None, CallPositions] = defaultdict(CallPositions)
        self._has_changed = False

    def _may_need_mending(self, data: bytes) -> bool:
        if may_report_error(data):
            return True
        return b'"tool_calls"' in data and (self._has_changed or bool(_NAMED.search(data)))

    def _mend_whole(self, reply: Json) -> bool:
        for choice in objects_in(reply.get("choices")):
            for call in objects_in(object_at(choice, "message").get("tool_calls")):
                self._has_changed |= updated(call, self._opening(call, choice))
        return self._has_changed

    def _mend_event(self, event: Json, raw: bytes) -> bytes:
        # The SDKs raise only an error that is at the top of an event.
        if (
            not event.get("error")
            and may_report_error(raw)
            and (error := error_inside(dump(event)))
        ):
            return sse.frame(encode_error(error))
        changes = [
            self._mend_fragment(fragment, choice)
            for choice in objects_in(event.get("choices"))
            for fragment in objects_in(object_at(choice, "delta").get("tool_calls"))
        ]
        self._has_changed |= any(changes)
        return sse.frame(dump(event)) if any(changes) else raw

    def _mend_fragment(self, fragment: Json, choice: Json) -> bool:
        function = object_at(fragment, "function") or object_at(fragment, "custom")
        position, begins = self._positions[salvage(choice.get("index"), int)].place(
            salvage(fragment.get("index"), int),
            salvage(fragment.get("id"), str),
            named=bool(function.get("name")),
        )
        if begins:
            return updated(fragment, {"index": position} | self._opening(fragment, choice))
        # The SDKs join an id or a name that is repeated.
        repeated = [fragment.pop("id", None), function.pop("name", None)]
        return updated(fragment, {"index": position}) or any(repeated)

    def _opening(self, call: Json, choice: Json) -> Json:
        ids = self._ids.setdefault(
            salvage(choice.get("index"), int), CallIds(is_valid_id, self._history, unique=False)
        )
        changes: Json = {"id": ids.fit(call.get("id"))}
        if function := object_at(call, "function"):
            changes["type"] = "function"
            if isinstance(arguments := function.get("arguments"), dict):
                changes["function"] = function | {"arguments": dump(arguments).decode()}
        return changes


def mender(fields: Fields) -> Mender:
    return _Mender(fields)
