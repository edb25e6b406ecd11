"""A client's stream in a format whose keep-alives and errors stand apart from its other events."""

from collections.abc import Callable

from vouchgate.errors import BackendError, RequestError


class PlainStream:
    def __init__(self, ping: bytes, error_frame: Callable[[RequestError | BackendError], bytes]):
        self._ping = ping
        self._error_frame = error_frame

    def relay(self, block: bytes) -> bytes:
        return block

    def keep_alive(self) -> bytes:
        return self._ping

    def fail(self, error: RequestError | BackendError) -> bytes:
        return self._error_frame(error)
