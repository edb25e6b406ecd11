"""A client's request on its way through the gate."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from propcache.api import cached_property

from vouchgate.backends.caller import Caller
from vouchgate.conversation.identity import Identity
from vouchgate.conversation.request import Request
from vouchgate.offload import offload
from vouchgate.wire.call_arguments import check_arguments
from vouchgate.wire.documents import Envelope, Fields
from vouchgate.wire.format import Format, Stamp
from vouchgate.wire.headers import read_identity
from vouchgate.wire.resent import Histories, Recall


def _new_id() -> str:
    """It begins with the time, so that the ledger's index grows at one end."""
    return f"{int(time.time()):08x}{secrets.token_hex(6)}"


@dataclass
class Incoming:
    wire: Format
    envelope: Envelope
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    histories: Histories | None = field(default=None, repr=False)
    id: str = field(default_factory=_new_id)
    arrived: float = field(default_factory=time.monotonic)

    @cached_property
    def request(self) -> Request:
        """Decoded on demand: a request that is only passed on never needs it."""
        recall = Recall(self.histories, self.identity.caller)
        request = self.wire.decode_request(self.envelope.fields, recall)
        check_arguments(request, self.envelope.fields)
        return request

    async def decoded(self) -> Request:
        """The first use of `request`, which is slow for a big one."""
        return await offload(lambda: self.request)

    def replace_fields(self, fields: Fields) -> None:
        """Only before the first stage, so that all of them read the same request."""
        self.envelope = Envelope(fields, self.envelope.model, self.envelope.stream)
        vars(self).pop("request", None)

    @cached_property
    def caller(self) -> Caller:
        return Caller(self.wire, self.envelope.model, self.headers, self.arrived)

    @cached_property
    def identity(self) -> Identity:
        return read_identity(self.headers)

    def stamp(self, model: str) -> Stamp:
        return Stamp(self.id, model, int(time.time()))
