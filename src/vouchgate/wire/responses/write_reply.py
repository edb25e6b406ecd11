"""Replies for a Responses client. Reasoning is left out: it would have to be encrypted."""

from collections.abc import Sequence

from vouchgate.conversation.calls import arguments_of
from vouchgate.conversation.messages import Json, Reasoning, Text, ToolCall
from vouchgate.conversation.reply import (
    CallDelta,
    CallStart,
    Delta,
    Event,
    Finish,
    Reply,
    Stop,
    Usage,
    events_of,
)
from vouchgate.conversation.request import Address, Request
from vouchgate.wire import openai, sse
from vouchgate.wire.documents import dump, without_none
from vouchgate.wire.format import Stamp
from vouchgate.wire.responses.ids import OUR_ID, item_id

_INCOMPLETE = {
    Stop.LENGTH: {"reason": "max_output_tokens"},
    Stop.REFUSAL: {"reason": "content_filter"},
    Stop.UNKNOWN: {"reason": None},
}
_ECHOED = (
    "instructions",
    "max_output_tokens",
    "parallel_tool_calls",
    "text",
    "tool_choice",
    "tools",
)
# For each kind of tool: its call's item, that item's id, its text field, and that field's events.
_CALLS = {
    "function": ("function_call", "fc", "arguments", "function_call_arguments"),
    "custom": ("custom_tool_call", "ctc", "input", "custom_tool_call_input"),
    "tool_search": ("tool_search_call", "tsc", "arguments", None),
}


def replay(sent: bytes | Sequence[sse.Frame], reply: Reply, request: Request) -> bytes | None:
    """Always None: local servers omit fields that clients need, and their ids are not stored."""
    return None


def initial_response(stamp: Stamp) -> Json:
    return {
        "id": f"{OUR_ID}{stamp.id}",
        "object": "response",
        "created_at": stamp.created,
        "status": "in_progress",
        "model": stamp.model,
        "output": [],
        "error": None,
        "incomplete_details": None,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "store": False,
    }


def encode_reply(reply: Reply, request: Request, stamp: Stamp) -> bytes:
    encoder = _StreamEncoder(request, stamp)
    for event in events_of(reply):
        encoder.feed(event)
    return dump(encoder.response)


class _StreamEncoder:
    def __init__(self, request: Request, stamp: Stamp) -> None:
        given = request.origin.fields if request.origin else {}
        self.response = initial_response(stamp) | {
            name: given[name] for name in _ECHOED if bytes(given.get(name, b"null")) != b"null"
        }
        self._id = stamp.id
        self._addresses = {tool.name: tool.address for tool in request.tools}
        self._frames: list[bytes] = []
        self._number = 0
        self._item: Json | None = None
        self._open: type | str | None = None  # the kind of the open part, or of the call's tool
        self._pieces: list[str] = []
        self._logprobs: list[Json] = []
        self._emit("created", response=self.response)
        self._emit("in_progress", response=self.response)

    def feed(self, event: Event) -> bytes:
        match event:
            case Delta() if event.kind is not Reasoning and (event.text or event.logprobs):
                self._say(event)
            case CallStart():
                self._start_call(event)
            case CallDelta():
                self._pieces.append(event.arguments)
                if events := _CALLS[str(self._open)][3]:
                    self._emit(f"{events}.delta", **self._place(), delta=event.arguments)
            case Finish():
                why = _INCOMPLETE.get(event.stop or Stop.END)
                status = "incomplete" if why else "completed"
                self._close_item(status)
                ending = {"status": status, "incomplete_details": why, "usage": _usage(event.usage)}
                self.response |= ending
                self._emit(status, response=self.response)
        frames, self._frames = self._frames, []
        return b"".join(frames)

    def _say(self, delta: Delta) -> None:
        if self._open is not delta.kind:
            self._start_item("msg", {"type": "message", "role": "assistant", "content": []})
            self._open = delta.kind
            self._emit("content_part.added", **self._place(), content_index=0, part=self._part())
        self._pieces.append(delta.text)
        more: Json = {"content_index": 0, "delta": delta.text}
        if delta.kind is Text:
            more["logprobs"] = openai.logprobs(delta.logprobs)
            self._logprobs += more["logprobs"]
        self._emit(f"{self._part_type()}.delta", **self._place(), **more)

    def _part_type(self) -> str:
        return "output_text" if self._open is Text else "refusal"

    def _part(self) -> Json:
        text = "".join(self._pieces)
        if self._open is not Text:
            return {"type": "refusal", "refusal": text}
        return {"type": "output_text", "text": text, "annotations": [], "logprobs": self._logprobs}

    def _start_call(self, call: CallStart) -> None:
        address = self._addresses.get(call.name) or Address("function", call.name)
        kind, prefix, key, _ = _CALLS[address.kind]
        item: Json = without_none({"name": address.name, "namespace": address.namespace, key: ""})
        if address.kind == "tool_search":
            item = {"execution": "client", key: {}}
        self._start_item(prefix, {"type": kind, "call_id": call.id, **item})
        self._open = address.kind

    def _start_item(self, prefix: str, item: Json) -> None:
        self._close_item("completed")
        id = item_id(prefix, self._id, len(self.response["output"]))
        self._item = {"id": id, **item, "status": "in_progress"}
        self._emit("output_item.added", output_index=len(self.response["output"]), item=self._item)

    def _close_item(self, status: str) -> None:
        if self._item is None:
            return
        if isinstance(self._open, str):
            self._item |= self._close_call(self._open)
        else:
            part, place = self._part(), self._place() | {"content_index": 0}
            said = {key: part[key] for key in ("text", "logprobs", "refusal") if key in part}
            self._emit(f"{self._part_type()}.done", **place, **said)
            self._emit("content_part.done", **place, part=part)
            self._item["content"] = [part]
        self._item["status"] = status
        self._emit("output_item.done", output_index=len(self.response["output"]), item=self._item)
        self.response["output"].append(self._item)
        self._item, self._open, self._pieces, self._logprobs = None, None, [], []

    def _close_call(self, kind: str) -> Json:
        _, _, key, events = _CALLS[kind]
        text = "".join(self._pieces) or ("{}" if kind == "function" else "")
        if events is None:
            return {key: arguments_of(ToolCall("", "", text)) or {}}
        self._emit(f"{events}.done", **self._place(), **{key: text})
        return {key: text}

    def _place(self) -> Json:
        return {"item_id": (self._item or {})["id"], "output_index": len(self.response["output"])}

    def _emit(self, name: str, **fields: object) -> None:
        kind = f"response.{name}"
        event = {"type": kind, "sequence_number": self._number, **fields}
        self._frames.append(sse.frame(dump(event), kind))
        self._number += 1


def stream_encoder(request: Request, stamp: Stamp) -> _StreamEncoder:
    return _StreamEncoder(request, stamp)


def _usage(usage: Usage | None) -> Json | None:
    if usage is None:
        return None
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.input + usage.output,
    }
