"""Refuse a request that names a reply or an item which is not there, as OpenAI does."""

from vouchgate.errors import RequestError

_WHY = "It was not stored for this key, or has expired. Send the whole history instead."


def missing_reply(id: str) -> RequestError:
    message = f"Previous response with id '{id[:100]}' not found. {_WHY}"
    return RequestError(message, code="previous_response_not_found", param="previous_response_id")


def missing_item(id: str) -> RequestError:
    return RequestError(f"Item with id '{id[:100]}' not found. {_WHY}", status=404, param="input")
