"""What OpenAI's two formats have in common."""

from msgspec import Struct

from vouchgate.conversation.messages import Json, Media
from vouchgate.conversation.reply import TokenLogprob
from vouchgate.conversation.request import JsonOutput, Request
from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.wire.documents import dump, salvage
from vouchgate.wire.faults import is_anthropic_error

_NAMES = ("openai_chat", "openai_responses")


def headers(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def error_details(error: RequestError | BackendError) -> Json:
    kind, code = "invalid_request_error", error.code
    if isinstance(error, BackendError):
        kind = error.type or "upstream_error"
        code = "context_length_exceeded" if error.fault is Fault.OVERFLOW else code
    param = error.param if isinstance(error, RequestError) else None
    return {"message": str(error), "type": kind, "param": param, "code": code}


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
    encoded = token.token.encode() if token.encoded is None else token.encoded
    return {"token": token.token, "logprob": token.logprob, "bytes": list(encoded)}


class _Logprob(Struct):
    token: str
    logprob: float
    bytes: tuple[int, ...] | None = None
    top_logprobs: list["_Logprob"] | None = None

    def neutral(self) -> TokenLogprob:
        top = tuple(each.neutral() for each in self.top_logprobs or ())
        return TokenLogprob(self.token, self.logprob, top, self.bytes)


def read_logprobs(given: object) -> tuple[TokenLogprob, ...]:
    return tuple(each.neutral() for each in salvage(given, list[_Logprob]) or ()) if given else ()


def named_schema(output: JsonOutput) -> Json:
    is_object = (output.schema or {}).get("type") == "object"  # as strict mode requires
    strict = output.strict and is_object and is_closed(output.schema)
    about = {"description": output.description} if output.description else {}
    return {"name": output.name or "answer", **about, "schema": output.schema, "strict": strict}


def is_closed(schema: object) -> bool:
    """Whether every object requires all its properties and allows no others.

    OpenAI's strict mode takes no optional property, where Anthropic's does.
    """
    if isinstance(schema, list):
        return all(map(is_closed, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and isinstance(names := schema.get("properties"), dict):
        required = schema.get("required")
        if schema.get("additionalProperties") is not False:
            return False
        if not all(isinstance(required, list) and name in required for name in names):
            return False
    return all(map(is_closed, schema.values()))


def grammar_note(syntax: str, definition: str) -> str:
    """A custom tool's grammar, for the description of the function that stands in for it."""
    return f"The input follows this {syntax} grammar:\n{definition}" if definition else ""


def knows_file(media: Media, request: Request) -> bool:
    """Whether the media has a `file_id` of OpenAI's. One means nothing to another vendor."""
    return bool(media.file_id and request.origin and request.origin.format in _NAMES)
