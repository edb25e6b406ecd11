"""A request in the format of the backend that is to get it."""

from msgspec import Raw, structs

from vouchgate.conversation.edits import for_another_model, with_one_system_message
from vouchgate.conversation.request import Origin, Request
from vouchgate.wire import CHAT, RESPONSES
from vouchgate.wire.chat.adaptations import has_opaque_data, no_opaque_data
from vouchgate.wire.documents import Fields, dump, too_deep
from vouchgate.wire.format import Format
from vouchgate.wire.portable import portable

_NOT_FOR_SAMPLES = ("stream", "stream_options", "seed", "logprobs", "top_logprobs")


def is_native(request: Request, wire: Format) -> bool:
    return request.origin is not None and request.origin.format == wire.NAME


def can_forward(fields: Fields, wire: Format) -> bool:
    """May a backend of the same format have the client's fields unread?"""
    return not wire.INVALID_ID.search(fields.get(wire.HISTORY, b""))


def simplified(request: Request) -> Request:
    """Reduce a request to plain functions and one system message, if it has more than that.

    Such a request loses its origin, so that it is encoded anew.
    """
    if is_native(request, CHAT):
        return request  # such an attempt has one system message anyway
    merged = with_one_system_message(request)
    addresses = (tool.address for tool in request.tools if tool.address)
    if merged is request and all(a.kind == "function" and not a.namespace for a in addresses):
        return request
    return structs.replace(with_one_system_message(for_another_model(request)), origin=None)


def as_sample(request: Request, temperature: float | None) -> Request:
    """To ask again, for a whole reply. The prompt keeps its bytes, and so its cache."""
    changed = structs.replace(request, stream=False, top_logprobs=None, temperature=temperature)
    if not (origin := request.origin):
        return changed
    fields = {name: value for name, value in origin.fields.items() if name not in _NOT_FOR_SAMPLES}
    if temperature != request.temperature:
        fields["temperature"] = Raw(dump(temperature))
    before = structs.replace(origin.decoded, stream=False)
    return structs.replace(changed, origin=Origin(origin.format, fields, before))


def encode_for(wire: Format, request: Request, *, attempt: bool = False) -> Fields:
    """Encode the request for a backend. Raises `RequestError` if its format cannot say it."""
    try:
        return _encoded(wire, request, attempt=attempt)
    except RecursionError:
        raise too_deep() from None


def _encoded(wire: Format, request: Request, *, attempt: bool) -> Fields:
    origin = request.origin
    if origin is None or origin.format != wire.NAME:
        if wire is RESPONSES and request.stop:  # it has none, so the reply is cut on its way back
            request = structs.replace(request, stop=())
        return wire.encode_request(portable(for_another_model(request), wire.NAME))
    if attempt:
        request = for_another_model(request)
        request = with_one_system_message(request) if wire is CHAT else request
    fields = wire.patch_request(request, dict(origin.fields), origin.decoded)
    if attempt and wire is CHAT:
        sources = (message.source or {} for message in origin.decoded.messages)
        return no_opaque_data(fields) if any(map(has_opaque_data, sources)) else fields
    return fields
