"""What every wire format provides."""

from collections.abc import Sequence
from typing import Protocol

from vouchgate.conversation.reply import Event, Reply
from vouchgate.conversation.request import Request
from vouchgate.errors import BackendError, RequestError
from vouchgate.wire.documents import Fields
from vouchgate.wire.sse import Frame


class StreamDecoder(Protocol):
    def feed(self, frame: Frame) -> list[Event]:
        """The events in one frame. The stream's last frame gives `Finish`."""


class Format(Protocol):
    NAME: str
    PATH: str
    KEEPALIVE: bytes

    def auth_headers(self, key: str) -> dict[str, str]: ...

    def decode_request(self, fields: Fields) -> Request: ...

    def encode_request(self, request: Request) -> Fields: ...

    def with_effort(self, fields: Fields, effort: str) -> Fields: ...

    def decode_reply(self, body: bytes) -> Reply: ...

    def stream_decoder(self) -> StreamDecoder: ...

    def ends_stream(self, block: bytes) -> bool:
        """Do these whole frames include a last event, or an error?"""

    def replay(self, frames: Sequence[Frame], request: Request) -> bytes:
        """A buffered stream, without what the gateway asked for and the client did not."""

    def encode_error(self, error: RequestError | BackendError) -> bytes: ...

    def error_frame(self, error: RequestError | BackendError) -> bytes: ...
