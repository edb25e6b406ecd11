"""What a failed call means: whether another server may try, and whether this one is unhealthy."""

from vouchgate.backends.http import Purpose
from vouchgate.backends.server import Server
from vouchgate.config import ANY_MODEL
from vouchgate.errors import BackendError, Fault
from vouchgate.wire.faults import is_unparsed_output

_OUTAGES = (Fault.CONNECTION, Fault.DROPPED, Fault.CUT_OFF, Fault.UNAVAILABLE, Fault.TIMEOUT)
_QUOTAS = (Fault.RATE_LIMITED, Fault.NO_CREDIT)
# An error inside a stream has no status, so its type has to tell.
_BAD_REQUESTS = ("invalid_request_error", "authentication_error", "permission_error")
_RATE_LIMITS = ("rate_limit_error", "rate_limit_exceeded")


def moves_on(error: BackendError, server: Server) -> bool:
    """Might another server succeed with the same request?"""
    fault = _fault_of(error)
    if fault is Fault.RATE_LIMITED:
        return server.endpoint.client.fallback_on_rate_limit
    return fault in (*_OUTAGES, Fault.SERVER, Fault.MALFORMED, Fault.NO_CREDIT, Fault.OVERFLOW)


def is_misconfigured(error: BackendError) -> bool:
    """The server lacks the key, the model, or a stored response that the request refers to."""
    is_lacking = error.fault in (Fault.AUTH, Fault.NOT_FOUND)
    return is_lacking or error.code == "previous_response_not_found"


def is_unhealthy(error: BackendError, server: Server, purpose: Purpose) -> bool:
    """Does the failure count toward the breaker, which every caller shares?"""
    fault, client = _fault_of(error), server.endpoint.client
    if fault in _QUOTAS:
        # A forwarded key's quota is its caller's own, and so is that of a model that it named.
        is_shared = not client.forward_auth and server.target.id != ANY_MODEL
        return bool(client.failure_cooldown_ms) and is_shared and moves_on(error, server)
    # Ollama's tool parser fails with a 500, or by ending a stream early on a sound connection.
    ended_early = fault is Fault.CUT_OFF and not isinstance(error.__cause__, OSError)
    if is_unparsed_output(error) or (ended_early and purpose is not Purpose.SERVE):
        return False
    if fault is Fault.SERVER:  # a local server also answers 500 to a request that it cannot parse
        return purpose is Purpose.SERVE or bool(client.failure_cooldown_ms)
    return fault in _OUTAGES


def own_fault(error: BackendError, server: Server) -> Fault | None:
    """For the server's operator. None if the request or its caller caused it."""
    fault = _fault_of(error)
    is_callers = (server.endpoint.client.forward_auth and fault in (Fault.AUTH, *_QUOTAS)) or (
        server.target.id == ANY_MODEL and fault is Fault.NOT_FOUND
    )
    is_requests = fault in (Fault.REFUSED, Fault.OVERFLOW) or is_unparsed_output(error)
    return None if is_callers or is_requests else fault


def _fault_of(error: BackendError) -> Fault:
    if error.status == 408:
        return Fault.TIMEOUT
    if error.fault is Fault.SERVER and error.status is None:
        if error.type in _RATE_LIMITS or error.code in _RATE_LIMITS:
            return Fault.RATE_LIMITED
        if error.type in _BAD_REQUESTS:
            return Fault.REFUSED
    return error.fault
