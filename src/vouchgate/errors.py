"""Every error that vouchgate raises on purpose.

VouchgateError
├── ConfigError      the config file is wrong
├── DataError        a file of questions or scores is wrong
├── SetupError       the machine lacks something: a package, a model, a port
├── RequestError     the client's request is wrong
└── BackendError     an upstream call failed
"""

from enum import StrEnum


class VouchgateError(Exception):
    """An error whose message is fit to show to a person, with no traceback."""


class ConfigError(VouchgateError):
    """The message names the file, the key and the fix."""


class DataError(VouchgateError):
    """The message names the file, the row and the cause."""


class SetupError(VouchgateError):
    """The message names what is missing and how to get it."""


class RequestError(VouchgateError):
    """A request that the gateway refuses with a 4xx status."""

    def __init__(
        self,
        message: str,
        *,
        status: int = 400,
        code: str | None = None,
        param: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param
        self.headers = headers or {}


class Fault(StrEnum):
    """Why an upstream call failed. The values read well in a log line."""

    CONNECTION = "connection failed"
    DROPPED = "dropped without a reply"
    CUT_OFF = "reply cut off"
    TIMEOUT = "timed out"
    UNAVAILABLE = "unavailable"
    OVERFLOW = "prompt too long"
    AUTH = "key refused"
    NOT_FOUND = "unknown model or path"
    RATE_LIMITED = "rate limited"
    NO_CREDIT = "no credit"
    BUSY = "too many calls at once"
    BREAKER_OPEN = "its breaker is open"
    BARRED = "the request may not go there"
    TOO_LARGE = "reply too large"
    REFUSED = "request refused"
    SERVER = "server error"
    MALFORMED = "unreadable reply"


class BackendError(VouchgateError):
    """An upstream failure. The message keeps the provider's own wording."""

    def __init__(
        self,
        fault: Fault,
        message: str,
        *,
        status: int | None = None,
        type: str | None = None,
        code: str | None = None,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.status = status
        self.type = type
        self.code = code
        self.body = body
        self.headers = headers or {}

    @property
    def client_status(self) -> int:
        """The provider's own status, or the nearest one where it gave none."""
        nearest = {
            Fault.TIMEOUT: 504,
            Fault.OVERFLOW: 400,
            Fault.BUSY: 503,
            Fault.BREAKER_OPEN: 503,
        }
        return self.status or nearest.get(self.fault, 502)

    @property
    def cause(self) -> str:
        """The failure without the provider's wording, which can quote the prompt."""
        return f"HTTP {self.status}, {self.fault}" if self.status else str(self.fault)
