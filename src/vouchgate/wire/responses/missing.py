"""Refuse a request that names a reply or an item which is not there, as OpenAI does."""

from vouchgate.errors import BackendError, RequestError
from vouchgate.wire import openai
from vouchgate.wire.documents import dump

_WHY = "It was not stored for this key, or has expired. Send the whole history instead."


class _MissingError(RequestError):
    param: str


def missing_reply(id: str) -> RequestError:
    message = f"Previous response with id '{id[:100]}' not found. {_WHY}"
    error = _MissingError(message, code="previous_response_not_found")
    error.param = "previous_response_id"
    return error


def missing_item(id: str) -> RequestError:
    error = _MissingError(f"Item with id '{id[:100]}' not found. {_WHY}", status=404)
    error.param = "input"
    return error


def encode_error(error: RequestError | BackendError) -> bytes:
    if isinstance(error, _MissingError):
        return dump({"error": openai.error_details(error) | {"param": error.param}})
    return openai.encode_error(error)
