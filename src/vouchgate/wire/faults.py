"""Classify a provider's error, whatever its shape."""

import re
from typing import Any

import msgspec

from vouchgate.conversation.clipping import clip
from vouchgate.conversation.json_text import load
from vouchgate.errors import BackendError, Fault

_Body: Any = dict[str, Any] | list[dict[str, Any]]
_OVERFLOW_CODES = ("context_length_exceeded", "exceed_context_size_error", "prompt_too_long")
_OVERFLOW_WORDING = re.compile(
    r"maximum context length|prompt is too long|prompt too long"
    r"|(?:exceeds?|exceeded|longer than|greater than|overflows?) [\w' ]{0,40}"
    r"(?:context (?:length|window|size|limit)|maximum model length)"
    r"|context (?:length|window|size) (?:\w+ ){0,2}exceeded|context length of only"
    r"|exceeds the maximum allowed length \(\d+ tokens|input token count .{0,30}exceeds"
    r"|context length is only|max_tokens must be at least 1, got -\d|cannot truncate prompt"
    r"|input is too long|maximum prompt length|prompt exceeds max length|exceeded model token limit"
    r"|reduce the length of the messages|context window exceeds|range of input length"
    r"|tokens in request more than max|prompt token count of \d+ exceeds|exceeds the max input"
    r"|context (?:size|length) has been exceeded|total tokens exceeds the model"
    r"|longer than the specified maximum sequence length|too long to fit into the model"
    r"|inputs`? (?:tokens \+|must have less than \d+ tokens)|tokens in the prompt cannot exceed"
    r"|input tokens exceed the|exceeds (?:the )?maximum allowed context|max size: \d+ tokens"
    r"|prompt length.{0,60} max_(?:num_tokens|seq_len)|too many input tokens"
    r"|maximum allowed input length|but the configured context size is",
    re.IGNORECASE,
)
_NO_CREDIT_CODES = ("insufficient_quota", "billing_error", "billing_hard_limit_reached")
# Anthropic says the first two with a 400. The rest come with a 403 or a 429, like a bad key.
_NO_CREDIT_WORDING = re.compile(
    r"credit balance is too low|reached your specified (?:workspace )?API usage limits"
    r"|used all available credits|key limit exceeded|insufficient (?:account )?(?:balance|credit)",
    re.IGNORECASE,
)
_BAD_KEY_WORDING = re.compile("API key (?:not valid|expired)|Incorrect API key")  # with a 400
# The server is well, and could not read what its model wrote: Ollama, llama.cpp and Groq.
_UNPARSED_OUTPUT = re.compile(
    r"parsing tool call|tool call parsing|XML syntax error|expected element type"
    r"|failed to parse (?:XML|input|tool)|failed to call a function",
    re.IGNORECASE,
)
_WINDOW_STOP = re.compile(rb'_reason": ?"model_(?:length|context_window_exceeded)"')
_QUOTING = re.compile(r"""[\\'"`]""")
_ECHO = re.compile(r"\binput:[^}]*")  # pydantic repeats what it was sent, which may say anything
_MAY_REPORT = re.compile(rb'"error"(?!\s*:\s*null)')
_BY_STATUS = {
    401: Fault.AUTH,
    402: Fault.NO_CREDIT,
    403: Fault.AUTH,
    404: Fault.NOT_FOUND,
    429: Fault.RATE_LIMITED,
    502: Fault.UNAVAILABLE,
    503: Fault.UNAVAILABLE,
    504: Fault.UNAVAILABLE,
}


def read_error(
    body: bytes, status: int | None = None, headers: dict[str, str] | None = None
) -> BackendError:
    """`status` is None for an error that came inside a 200."""
    details = _details(body)
    message = details.get("message") or details.get("detail")
    kind, code = (
        value if isinstance(value := details.get(key), str) else None for key in ("type", "code")
    )
    kind = None if kind == "error" else kind  # the type of an event, and not of its error
    if not isinstance(message, str):
        message = clip(body.decode(errors="replace").strip(), 2000) or f"HTTP {status}"
    metadata = details.get("metadata")  # where OpenRouter has the provider's own words
    if isinstance(metadata, dict) and isinstance(raw := metadata.get("raw"), str):
        message = f"{message}: {clip(raw, 2000)}"
    if status != 429 and (
        kind in _OVERFLOW_CODES or code in _OVERFLOW_CODES or _OVERFLOW_WORDING.search(message)
    ):
        fault = Fault.OVERFLOW
    elif kind in _NO_CREDIT_CODES or code in _NO_CREDIT_CODES or _NO_CREDIT_WORDING.search(message):
        fault = Fault.NO_CREDIT
    elif _BAD_KEY_WORDING.match(message):
        fault = Fault.AUTH
    elif status in _BY_STATUS:
        fault = _BY_STATUS[status]
    else:
        fault = Fault.REFUSED if status and status < 500 else Fault.SERVER
    shaped_body = body if isinstance(details.get("message"), str) and details["nested"] else None
    return BackendError(
        fault, message, status=status, type=kind, code=code, body=shaped_body, headers=headers
    )


class _Choice(msgspec.Struct):
    error: Any = None
    finish_reason: Any = None


class _Groq(msgspec.Struct):
    error: Any = None


class _Reply(msgspec.Struct):
    x_groq: _Groq | None = None
    error: Any = None
    object: Any = None
    choices: list[_Choice] | None = None


def may_report_error(data: bytes) -> bool:
    return b'"error"' in data and bool(_MAY_REPORT.search(data))


def error_inside(data: bytes) -> BackendError | None:
    """The error that a 200's body, or one of its events, reports: at its top or in a choice."""
    if not may_report_error(data):
        return None
    try:
        reply = load(data, _Reply)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if reply.error or reply.object == "error":
        return read_error(data)
    if reply.x_groq and reply.x_groq.error:
        return read_error(msgspec.json.encode({"error": reply.x_groq.error}))
    for choice in reply.choices or ():
        if choice.error or choice.finish_reason == "error":
            cause = choice.error or "The model failed in mid-reply."
            return read_error(msgspec.json.encode({"error": cause}))
    return None


def blames_the_window(reply: bytes) -> bool:
    """Of a reply that stopped at a length: some servers say that it was not the token limit."""
    return bool(_WINDOW_STOP.search(reply))


def is_unparsed_output(error: BackendError) -> bool:
    return bool(_UNPARSED_OUTPUT.search(str(error)))


def words_of(error: BackendError) -> str:
    """What an error says of the request, without the quotes and escapes in which servers differ."""
    if is_unparsed_output(error):
        return ""
    said = _QUOTING.sub("", str(error)[:4000].replace("\\n", " "))
    if "loc:" in said:
        said = _ECHO.sub("", said)
    param = _details(error.body or b"").get("param")
    return f"{said} param: {param}, code: {error.code}" if isinstance(param, str) else said


def is_anthropic_error(body: bytes) -> bool:
    """`body` is the one that `read_error` kept."""
    return load(body, dict[str, Any]).get("type") == "error"


def _details(body: bytes) -> dict[str, Any]:
    try:
        found = load(body, _Body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}
    if isinstance(found, list):  # Gemini's errors come in an array, which no client expects
        return {**_details(msgspec.json.encode(found[0])), "nested": False} if found else {}
    document = found
    error = document.get("error")
    if isinstance(error, dict):
        return {**error, "nested": True}
    if isinstance(error, str):
        return {**document, "message": error, "nested": False}
    return {**document, "nested": False}
