"""What OpenAI's two formats have in common."""

from vouchgate.conversation.messages import Json, Media
from vouchgate.conversation.reply import TokenLogprob
from vouchgate.conversation.request import JsonOutput, Request
from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.wire.documents import dump
from vouchgate.wire.faults import is_anthropic_error

_NAMES = ("openai_chat", "openai_responses")


def headers(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def error_details(error: RequestError | BackendError) -> Json:
    kind, code = "invalid_request_error", error.code
    if isinstance(error, BackendError):
        kind = error.type or "upstream_error"
        code = "context_length_exceeded" if error.fault is Fault.OVERFLOW else code
    return {"message": str(error), "type": kind, "param": None, "code": code}


def encode_error(error: RequestError | BackendError) -> bytes:
    if isinstance(error, BackendError) and error.body and not is_anthropic_error(error.body):
        return error.body
    return dump({"error": error_details(error)})


def logprobs(tokens: tuple[TokenLogprob, ...]) -> list[Json]:
    return [
        _logprob(token) | {"top_logprobs": list(map(_logprob, token.top_logprobs))}
        for token in tokens
    ]


def _logprob(token: TokenLogprob) -> Json:
    return {"token": token.token, "logprob": token.logprob, "bytes": list(token.token.encode())}


def named_schema(output: JsonOutput) -> Json:
    strict = output.strict and _is_closed(output.schema)
    return {"name": output.name or "answer", "schema": output.schema, "strict": strict}


def _is_closed(schema: object) -> bool:
    """OpenAI's strict mode takes no optional property, where Anthropic's does."""
    if isinstance(schema, list):
        return all(map(_is_closed, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and isinstance(names := schema.get("properties"), dict):
        required = schema.get("required")
        if schema.get("additionalProperties") is not False:
            return False
        if not all(isinstance(required, list) and name in required for name in names):
            return False
    return all(map(_is_closed, schema.values()))


def knows_file(media: Media, request: Request) -> bool:
    """A `file_id` means nothing to another vendor."""
    return bool(media.file_id and request.origin and request.origin.format in _NAMES)
